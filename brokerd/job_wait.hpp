// Answers a call with its job, when the job has ended or the caller has waited long enough. It
// rides out a restart of collectd, and an outage of the bucket.
#pragma once

#include <memory>

#include "brokerd/request.hpp"

namespace cordon::broker {

// Lives until the call is answered or cancelled.
class JobWait final : public JobWatcher, public Steps<JobWait> {
public:
    // If the call is cancelled, so is the job: nobody else knows its id.
    static void for_new_job(const Request& request, CreateJob job, std::string_view program,
                            Clock::duration wait);
    static void for_job(const Request& request, const JobId& id, Clock::duration wait);

    JobWait(Request request, JobId id, Clock::duration wait)
        : request_{std::move(request)}, id_{std::move(id)}, deadline_{Clock::now() + wait} {}

    void job_ended(const JobFinished& notice, Clock::duration queued_for) override;
    void job_lost() override;
    void fail(const std::exception_ptr& error);

private:
    static constexpr Duration first_pause{100};

    void submit();
    void look_up();
    void consider(JobRecord job);
    void watch();
    void sleep();
    void wake();

    Request request_;
    JobId id_;
    Clock::time_point deadline_;
    // Kept until the job is known to be on disk, since collectd can lose it before.
    std::optional<CreateJob> submission_;
    std::uint64_t program_size_ = 0;
    int submissions_ = 0;
    // What collectd last said of it. None until it is known to be this caller's.
    std::optional<JobStatus> status_;
    bool watching_ = false;  // else it polls
    Clock::duration pause_ = first_pause;
    int failures_ = 0;
    Clock::time_point next_progress_;
    Source alarm_;
};

}  // namespace cordon::broker
