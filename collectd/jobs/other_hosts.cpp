#include "collectd/jobs/other_hosts.hpp"

#include "collectd/failure.hpp"
#include "collectd/jobs/drains.hpp"
#include "collectd/store/soundness.hpp"
#include "common/error_kinds.hpp"
#include "common/log.hpp"

namespace cordon::collect {
namespace {

constexpr std::chrono::seconds between_polls{1};
constexpr std::chrono::milliseconds between_take_ups{10};  // each reads all unfinished jobs

void add_owner(std::vector<Owner>& owners, const Owner& owner) {
    if (std::ranges::none_of(owners, std::bind_front(is_same_owner, owner)))
        owners.push_back(owner);
}

}  // namespace

OtherHosts::OtherHosts(Store& store, Jobs& jobs, BatchQueue& batch)
    : store_{store}, jobs_{jobs}, batch_{batch} {
    poll();
}

// Most jobs end too soon to be asked about.
void OtherHosts::poll() {
    std::vector<Owner> owners;
    for (const auto& [id, job] : jobs_.live()) {
        if (job->run && Clock::now() - job->run->began >= between_polls)
            add_owner(owners, job->owner);
    }
    store_.shared->replication.sync_each(owners, [this, owners](const auto&) {
        timer_ = Source::after(between_polls, [this] { poll(); });
        // Even without news: brokerd may have missed the last order to kill.
        for (const Owner& owner : owners) try_to("look at running jobs", [&] { follow(owner); });
    });
}

void OtherHosts::follow(const Owner& owner) {
    std::set<std::string> disturbed;  // sessions
    std::vector<JobPtr> still_held;
    for (const auto& [id, job] : std::map{jobs_.live()}) {
        if (!is_same_owner(job->owner, owner) || job->unstored_program) continue;
        const std::optional<StoredJob> row = holding::find(store_.database, id);
        if (row && row->host == store_.host) {
            row->is_cancelled ? jobs_.stop(id) : still_held.push_back(job);
        } else if (job->state == Job::State::queued || job->state == Job::State::running) {
            // In any other state a commit is under way, which will find out.
            if (job->record.step) disturbed.insert(job->record.step->session);
            jobs_.stop(id);
        }
    }
    // The step may run elsewhere, so the later ones must wait for it and fetch what it saves.
    for (const JobPtr& job : still_held) {
        if (job->record.step && disturbed.contains(job->record.step->session))
            jobs_.put_back(job->record.id);
    }
}

// Only jobs that were known before a beat are judged by it: a host may have come back since.
Heartbeat::Agenda OtherHosts::agenda() {
    const std::vector<StoredJob> unfinished = holding::unfinished(store_.database);
    Heartbeat::Agenda agenda;
    std::vector<Owner> owners;
    for (const StoredJob& job : unfinished) {
        add_owner(owners, job.owner);
        agenda.expected.insert(job.host);
    }
    agenda.after = [this, unfinished, owners](const Heartbeat::Hosts& lost) {
        for (const StoredJob& job : unfinished) {
            if (lost.contains(job.host)) take_over(job);
        }
        if (std::exchange(is_closing_, true)) return;
        const Then<bool> done = [this](const Result<bool>& closed) {
            is_closing_ = false;
            log_failure("close interrupted jobs", closed.error());
        };
        store_.shared->replication.sync_each(owners, [this, done](const auto&) {
            step(done, [&] {
                take_up();
                batch_.wake();
                jobs_.close_interrupted(done);
            })();
        });
    };
    return agenda;
}

void OtherHosts::take_over(const StoredJob& job) {
    if (!job.is_queued) {
        log::warning("a job's host has fallen silent, so the job ends and will not run again",
                     {job.owner.tenant, job.record.id.str()});
        return end_stored(store_, job, {.fault = "The host that ran this job was lost."});
    }
    if (!drains_in(store_.database).reasons.empty()) return;
    if (job.batch == batch_state::claimed) return batch_.hand_back(job);
    store_.commits.commit(
        job.owner,
        [job, host = store_.host](Database& database) {
            holding::hand_to(database, job, host, job.batch);
        },
        step([](const auto& error) { log_failure("take over a job", error); },
             [this] { take_up(); }));
}

bool OtherHosts::may_take_up(const StoredJob& job) const {
    const JobId& id = job.record.id;
    if (job.host != store_.host || !job.is_queued || jobs_.live().contains(id)) return false;
    if (jobs_.is_disowned(id) || (!job.batch.empty() && !batch_.is_awaited(id))) return false;
    if (!job.record.step) return true;
    const auto is_in_the_way = [&](const StoredJob& other) {
        return other.record.step->number < job.record.step->number &&
               !jobs_.live().contains(other.record.id);
    };
    return std::ranges::none_of(
        holding::unfinished_steps(store_.database, job.owner, job.record.step->session),
        is_in_the_way);
}

void OtherHosts::take_up() {
    if (next_take_up_) return;
    next_take_up_ = Source::after(between_take_ups, [this] {
        next_take_up_.reset();
        try_to("queue stored jobs", [this] { take_up_now(); });
    });
}

void OtherHosts::take_up_now() {
    for (const StoredJob& job : holding::unfinished(store_.database)) {
        if (!may_take_up(job) || !taking_up_.insert(job.record.id).second) continue;
        const Then<> done = [this, job](const Result<Done>& revived) {
            taking_up_.erase(job.record.id);
            const std::exception_ptr& error = revived.error();
            if (!error) return take_up();
            // The next beat tries these again.
            if (is_a<BucketFault>(error) || code_of(error) == "not_found") return;
            end_stored(store_, job, {.fault = explain(error).what()});
        };
        const auto fetch = [this, job, done](const Lanes::Turn& turn) {
            const Then<> in_turn = [turn, done](const Result<Done>& revived) { done(revived); };
            store_.catch_up(
                {job.owner.tenant, job.plan.lender.value_or(job.owner.workspace)},
                step(in_turn, [this, job, in_turn] { fetch_and_revive(job, in_turn); }));
        };
        takes_long_to_fetch(store_, blobs_needed_by(job))
            ? fetch(nullptr)
            : in_order_.enter(job.owner.tenant, fetch);
    }
}

std::vector<std::string> OtherHosts::blobs_needed_by(const StoredJob& job) const {
    std::vector<std::string> paths = job.plan.input_blobs;
    if (job.record.step)
        std::ranges::copy(jobs_.steps().blobs_in({job.owner, job.record.step->session}),
                          std::back_inserter(paths));
    return paths;
}

void OtherHosts::fetch_and_revive(const StoredJob& job, const Then<>& done) {
    const auto revive = [this, id = job.record.id, done](const Problems& problems) {
        if (!problems.empty())
            throw Refusal{"damaged", "a file that the job needs " + problems.begin()->second};
        if (auto row = holding::find(store_.database, id); row && may_take_up(*row))
            jobs_.revive(std::move(*row));
        done(Done{});
    };
    check_blobs(store_, at_length(party_of(job.owner)), blobs_needed_by(job), Depth::stamps,
                Purpose::use, step(done, revive));
}

}  // namespace cordon::collect
