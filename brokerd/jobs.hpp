// brokerd's view of collectd's unfinished jobs. It decides which runs next, and sends that to
// spawnd. Nothing here is lost with brokerd: its successor reads the view anew.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "brokerd/hindrance.hpp"
#include "brokerd/retry.hpp"
#include "brokerd/scheduler.hpp"
#include "brokerd/store.hpp"
#include "common/protocol/queue.hpp"

namespace cordon::broker {

class JobWatcher {
public:
    virtual ~JobWatcher() = default;
    virtual void job_ended(const JobFinished& notice, Clock::duration queued_for) = 0;
    // The job's end will not be announced after all.
    virtual void job_lost() = 0;
};

class Jobs {
public:
    // `policy` is the one in force, through every reload.
    Jobs(const Policy& policy, Store& store, Upstream& spawner);

    // Reads the view from collectd, unless it is current.
    void load(Then<> done = [](const auto&) {});
    // Only from a step of load(). Throws Refusal `busy`. A job that exists already is left as it
    // is.
    void submit(CreateJob request, std::uint64_t program_size, const Then<>& done);
    // For these two, the caller must have checked whose job it is.
    void cancel(const JobId& id);
    // False if the job is not in the view.
    bool watch(const JobId& id, const std::weak_ptr<JobWatcher>& watcher);

    // None if the job is not in the view: it may be another host's, or wait for Slurm.
    [[nodiscard]] std::optional<JobStatus> status(const JobId& id) const;
    // See Scheduler::position().
    [[nodiscard]] std::uint64_t position(const JobId& id) const;
    [[nodiscard]] bool is_draining() const { return is_draining_; }
    // Null if the job waits only for a slot, or is not in the view.
    [[nodiscard]] const Hindrance* hindrance(const JobId& id) const;
    [[nodiscard]] std::map<std::string, QueueFigures> figures() const {
        return scheduler_.figures();
    }

    void on_finished(const JobFinished& notice);
    void on_queue_changed();
    void on_store_lost();
    void on_spawner_lost();
    // Starts what can start; a reload may have made room.
    void dispatch();

private:
    // It goes to spawnd once collectd has it and it has a slot, which come in either order.
    struct Job {
        JobId id;
        std::string tenant;
        std::string size;
        Ticket ticket = 0;
        bool is_created = true;
        bool is_cancelled = false;
        Clock::time_point submitted = Clock::now();
        std::optional<Clock::time_point> got_slot;
        std::vector<std::weak_ptr<JobWatcher>> watchers;
    };

    [[nodiscard]] bool has_bucket() const { return !policy_.bucket.name.empty(); }
    void reread();
    void merge(const Queue& queue);
    void submit_for_slurm(CreateJob request, const Then<>& done);
    Job& add(const Job& job);
    Job remove(const JobId& id);
    void lose(const JobId& id);
    void send_to_spawner();

    const Policy& policy_;
    Store& store_;
    Upstream& spawner_;
    Scheduler scheduler_;
    std::map<JobId, Job> jobs_;
    std::map<Ticket, JobId> ids_;
    std::set<Ticket> unsent_;  // with a slot
    std::set<Ticket> sent_;
    bool is_current_ = false;
    std::uint64_t readings_ = 0;
    bool is_draining_ = false;
    bool is_cut_off_ = false;
    bool must_resend_ = false;  // what has not started, when the view is next read
    // Until collectd has answered, and whether they were cancelled meanwhile.
    std::map<JobId, bool> bound_for_slurm_;
    std::vector<Then<>> loading_;
    Retry reload_;
    Retry resend_;
    std::optional<Source> cap_check_;
};

}  // namespace cordon::broker
