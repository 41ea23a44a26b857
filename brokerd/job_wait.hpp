// Answers a call with its job, when the job has ended or the caller has waited long enough.
#pragma once

#include <memory>

#include "brokerd/request.hpp"

namespace cordon::broker {

// Lives until the call is answered or cancelled.
class JobWait final : public JobWatcher, public std::enable_shared_from_this<JobWait> {
public:
    // If the call is cancelled, so is the job: nobody else knows its id.
    static void for_new_job(const Request& request, Submission submission, Clock::duration wait);
    static void for_job(const Request& request, const JobId& id, Clock::duration wait);

    JobWait(Request request, Clock::duration wait)
        : request_{std::move(request)}, deadline_{Clock::now() + wait} {}

    void job_ended(const JobRecord& record, Clock::duration queued_for) override;
    void job_lost() override;

private:
    void look_up();
    void consider(Result<JobRecord> result);
    void sleep();
    void wake();

    Request request_;
    Clock::time_point deadline_;
    JobId id_;
    bool watching_ = false;  // else it polls
    int failures_ = 0;
    Clock::time_point next_progress_;
    Source alarm_;
};

}  // namespace cordon::broker
