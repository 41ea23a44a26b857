#include "collectd/jobs/jobs.hpp"

#include <algorithm>

#include "collectd/after_all.hpp"
#include "collectd/failure.hpp"
#include "collectd/jobs/holding.hpp"
#include "collectd/jobs/inputs.hpp"
#include "collectd/jobs/outcome.hpp"
#include "collectd/outputs/collection.hpp"
#include "collectd/store/calendar.hpp"
#include "common/error_kinds.hpp"
#include "common/io.hpp"
#include "common/log.hpp"

namespace cordon::collect {
namespace {

using State = Job::State;

void cancel_stored(Store& store, const StoredJob& job) {
    store.commits.commit(
        job.owner,
        [id = job.record.id, policy = keeper_of(store.policy, job.owner.tenant)](
            Database& database) { holding::cancel(database, id, *policy); },
        only_log("cancel a job"));
}

}  // namespace

Jobs::Jobs(Store& store, Notices notices)
    : store_{store},
      notices_{std::move(notices)},
      last_serial_{store.jobs.last_serial()},
      steps_{store, [this](const JobId& id) {
                 live_.at(id)->session_has_ended = true;
                 cancel(id);
             }} {
    if (store.shared) return;
    for (StoredJob& stored : holding::unfinished(store.database)) {
        if (stored.is_queued) try_to("queue a job again", [&] { revive(std::move(stored)); });
    }
}

void Jobs::revive(Submission stored) {
    stored.serial = ++last_serial_;
    const auto job = std::make_shared<Job>(std::move(stored), store_.blobs);
    live_[job->record.id] = job;
    steps_.add(*job);
    if (store_.shared) notices_.queue_changed();
}

JobPtr Jobs::find(const JobId& id, const std::string& tenant) const {
    const auto found = live_.find(id);
    return found != live_.end() && found->second->owner.tenant == tenant ? found->second : nullptr;
}

void Jobs::cancel(const JobId& id) {
    if (const auto found = live_.find(id); found != live_.end()) {
        if (found->second->state == State::queued)
            end_queued(found->second, {.status = JobStatus::cancelled});
    } else if (const auto job = store_.shared ? holding::find(store_.database, id) : std::nullopt) {
        cancel_stored(store_, *job);
    }
}

void Jobs::stop(const JobId& id) {
    const auto found = live_.find(id);
    if (found == live_.end() || !found->second->run) return cancel(id);
    if (found->second->state != State::ending) notices_.kill(id);
}

void Jobs::put_back(const JobId& id) {
    if (const JobPtr job = live_.at(id); job->state == State::queued && !job->unstored_program)
        conclude(job, nullptr);
}

bool Jobs::stop_all_of(const Owner& owner) {
    std::set<JobId> ids;
    for (const auto& [id, job] : live_) {
        if (is_same_owner(job->owner, owner)) ids.insert(id);
    }
    for (const StoredJob& job : holding::unfinished(store_.database)) {
        if (is_same_owner(job.owner, owner)) ids.insert(job.record.id);
    }
    for (const JobId& id : ids) stop(id);
    return ids.empty();
}

void Jobs::begin(BeginJob request, std::unique_ptr<StagingDirectory> staging, const Link& runner,
                 const Then<JobProgram>& done) {
    const JobPtr job = find(request.job, request.tenant);
    if (!job || job->state != State::queued || job->record.size != request.size)
        throw Refusal{"not_found", "the job is no longer queued"};
    const auto program = std::make_shared<Fd>();
    std::string staged_after;
    const auto error = attempt([&] {
        if (!job->unstored_program && !job->stored_program)
            job->stored_program = store_.jobs.program_of(*job);
        *program = duplicate(job->unstored_program ? *job->unstored_program : *job->stored_program);
        // Before the staging: a thread may apply another host's step at any moment.
        if (const auto& step = job->record.step)
            staged_after = session_table::last_job_of(store_.database, {job->owner, step->session});
        job->run = prepare_run(*job, request, std::move(staging));
    });
    if (error) {
        const Refusal refusal = explain(error);
        end_queued(job, {.fault = refusal.what()});
        throw Refusal{refusal};
    }
    job->run->runner = &runner;
    job->state = State::starting;
    job->store_soon = {};
    const auto release = [this, job, program, done] {
        if (!std::exchange(job->unstored_program, {})) store_.commits.shred_deleted();
        job->stored_program.reset();
        if (job->state == State::starting) job->state = State::running;
        done(JobProgram{std::move(*program), job->plan.timeout_ms});
    };
    const auto start = [job, image = std::move(request.image), had_row = !job->unstored_program,
                        staged_after,
                        was_tried = std::exchange(job->start_was_tried, true)](Database& database) {
        holding::require_held(database, *job, had_row);
        holding::require_session_free(database, *job);
        holding::require_startable(database, *job, staged_after, was_tried);
        JobTable::start(database, *job, image);
        if (job->run->step) session_table::begin_step(database, job->run->step->beginning());
    };
    const auto refuse = [this, job, done](const std::exception_ptr& cause) {
        done(cause);
        if (store_.shared && job->state == State::starting) start_failed(job, cause);
    };
    store_.commits.commit(job->owner, start, step(refuse, release));
}

// Its code has not been released. Any other failure is left to spawnd, which ends the job.
void Jobs::start_failed(const JobPtr& job, const std::exception_ptr& error) {
    if (job->unstored_program || is_a<HeldElsewhere>(error)) return conclude(job, error);
    if (!is_a<BucketFault>(error)) return;
    job->run.reset();
    job->state = State::queued;
    job->store_soon = Source::after(pause_after_bucket_fault, notices_.queue_changed);
}

Job::Run Jobs::prepare_run(Job& job, BeginJob& request, std::unique_ptr<StagingDirectory> staging) {
    if (!staging) throw Refusal{"not_found", "its sandbox has no staging directory"};
    const TenantPolicyPtr policy = store_.policy.require(request.tenant);
    Job::Run run{.policy = policy,
                 .limits = policy->limits_of(request.size),
                 .clamd = store_.policy.host.clamd,
                 .input_stamps = unchanged_inputs(store_, job),
                 .staging = std::move(staging)};
    if (job.record.step) {
        steps_.require_turn(job);
        run.step.emplace(store_, job, *run.policy, *run.staging);
    } else {
        for (std::size_t index = 0; index < job.input_blobs.size(); ++index) {
            run.staging->link(job.input_blobs[index]->path, job.record.inputs[index].name);
        }
    }
    const auto capture = [&](Fd& pipe) {
        return std::make_unique<StreamCapture>(store_.background, store_.incoming, std::move(pipe),
                                               run.limits);
    };
    run.standard_output = capture(request.standard_output);
    run.standard_error = capture(request.standard_error);
    if (request.egress_reports) {
        run.egress = std::make_unique<EgressLog>(store_, job.owner, request.job,
                                                 std::move(*request.egress_reports));
    }
    return run;
}

void Jobs::end(EndJob request, const Link& runner, const Then<>& done) {
    const JobPtr job = find(request.job, request.tenant);
    if (job && job->state == State::queued && !request.staging) {
        end_queued(job, outcome_before_start(request.ending));
    } else if (job && job->state != State::ending && job->run && job->run->runner == &runner &&
               job->run->staging->id() == request.staging) {
        return collect(job, std::move(request), done);
    }
    done(Done{});
}

void Jobs::disconnected(const Link& link) {
    for (const auto& [id, job] : std::map{live_}) {
        if (job->state == State::ending || !job->run || job->run->runner != &link) continue;
        const Ending ending{Stop::fault, "spawnd was restarted while the job ran."};
        collect(job, {.job = id, .ending = ending}, [](const auto&) {});
    }
}

void Jobs::end_queued(const JobPtr& job, Outcome outcome) {
    job->state = State::ending;
    job->store_soon = {};
    JobRecord result = job->record;
    result.outcome = std::move(outcome);
    const bool had_row = !job->unstored_program;
    store_.commits.commit(
        job->owner,
        [job, result, had_row,
         policy = keeper_of(store_.policy, job->owner.tenant)](Database& database) {
            holding::require_held(database, *job, had_row);
            JobTable::finish(database, *job, result, *policy);
        },
        [this, job, outcome = result.outcome](const Result<Done>& stored) {
            if (!job->unstored_program && is_a<BucketFault>(stored.error())) {
                job->store_soon = Source::after(pause_after_bucket_fault,
                                                [=, this] { end_queued(job, outcome); });
                return;
            }
            store_.commits.shred_deleted();
            conclude(job, stored.error());
        });
}

void Jobs::collect(const JobPtr& job, EndJob request, const Then<>& done) {
    job->state = State::ending;
    Collection::start(store_, job, std::move(request),
                      [this, job, done](const Result<Done>& stored) {
                          conclude(job, stored.error());
                          done(Done{});
                      });
}

// What is announced is what is stored, so that it is also what GetJob says ever after.
void Jobs::conclude(const JobPtr& job, const std::exception_ptr& unstored) {
    if (job->unstored_program && job->may_have_row && unstored) disowned_.insert(job->record.id);
    if (!is_a<Refusal>(unstored)) log_failure("store a job", unstored);
    job->state = State::ending;
    job->input_blobs.clear();
    if (job->run) job->run->step.reset();
    live_.erase(job->record.id);
    steps_.remove(*job);
    JobFinished notice{{.id = job->record.id}};
    if (const auto error =
            attempt([&] { notice.job = store_.jobs.get(job->owner, job->record.id); })) {
        const Refusal refusal = explain(unstored ? unstored : error);
        notice.failure = {refusal.code(), refusal.what()};
    }
    if (!notice.failure && notice.job.outcome.status < JobStatus::sandbox_error)
        return notices_.queue_changed();  // it is another host's now, or yet to be closed
    if (job->plan.is_probe) {
        store_.metrics.count_probe(job->owner.tenant);
    } else {
        store_.metrics.count_job(job->owner.tenant, notice.job.outcome.status,
                                 Clock::now() - job->created);
    }
    notices_.ended(notice);
}

void Jobs::get(const GetJob& request, const Then<JobRecord>& done) {
    const JobPtr job = find(request.id, request.owner.tenant);
    if (!job || !is_same_owner(job->owner, request.owner))
        return done(store_.jobs.get(request.owner, request.id));
    if (!job->unstored_program) return done(job->snapshot());
    store(job, step(done, [this, request, done] { get(request, done); }));
}

StreamPart Jobs::read(const ReadStream& request) const {
    const JobPtr job = find(request.id, request.owner.tenant);
    if (!job || !is_same_owner(job->owner, request.owner) || !job->run) return {"", request.offset};
    return (request.is_error ? job->run->standard_error : job->run->standard_output)
        ->part_from(request.offset);
}

JobList Jobs::list(const ListJobs& request) {
    JobList list = store_.jobs.list(request);
    for (JobRecord& record : list.jobs) {
        const JobPtr job = find(record.id, request.owner.tenant);
        if (job) record = job->summary();
    }
    return list;
}

std::vector<UnfinishedJob> Jobs::unfinished() const {
    std::map<std::int64_t, const Job*> in_order;
    for (const auto& [id, job] : live_) in_order[job->serial] = job.get();
    std::vector<UnfinishedJob> jobs;
    jobs.reserve(in_order.size());
    for (const auto& [serial, job] : in_order) {
        jobs.push_back({job->record.id, job->owner, job->program_size, job->state != State::queued,
                        job->record.step ? job->record.step->session : "", job->record.size});
    }
    return jobs;
}

void Jobs::close_interrupted(const Then<bool>& done) {
    std::vector<StoredJob> interrupted = holding::unfinished(store_.database);
    std::erase_if(interrupted, [this](const StoredJob& job) {
        return live_.contains(job.record.id) || job.host != store_.host ||
               (store_.shared && job.is_queued && !is_disowned(job.record.id));
    });
    if (interrupted.empty()) return done(false);
    const Then<> closed = after_all(interrupted.size(), step(done, [this, done] {
                                        store_.commits.shred_deleted();
                                        done(true);
                                    }));
    for (const StoredJob& job : interrupted) {
        end_stored(store_, job, interruption(), step(closed, [this, job, closed] {
                       disowned_.erase(job.record.id);
                       log::warning("a job was interrupted, and will not run again",
                                    {job.owner.tenant, job.record.id.str()});
                       closed(Done{});
                   }));
    }
}

void end_stored(Store& store, const StoredJob& job, Outcome outcome, const Then<>& done) {
    const auto end = [job, outcome = std::move(outcome),
                      policy = keeper_of(store.policy, job.owner.tenant)](Database& database) {
        holding::end(database, job, outcome, *policy);
    };
    store.commits.commit(job.owner, end, done);
}

}  // namespace cordon::collect
