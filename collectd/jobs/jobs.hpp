// The owner of every job's state: brokerd creates a job, and spawnd begins and ends it.
#pragma once

#include <map>
#include <memory>

#include "collectd/failure.hpp"
#include "collectd/jobs/holding.hpp"
#include "collectd/jobs/job.hpp"
#include "collectd/sessions/steps.hpp"
#include "collectd/store/store.hpp"
#include "common/protocol/handover.hpp"
#include "common/protocol/queue.hpp"

namespace cordon::collect {

class Jobs {
public:
    // What is told to brokerd.
    struct Notices {
        std::function<void(const JobFinished&)> ended;
        std::function<void()> queue_changed;
        std::function<void(const JobId&)> kill;  // spawnd takes such orders only from brokerd
    };

    // Without a bucket, it begins with the jobs that the last collectd left queued.
    Jobs(Store& store, Notices notices);

    void create(CreateJob request, const Then<>& done);
    // Ends a job that is queued here, or anywhere else.
    void cancel(const JobId& id);
    // Also one that runs here.
    void stop(const JobId& id);
    // Gives false unless all have ended.
    bool stop_all_of(const Owner& owner);
    // `staging` is null if the request names none of the runner's.
    void begin(BeginJob request, std::unique_ptr<StagingDirectory> staging, const Link& runner,
               const Then<JobProgram>& done);
    void end(EndJob request, const Link& runner, const Then<>& done);
    // Ends the jobs that this connection ran.
    void disconnected(const Link& link);

    // Answers only once the job is on disk.
    void get(const GetJob& request, const Then<JobRecord>& done);
    [[nodiscard]] StreamPart read(const ReadStream& request) const;
    JobList list(const ListJobs& request);
    [[nodiscard]] std::vector<UnfinishedJob> unfinished() const;
    // Those that are queued or run here.
    [[nodiscard]] const std::map<JobId, JobPtr>& live() const { return live_; }
    // Queues a stored job here. Its inputs must just have been found sound.
    void revive(Submission stored);
    // The opposite, for one that is stored and queued.
    void put_back(const JobId& id);
    // Whether its caller was told that it failed, so that it must not run if it was stored after
    // all.
    [[nodiscard]] bool is_disowned(const JobId& id) const { return disowned_.contains(id); }
    // Called for a new job that is stored but not queued here, since it is for Slurm or its inputs
    // will take long to fetch.
    std::function<void()> on_deferred;
    SessionSteps& steps() { return steps_; }

    // Stores the final status of jobs that a restart, or a failure to write, left without one.
    // Gives false if there was none.
    void close_interrupted(const Then<bool>& done);

private:
    void check_and_add(const std::shared_ptr<CreateJob>& request, const Lanes::Turn& turn,
                       const Then<>& done);
    [[nodiscard]] bool is_for_slurm(const CreateJob& request) const;
    JobPtr accept(CreateJob& request, const std::string& follows);
    void add(const JobPtr& job);
    void defer(const JobPtr& job, const Then<>& done);
    void enqueue(const JobPtr& job, const Then<>& done);
    void store(const JobPtr& job, const Then<>& done);
    [[nodiscard]] JobPtr find(const JobId& id, const std::string& tenant) const;
    Job::Run prepare_run(Job& job, BeginJob& request, std::unique_ptr<StagingDirectory> staging);
    void start_failed(const JobPtr& job, const std::exception_ptr& error);
    void end_queued(const JobPtr& job, Outcome outcome);
    void collect(const JobPtr& job, EndJob request, const Then<>& done);
    void conclude(const JobPtr& job, const std::exception_ptr& unstored);

    Store& store_;
    Notices notices_;
    std::int64_t last_serial_;
    std::map<JobId, JobPtr> live_;
    std::set<JobId> disowned_;
    SessionSteps steps_;
};

// Commits holding::end().
void end_stored(Store& store, const StoredJob& job, Outcome outcome,
                const Then<>& done = only_log("end a job"));

}  // namespace cordon::collect
