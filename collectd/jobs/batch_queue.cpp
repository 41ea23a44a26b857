#include "collectd/jobs/batch_queue.hpp"

#include <cmath>

#include "collectd/after_all.hpp"
#include "collectd/bucket/shared_store.hpp"
#include "common/footprint.hpp"
#include "common/log.hpp"

namespace cordon::collect {
namespace {

const Party asking_slurm{"/asking Slurm"};
const Party claiming{"/claiming"};
constexpr std::chrono::seconds between_looks_at_slurm{3};
// Slurm's clock also runs while inputs are fetched and outputs are stored.
constexpr std::chrono::minutes time_for_files{60};

// Of the object that tells a node whose job it is.
std::string batch_key(const Bucket& bucket, const JobId& id) {
    return "batch/" + bucket.alias(id.str());
}

bool waits_for_slurm(const StoredJob& job) {
    return job.is_queued && !job.batch.empty() && job.batch != batch_state::claimed;
}

Refusal no_such_batch_job() {
    return {"not_found",
            "no job with this id waits for Slurm; it may have been cancelled, or have run"};
}

}  // namespace

void BatchQueue::wake() {
    was_woken_ = is_looking_;
    if (std::exchange(is_looking_, true)) return;
    const Then<> done = [this](const Result<Done>& looked) {
        log_failure("look after Slurm's queue", looked.error());
        is_looking_ = false;
        if (was_woken_ || !in_slurm_.empty() || !runners_.empty()) {
            timer_ =
                Source::after(was_woken_ && !looked.error() ? Duration{} : between_looks_at_slurm,
                              [this] { wake(); });
        }
    };
    step(done, [&] { look(done); })();
}

void BatchQueue::look(const Then<>& done) {
    answer_runners();
    std::vector<StoredJob> held;
    std::set<JobId> ended = in_slurm_;
    for (StoredJob& job : holding::unfinished(store_.database)) {
        ended.erase(job.record.id);
        if (job.host == store_.host && waits_for_slurm(job) && !jobs_.is_disowned(job.record.id)) {
            in_slurm_.insert(job.record.id);
            held.push_back(std::move(job));
            continue;
        }
        in_slurm_.erase(job.record.id);
        if (job.host == store_.host && job.is_queued && job.batch == batch_state::claimed &&
            !runners_.contains(job.record.id)) {
            hand_back(job);  // the last collectd had its runner
        }
    }
    const Then<> one = after_all(ended.size() + 1, done);
    for (const JobId& id : ended) withdraw(id, one);
    if (held.empty()) return one(Done{});
    store_.background.run(
        asking_slurm, [&bucket = store_.shared->bucket] { return bucket.ask(ReadSlurmQueue{}); },
        step(one, [this, held, one](const SlurmQueue& queue) { judge(held, queue, one); }));
}

void BatchQueue::hand_back(const StoredJob& job) {
    store_.commits.commit(
        job.owner,
        [job, host = store_.host](Database& database) {
            holding::hand_to(database, job, host, batch_state::unsent);
        },
        only_log("queue a job on Slurm again"));
}

// A job that a node has claimed meanwhile is not as it was read, and so is left alone.
void BatchQueue::judge(const std::vector<StoredJob>& held, const SlurmQueue& queue,
                       const Then<>& done) {
    using State = SlurmJob::State;
    std::map<JobId, SlurmJob> known;
    for (const SlurmJob& job : queue.jobs) {
        if (job.state == State::unfinished || !known.contains(job.job)) known[job.job] = job;
    }
    const Then<> one = after_all(held.size(), done);
    for (const StoredJob& job : held) {
        const auto found = known.find(job.record.id);
        const SlurmJob slurm =
            found != known.end() ? found->second : SlurmJob{{}, State::ended, "forgotten"};
        if (job.batch == batch_state::unsent) {
            step(one, [&] { submit(job, one); })();
        } else if (slurm.state == State::cancelled) {
            end_stored(store_, job, {.status = JobStatus::cancelled}, one);
        } else if (slurm.state == State::ended) {
            end_stored(
                store_, job,
                {.fault = "Slurm's job ended (" + slurm.word + ") before this one could start."},
                one);
        } else {
            one(Done{});
        }
    }
}

void BatchQueue::submit(const StoredJob& job, const Then<>& done) {
    const JobId& id = job.record.id;
    if (job.record.step) {
        const auto steps =
            holding::unfinished_steps(store_.database, job.owner, job.record.step->session);
        if (steps.empty() || steps.front().record.id != id) return done(Done{});
    }
    const TenantPolicyPtr policy = store_.policy.require(job.owner.tenant);
    const Limits& limits = policy->limits_of(job.record.size);
    const auto booked = std::chrono::ceil<std::chrono::minutes>(limits.wall_time) + time_for_files;
    const SubmitToSlurm request{id, static_cast<std::uint64_t>(std::ceil(limits.cpus)),
                                footprint_of(*policy, job.record.size).memory,
                                static_cast<std::uint64_t>(booked.count())};
    // Gives what Slurm has against it.
    const auto send = [&bucket = store_.shared->bucket, owner = job.owner, request] {
        bucket.put(batch_key(bucket, request.job),
                   Document{{{"tenant", owner.tenant}, {"workspace", owner.workspace}}}.write());
        const auto refusal = attempt([&] { bucket.ask(request); });
        return refusal ? message_of(refusal) : "";
    };
    const auto record = [this, job, done](const std::string& refusal) {
        if (!refusal.empty()) {
            log::error("Slurm refused a job: " + refusal, {job.owner.tenant, job.record.id.str()});
            return end_stored(
                store_, job,
                {.fault =
                     "Slurm did not take this job; the journal of cordon-collectd has the cause."},
                done);
        }
        store_.commits.commit(
            job.owner,
            [job](Database& database) {
                holding::hand_to(database, job, job.host, batch_state::submitted);
            },
            done);
    };
    store_.background.run(asking_slurm, send, step(done, record));
}

// If this fails, Slurm's job will find nothing to claim.
void BatchQueue::withdraw(const JobId& id, const Then<>& done) {
    in_slurm_.erase(id);
    const bool was_claimed = store_.database.number("SELECT 1 FROM jobs WHERE id = ? AND batch = ?",
                                                    id, batch_state::claimed) != 0;
    if (was_claimed) return done(Done{});
    const auto cancel = [&bucket = store_.shared->bucket, id] {
        bucket.remove(batch_key(bucket, id));
        bucket.ask(CancelInSlurm{id});
    };
    store_.background.run(asking_slurm, cancel, done);
}

void BatchQueue::run(const JobId& id, const Link& runner, const Then<BatchEnding>& done) {
    if (!runners_.try_emplace(id, Runner{&runner, std::nullopt, done}).second)
        throw no_such_batch_job();
    const Then<> claimed = [this, id, done](const Result<Done>& result) {
        if (!result.error()) return;
        runners_.erase(id);
        done(result.error());
    };
    const auto find_owner = [&shared = *store_.shared, id] {
        shared.membership.join();
        const Bucket::Object object = shared.bucket.get(batch_key(shared.bucket, id));
        if (object.state != Fetched::State::found) throw no_such_batch_job();
        const Document owner = Document::read(object.text);
        return Owner{owner.text("tenant"), owner.text("workspace")};
    };
    store_.background.run(
        claiming, find_owner,
        step(claimed, [this, id, claimed](const Owner& owner) { claim(id, owner, claimed); }));
}

void BatchQueue::claim(const JobId& id, const Owner& owner, const Then<>& done) {
    const auto take = [id, host = store_.host](Database& database) {
        const std::optional<StoredJob> job = holding::find(database, id);
        if (!job || !waits_for_slurm(*job)) throw no_such_batch_job();
        holding::hand_to(database, *job, host, batch_state::claimed);
    };
    store_.commits.commit(
        owner, take, step(done, [this, id, owner] {
            store_.background.run(
                claiming,
                [&bucket = store_.shared->bucket, id] { bucket.remove(batch_key(bucket, id)); },
                only_log("tidy up after Slurm"));
            const auto runner = runners_.find(id);
            if (runner == runners_.end()) return jobs_.stop(id);
            runner->second.owner = owner;
            take_up_();
            wake();
        }));
}

bool BatchQueue::is_awaited(const JobId& id) const {
    const auto runner = runners_.find(id);
    return runner != runners_.end() && runner->second.owner;
}

void BatchQueue::disconnected(const Link& runner) {
    for (const auto& [id, waiting] : std::map{runners_}) {
        if (waiting.link != &runner) continue;
        runners_.erase(id);
        if (waiting.owner) jobs_.stop(id);
    }
}

void BatchQueue::answer_runners() {
    for (const auto& [id, runner] : std::map{runners_}) {
        if (!runner.owner || jobs_.live().contains(id) || holding::find(store_.database, id))
            continue;
        runners_.erase(id);
        step(runner.done, [this, &id = id, &runner = runner] {
            runner.done(BatchEnding{store_.jobs.get(*runner.owner, id).outcome.status});
        })();
    }
}

}  // namespace cordon::collect
