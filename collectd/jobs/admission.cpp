// How a new job becomes one of Jobs'.
#include <fmt/format.h>

#include <algorithm>

#include "collectd/bucket/bucket.hpp"
#include "collectd/jobs/batch_queue.hpp"
#include "collectd/jobs/holding.hpp"
#include "collectd/jobs/inputs.hpp"
#include "collectd/jobs/jobs.hpp"
#include "collectd/sessions/staged_step.hpp"
#include "collectd/store/soundness.hpp"
#include "common/error_kinds.hpp"

namespace cordon::collect {
namespace {

// A job that finds a slot and a worker begins well within this.
constexpr std::chrono::milliseconds time_to_begin{10};

}  // namespace

void Jobs::create(CreateJob request, const Then<>& done) {
    const auto held = std::make_shared<CreateJob>(std::move(request));
    if (held->session.empty()) {
        const auto check = step(done, [this, held, done] { check_and_add(held, nullptr, done); });
        return held->borrowed.empty() ? check()
                                      : store_.catch_up({held->owner.tenant, held->lender}, check);
    }
    steps_.arrive({held->owner, held->session},
                  step(done, [this, held, done](const Lanes::Turn& turn) {
                      check_and_add(held, turn, done);
                  }));
}

bool Jobs::is_for_slurm(const CreateJob& request) const {
    const std::vector<Setting>& sizes = store_.policy.batch.sizes;
    return store_.shared && std::ranges::find(sizes, request.size, &Setting::text) != sizes.end();
}

void Jobs::check_and_add(const std::shared_ptr<CreateJob>& request, const Lanes::Turn& turn,
                         const Then<>& done) {
    const TenantPolicyPtr policy = store_.policy.require(request->owner.tenant);
    policy->require_size(request->size);
    const std::vector<LocatedFile> inputs = resolve_inputs(store_, *request, *policy);
    const SessionName session{request->owner, request->session};
    const auto parts = session.name.empty() ? std::vector<std::string>{} : steps_.blobs_in(session);
    const std::string follows = session_table::last_job_of(store_.database, session);
    std::vector<std::string> needed = parts;
    for (const LocatedFile& input : inputs) needed.push_back(input.blob);
    if (is_for_slurm(*request) || takes_long_to_fetch(store_, needed)) {
        return defer(accept(*request, follows), [turn, done](const auto& stored) { done(stored); });
    }
    const auto check_inputs = [=, this](const Problems& problems) {
        if (!problems.empty()) throw damaged_session();
        require_sound(store_, request->owner, resolve_inputs(store_, *request, *policy),
                      Purpose::use, step(done, [this, request, follows, turn, done] {
                          add(accept(*request, follows));
                          done(Done{});
                      }));
    };
    check_blobs(store_, party_of(request->owner), parts, Depth::stamps, Purpose::use,
                step(done, check_inputs));
}

JobPtr Jobs::accept(CreateJob& request, const std::string& follows) {
    if (live_.contains(request.id) || store_.jobs.has(request.id)) {
        throw Refusal{"already_exists", "There is a job with this id."};
    }
    const TenantPolicyPtr policy = store_.policy.require(request.owner.tenant);
    const std::vector<LocatedFile> inputs = resolve_inputs(store_, request, *policy);
    Submission submission = submission_of(request, inputs, *policy);
    store_.require_room_for_work(request.owner, policy->limits);
    submission.serial = ++last_serial_;
    submission.host = store_.host;
    if (is_for_slurm(request)) submission.batch = batch_state::unsent;
    if (!request.session.empty()) {
        const SessionName session{request.owner, request.session};
        steps_.require_room(session, inputs, policy->limits_of(request.size));
        submission.record.step = {request.session, steps_.next_number(session)};
        submission.follows = follows;
        submission.audit.front().with("session", session.id());
    }
    disowned_.erase(request.id);
    auto job = std::make_shared<Job>(std::move(submission), store_.blobs);
    job->unstored_program = std::make_shared<Fd>(std::move(request.program));
    return job;
}

void Jobs::add(const JobPtr& job) {
    job->store_soon = Source::after(time_to_begin, [this, id = job->record.id] {
        store(JobPtr{live_.at(id)}, [](const auto&) {});
    });
    live_[job->record.id] = job;
    steps_.add(*job);
}

// brokerd does not see these, so the bound on its queue is repeated here. A workspace that has none
// waiting may pass it, up to twice.
void Jobs::defer(const JobPtr& job, const Then<>& done) {
    const std::string& size = job->record.size;
    const std::uint64_t limit =
        store_.policy.require(job->owner.tenant)->limits_of(size).queued_jobs;
    std::uint64_t waiting = 0;
    bool is_newcomer = true;
    for (const StoredJob& other : holding::unfinished(store_.database)) {
        if (other.owner.tenant != job->owner.tenant || other.record.size != size ||
            other.host != store_.host || live_.contains(other.record.id)) {
            continue;
        }
        ++waiting;
        is_newcomer = is_newcomer && other.owner.workspace != job->owner.workspace;
    }
    if (waiting >= std::max<std::uint64_t>(limit, 1) * (is_newcomer ? 2 : 1)) {
        throw Refusal{"busy", fmt::format("{} jobs wait already (limits.queued_jobs). Try again "
                                          "when one has started.",
                                          waiting)};
    }
    enqueue(job, step(done, [this, job, done] {
                done(Done{});
                notices_.queue_changed();
                on_deferred();
            }));
}

void Jobs::enqueue(const JobPtr& job, const Then<>& done) {
    const auto write = [job, program = job->unstored_program](Database& database) {
        holding::require_session_free(database, *job);
        JobTable::enqueue(database, *job, *program);
    };
    store_.commits.commit(job->owner, write, [this, job, done](const Result<Done>& stored) {
        if (is_a<BucketFault>(stored.error())) {
            job->may_have_row = true;
            if (!live_.contains(job->record.id)) disowned_.insert(job->record.id);
        }
        done(stored);
    });
}

// A queued job that cannot be stored ends.
void Jobs::store(const JobPtr& job, const Then<>& done) {
    job->store_soon = {};
    enqueue(job, [this, job, done](const Result<Done>& stored) {
        if (!stored.error()) job->unstored_program.reset();
        if (job->unstored_program && job->state == Job::State::queued)
            conclude(job, stored.error());
        done(stored);
    });
}

}  // namespace cordon::collect
