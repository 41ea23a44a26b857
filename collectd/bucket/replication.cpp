#include "collectd/bucket/replication.hpp"

#include "collectd/after_all.hpp"
#include "collectd/bucket/records.hpp"
#include "collectd/failure.hpp"
#include "common/error_kinds.hpp"

namespace cordon::collect {
namespace {

// Each remembers its head. One that does not costs no more requests, only more bytes.
constexpr std::size_t idle_lanes_kept = 256;
constexpr std::ptrdiff_t synced_at_once = 128;

}  // namespace

Replication::Replication(const Backing& backing, Threads& background)
    : backing_{backing}, background_{background} {
    backing.commits.transact(records::install_triggers);
    backing.commits.publish_through([this](const Owner& owner, Committer::Commit commit) {
        Lane& lane = lane_of(owner);
        lane.next.commits.push_back(std::move(commit));
        start_round(lane);
    });
}

void Replication::sync(const Owner& owner, Then<> done) {
    Lane& lane = lane_of(owner);
    lane.next.syncs.push_back(std::move(done));
    start_round(lane);
}

void Replication::sync_each(std::vector<Owner> owners, const Then<>& done) {
    if (owners.empty()) return done(Done{});
    const auto few = owners.end() - std::min(std::ssize(owners), synced_at_once);
    const std::vector<Owner> first{few, owners.end()};
    owners.erase(few, owners.end());
    const auto rest = std::make_shared<std::vector<Owner>>(std::move(owners));
    const Then<> one = after_all(first.size(), [this, rest, done](const Result<Done>& some) {
        if (is_a<BucketFault>(some.error())) return done(some);
        sync_each(std::move(*rest), [some, done](const Result<Done>& others) {
            done(some.error() && !is_a<BucketFault>(others.error()) ? some : others);
        });
    });
    for (const Owner& owner : first) sync(owner, one);
}

void Replication::work_on(const Owner& owner, std::function<void(Replica&)> work, Then<> done) {
    Lane& lane = lane_of(owner);
    lane.next.tasks.push_back({std::move(work), std::move(done)});
    start_round(lane);
}

Replication::Lane& Replication::lane_of(const Owner& owner) {
    const std::pair key{owner.tenant, owner.workspace};
    if (const auto found = lanes_.find(key); found != lanes_.end()) return found->second;
    if (lanes_.size() >= idle_lanes_kept)
        std::erase_if(lanes_, [](const auto& entry) { return !entry.second.is_busy; });
    return lanes_.emplace(key, Lane{{backing_, owner}}).first->second;
}

void Replication::start_round(Lane& lane) {
    const Round& next = lane.next;
    if (lane.is_busy || (next.commits.empty() && next.syncs.empty() && next.tasks.empty())) return;
    lane.is_busy = true;
    const auto round = std::make_shared<Round>(std::exchange(lane.next, {}));
    const auto ended = [this, &lane, round](Result<Aftermath> result) {
        end_round(lane, *round, std::move(result));
    };
    if (outage_) return post([ended, outage = outage_] { ended(outage); });
    const auto exchange = [&replica = lane.replica, round] {
        Aftermath aftermath = publish(replica, round->commits);
        // A task's failure must not pass for that of the commits, which have been made.
        for (Task& task : round->tasks) {
            if (const auto error = attempt([&] { task.work(replica); }))
                task.done = [error, done = task.done](const auto&) { done(error); };
        }
        return aftermath;
    };
    const Owner& owner = lane.replica.owner();
    background_.run(awaiting_bucket({owner.tenant, owner.workspace}, "log"), exchange, ended);
}

void Replication::end_round(Lane& lane, Round& round, Result<Aftermath> result) {
    const Owner owner = lane.replica.owner();
    const std::exception_ptr error = result.error();
    if (is_a<BucketFault>(error) && error != outage_) on_fault();
    if (!error) last_success_ = Clock::now();
    if (!error) see_to(owner, result.take());
    // Those who wait come first, or their own changes would look like another host's.
    const auto answer = [](const Then<>& done, const std::exception_ptr& failure) {
        done(failure ? Result<Done>{failure} : Done{});
    };
    for (Committer::Commit& commit : round.commits) {
        const std::exception_ptr failure = error ? error : commit.error;
        answer(std::exchange(commit, {}).done, failure);
    }
    if (!error && lane.replica.take_news()) {
        backing_.commits.shred_deleted();
        try_to("follow another host's changes", [&] { on_news(owner); });
    }
    for (const Then<>& done : std::exchange(round.syncs, {})) answer(done, error);
    for (const Task& task : std::exchange(round.tasks, {})) answer(task.done, error);
    lane.is_busy = false;
    start_round(lane);
}

void Replication::see_to(const Owner& owner, Aftermath aftermath) {
    for (const auto& [other, record] : aftermath.displaced) {
        const auto erase = [other = other, record = record](Database& database) {
            records::apply(database, other, {record}, records::Source::another_host);
        };
        backing_.commits.commit(other, erase, only_log("remove a displaced record"));
    }
    if (aftermath.unused_objects.empty()) return;
    // What fails here goes with the next sweep.
    background_.run(
        awaiting_bucket({owner.tenant, owner.workspace}, "removals"),
        [&bucket = backing_.bucket, keys = std::move(aftermath.unused_objects)] {
            for (const std::string& key : keys) bucket.remove(key);
        },
        only_log("remove a deleted file from the bucket"));
}

}  // namespace cordon::collect
