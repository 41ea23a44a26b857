#include "brokerd/job_wait.hpp"

#include <algorithm>

#include "brokerd/views.hpp"
#include "common/error_kinds.hpp"
#include "common/io.hpp"

namespace cordon::broker {
namespace {

// With a bucket, each poll costs a request to it.
constexpr Duration longest_pause{1000};
constexpr Duration progress_interval{1000};
constexpr int max_failures = 30;
constexpr int max_submissions = 3;

CreateJob copy_of(const CreateJob& job) {
    return {job.owner,  job.id,       job.language,   job.code_sha256, duplicate(job.program),
            job.inputs, job.outputs,  job.timeout_ms, job.is_probe,    job.session,
            job.lender, job.borrowed, job.size};
}

}  // namespace

void JobWait::for_new_job(const Request& request, CreateJob job, std::string_view program,
                          Clock::duration wait) {
    const auto self = std::make_shared<JobWait>(request, job.id, wait);
    job.program = sealed_file(program);
    self->submission_ = std::move(job);
    self->program_size_ = program.size();
    request.call->on_cancel([self] { self->request_.jobs.cancel(self->id_); });
    // A repeat must not be refused for what has changed since its job was accepted.
    if (request.call->key().is_repeat) return self->look_up();
    request.jobs.load(self->step(&JobWait::submit));
}

void JobWait::for_job(const Request& request, const JobId& id, Clock::duration wait) {
    const auto self = std::make_shared<JobWait>(request, id, wait);
    request.call->on_cancel([self] {});  // which is what keeps it alive
    self->look_up();
}

void JobWait::submit() {
    ++submissions_;
    request_.jobs.submit(copy_of(*submission_), program_size_, step(&JobWait::watch));
}

void JobWait::look_up() {
    const auto found = [weak = weak_from_this()](Result<JobRecord> job) {
        const auto self = weak.lock();
        if (!self) return;
        const bool was_lost = code_of(job.error()) == "not_found" && self->submission_ &&
                              self->submissions_ < max_submissions;
        if (was_lost) return self->request_.jobs.load(self->step(&JobWait::submit));
        self->step (&JobWait::consider)(std::move(job));
    };
    request_.store.call(GetJob{request_.owner, id_}, found, request_.call);
}

void JobWait::consider(JobRecord job) {
    submission_.reset();
    status_ = job.outcome.status;
    if (!has_ended(job) && Clock::now() < deadline_) return watch();
    Waiting waiting;
    if (job.outcome.status == JobStatus::queued)
        waiting = {request_.jobs.position(id_), request_.jobs.hindrance(id_)};
    reply_with_job(*request_.call, std::move(job), *request_.policy, {}, waiting);
}

// Only once collectd has confirmed that the job is this caller's.
void JobWait::watch() {
    if (!status_) status_ = JobStatus::queued;
    watching_ = watching_ || request_.jobs.watch(id_, weak_from_this());
    sleep();
}

void JobWait::sleep() {
    const Clock::duration left = deadline_ - Clock::now();
    const Clock::duration delay = watching_
                                      ? std::clamp<Clock::duration>(left, {}, progress_interval)
                                      : std::clamp<Clock::duration>(left, first_pause, pause_);
    alarm_ = Source::after(delay, step(&JobWait::wake));
}

void JobWait::wake() {
    const auto now = Clock::now();
    // Nobody waits for a daemon that cannot start, and the doctor not for a drain either.
    const Hindrance* hindrance = request_.jobs.hindrance(id_);
    if (hindrance == &spawner_down ||
        (hindrance != nullptr && submission_ && submission_->is_probe))
        deadline_ = now;
    if (now >= next_progress_) {
        const JobStatus last_heard = status_.value_or(JobStatus::queued);
        request_.call->progress(
            std::string{name_of(request_.jobs.status(id_).value_or(last_heard))});
        next_progress_ = now + progress_interval;
    }
    if (watching_ && now < deadline_) return sleep();
    pause_ = std::min<Clock::duration>(pause_ + pause_ / 4, longest_pause);
    look_up();
}

void JobWait::job_ended(const JobFinished& notice, Clock::duration queued_for) {
    if (notice.failure) return request_.call->refuse(notice.failure->code, notice.failure->message);
    reply_with_job(*request_.call, notice.job, *request_.policy, queued_for);
}

void JobWait::job_lost() {
    watching_ = false;
    pause_ = first_pause;
    sleep();
}

void JobWait::fail(const std::exception_ptr& error) {
    const std::string code = code_of(error);
    if (code == "already_exists") return look_up();
    if (is_a<Disconnected>(error)) {
        if (++failures_ < max_failures) return job_lost();
    } else if (code != "unavailable" || !status_) {
        return mcp::refuse_for(*request_.call, error);
    } else if (Clock::now() < deadline_) {
        return sleep();
    }
    const bool may_exist = !submission_ || submissions_ > 0 || request_.call->key().is_repeat;
    request_.call->refuse(
        code, message_of(error) + (may_exist ? " Ask get_job about " + id_.str() + "." : ""));
}

}  // namespace cordon::broker
