#include "brokerd/jobs.hpp"

#include <algorithm>

#include "brokerd/memory_cap.hpp"
#include "common/error_kinds.hpp"
#include "common/protocol/spawn.hpp"

namespace cordon::broker {

Jobs::Jobs(const Policy& policy, Store& store, Upstream& spawner)
    : policy_{policy}, store_{store}, spawner_{spawner} {
    post([this] { load(); });
}

void Jobs::load(Then<> done) {
    if (is_current_) return done(Done{});
    loading_.push_back(std::move(done));
    if (loading_.size() > 1) return;
    store_.link().call(GetQueue{}, [this](Result<Queue> queue) {
        if (!queue.error()) merge(queue.take());
        // Even with no job in the view, a collectd that is away may hold some.
        if (is_a<Disconnected>(queue.error()) || (queue.error() && !jobs_.empty()))
            reload_.after_failure([this] { load(); });
        for (const Then<>& waiting : std::exchange(loading_, {})) {
            waiting(queue.error() ? Result<Done>{queue.error()} : Done{});
        }
    });
}

void Jobs::merge(const Queue& queue) {
    is_current_ = true;
    ++readings_;
    is_draining_ = queue.is_draining;
    is_cut_off_ = queue.is_cut_off;
    must_resend_ = must_resend_ || is_cut_off_;
    scheduler_.set_paused(is_draining_ || is_cut_off_);
    scheduler_.set_memory_cap(read_memory_cap());
    std::set<JobId> ended;
    for (const auto& [id, job] : jobs_) {
        if (job.is_created) ended.insert(id);
    }
    for (const UnfinishedJob& stored : queue.jobs) {
        ended.erase(stored.id);
        if (bound_for_slurm_.contains(stored.id)) continue;
        const Owner& owner = stored.owner;
        Job& job =
            jobs_.contains(stored.id)
                ? jobs_.at(stored.id)
                : add({stored.id, owner.tenant, stored.size,
                       scheduler_.restore({owner.tenant, owner.workspace, stored.program_size,
                                           stored.session, stored.size})});
        if (stored.has_started && !job.got_slot) {
            scheduler_.start(job.ticket, policy_);
            job.got_slot = Clock::now();
        }
        // spawnd may have forgotten it, or been refused. If not, the second sandbox is.
        if (!stored.has_started && job.got_slot && must_resend_) {
            sent_.erase(job.ticket);
            unsent_.insert(job.ticket);
        }
        if (job.is_cancelled) cancel(job.id);
    }
    must_resend_ = is_cut_off_;
    for (const JobId& id : ended) lose(id);
    dispatch();
}

void Jobs::submit(CreateJob request, std::uint64_t program_size, const Then<>& done) {
    const JobId id = request.id;
    if (jobs_.contains(id)) return done(Done{});
    const Owner& owner = request.owner;
    const Scheduler::Claim claim{owner.tenant, owner.workspace, program_size, request.session,
                                 request.size};
    if (std::ranges::count(policy_.batch.sizes, request.size, &Setting::text) != 0) {
        scheduler_.admit_elsewhere(claim, policy_, Clock::now());
        return submit_for_slurm(std::move(request), done);
    }
    scheduler_.set_memory_cap(read_memory_cap());
    const Ticket ticket = scheduler_.admit(claim, policy_, Clock::now());
    add({id, owner.tenant, request.size, ticket}).is_created = false;
    resend_.forestall();  // it must not be told of a fault that is over
    store_.call(std::move(request), [this, id, done](const Result<Done>& created) {
        if (created.error()) {
            lose(id);
            if (code_of(created.error()) == "already_exists") reread();
        } else if (const auto job = jobs_.find(id); job != jobs_.end()) {
            job->second.is_created = true;
            if (job->second.is_cancelled) cancel(id);
        }
        dispatch();
        done(created);
    });
    dispatch();
}

// It enters the view only if a node claims it for this host.
void Jobs::submit_for_slurm(CreateJob request, const Then<>& done) {
    const JobId id = request.id;
    bound_for_slurm_.try_emplace(id, false);
    const auto answered = [this, id, done, readings = readings_](const Result<Done>& created) {
        const auto job = bound_for_slurm_.extract(id);
        if (job && job.mapped()) cancel(id);
        if (readings != readings_) reread();  // those passed it over
        done(created);
    };
    store_.call(std::move(request), answered);
}

Jobs::Job& Jobs::add(const Job& job) {
    ids_[job.ticket] = job.id;
    return jobs_[job.id] = job;
}

Jobs::Job Jobs::remove(const JobId& id) {
    Job job = std::move(jobs_.extract(id).mapped());
    scheduler_.release(job.ticket);
    ids_.erase(job.ticket);
    unsent_.erase(job.ticket);
    sent_.erase(job.ticket);
    return job;
}

void Jobs::lose(const JobId& id) {
    if (!jobs_.contains(id)) return;
    for (const auto& weak : remove(id).watchers) {
        if (const auto watcher = weak.lock()) watcher->job_lost();
    }
}

void Jobs::dispatch() {
    if (!is_current_) return;
    while (const auto ticket = scheduler_.next(policy_)) {
        jobs_.at(ids_.at(*ticket)).got_slot = Clock::now();
        unsent_.insert(*ticket);
    }
    send_to_spawner();
    if (!scheduler_.awaits_memory() || cap_check_) return;
    // Nothing tells us when an admin changes the cap.
    cap_check_ = Source::after(std::chrono::seconds{1}, [this] {
        cap_check_.reset();
        scheduler_.set_memory_cap(read_memory_cap());
        dispatch();
    });
}

void Jobs::send_to_spawner() {
    if (is_cut_off_) return;
    for (auto ticket = unsent_.begin(); ticket != unsent_.end() && !resend_.is_due();) {
        const Job& job = jobs_.at(ids_.at(*ticket));
        if (!job.is_created || job.is_cancelled) {
            ++ticket;
            continue;
        }
        Link& spawnd = spawner_.link();
        if (!spawnd.is_open()) return on_spawner_lost();
        spawnd.notify(RunJob{job.id, job.tenant, job.size});
        sent_.insert(unsent_.extract(ticket++));
    }
}

// Whichever of the two has the job ends it.
void Jobs::cancel(const JobId& id) {
    const auto found = jobs_.find(id);
    if (found != jobs_.end()) found->second.is_cancelled = true;
    if (bound_for_slurm_.contains(id)) bound_for_slurm_[id] = true;
    store_.link().notify(CancelJob{id});
    spawner_.link().notify(KillJob{id});  // even without a slot: the last brokerd may have sent it
}

bool Jobs::watch(const JobId& id, const std::weak_ptr<JobWatcher>& watcher) {
    const auto found = jobs_.find(id);
    if (found == jobs_.end()) {
        load();
        return false;
    }
    auto& watchers = found->second.watchers;
    std::erase_if(watchers, [](const auto& other) { return other.expired(); });
    watchers.push_back(watcher);
    return true;
}

std::optional<JobStatus> Jobs::status(const JobId& id) const {
    const auto found = jobs_.find(id);
    if (found == jobs_.end()) return std::nullopt;
    const bool is_sent = found->second.got_slot && !unsent_.contains(found->second.ticket);
    return is_sent ? JobStatus::running : JobStatus::queued;
}

std::uint64_t Jobs::position(const JobId& id) const {
    const auto found = jobs_.find(id);
    return found == jobs_.end() ? 0 : scheduler_.position(found->second.ticket);
}

const Hindrance* Jobs::hindrance(const JobId& id) const {
    if (!jobs_.contains(id)) return nullptr;
    if (is_draining_) return &drained;
    if (is_cut_off_) return &cut_off;
    return resend_.keeps_failing() ? &spawner_down : nullptr;
}

void Jobs::on_finished(const JobFinished& notice) {
    if (!jobs_.contains(notice.job.id)) return;
    const Job job = remove(notice.job.id);
    dispatch();
    for (const auto& weak : job.watchers) {
        if (const auto watcher = weak.lock()) {
            watcher->job_ended(notice, job.got_slot.value_or(Clock::now()) - job.submitted);
        }
    }
}

void Jobs::reread() {
    is_current_ = false;
    load();
}

// An outage may be over before the queue is read, and have kept a job from beginning all the same.
void Jobs::on_queue_changed() {
    must_resend_ = must_resend_ || has_bucket();
    reread();
}

// Without a job, or other hosts to bring one, there is no reason to undo an admin's stop by
// connecting.
void Jobs::on_store_lost() {
    is_current_ = false;
    must_resend_ = true;
    if (!jobs_.empty() || has_bucket()) reload_.after_failure([this] { load(); });
}

void Jobs::on_spawner_lost() {
    unsent_.merge(sent_);
    if (!unsent_.empty()) resend_.after_failure([this] { dispatch(); });
}

}  // namespace cordon::broker
