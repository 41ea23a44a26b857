#include "collectd/outputs/collection.hpp"

#include <algorithm>

#include "collectd/failure.hpp"
#include "collectd/jobs/holding.hpp"
#include "collectd/jobs/inputs.hpp"
#include "collectd/jobs/limit_hits.hpp"
#include "collectd/jobs/outcome.hpp"
#include "collectd/store/calendar.hpp"
#include "common/error_kinds.hpp"
#include "common/log.hpp"

namespace cordon::collect {
namespace {

constexpr std::uint64_t quickly_inspected = 32 * mib;

void note_limits_of(const Job::Run& run, std::vector<LimitHit>& hits) {
    const Limits& limits = run.limits;
    for (const auto* stream : {run.standard_output.get(), run.standard_error.get()}) {
        if (stream->lost_its_middle())
            note_limit(hits, {"stdout", static_cast<double>(limits.captured)});
        if (stream->was_throttled())
            note_limit(hits, {"log_rate", static_cast<double>(limits.log_rate)});
    }
    if (!run.egress) return;
    for (const LimitHit& hit : run.egress->limits_hit()) note_limit(hits, hit);
}

}  // namespace

void Collection::start(Store& store, JobPtr job, EndJob ending, Then<> done) {
    const Job::Run& run = *job->run;
    run.standard_output->finish();
    run.standard_error->finish();
    const auto self =
        std::make_shared<Collection>(store, std::move(job), std::move(ending), std::move(done));
    const auto copy = self->owning_step(&Collection::copy);
    run.egress ? run.egress->finish(copy) : copy();
}

Collection::Collection(Store& store, JobPtr job, EndJob ending, Then<> done)
    : store_{store}, job_{std::move(job)}, ending_{std::move(ending)}, done_{std::move(done)} {}

Party Collection::party() const {
    return job_->record.size.empty() ? party_of(job_->owner) : at_length(party_of(job_->owner));
}

void Collection::copy() {
    result_ = job_->snapshot();
    result_.outcome = outcome_of(ending_.ending, job_->run->limits, job_->plan.timeout_ms);
    result_.outcome.writer_killed = ending_.exit.writer_killed;
    if (result_.outcome.fault == host_out_of_memory)
        log::error(host_out_of_memory, {job_->owner.tenant, result_.id.str()});
    note_limits_of(*job_->run, result_.outcome.limits_hit);
    unchanged_inputs(store_, *job_);
    store_.background.run(
        party(), [this] { copy_on_a_thread(); }, owning_step(&Collection::inspect));
}

void Collection::copy_on_a_thread() {
    outputs_ = harvest(store_, *job_, ending_, result_);
    if (!result_.step || result_.outcome.status < JobStatus::error) return;
    result_.step->unsaved = "failed";
    if (!ending_.exit.step_directory) return;
    remains_ = read_remains(store_, *ending_.exit.step_directory, job_->run->step->parts(),
                            job_->run->limits, *result_.step);
}

void Collection::inspect() {
    Inspection inspection{party_of(job_->owner), job_->run->policy, job_->run->clamd};
    std::uint64_t bytes = 0;
    for (const Output& output : outputs_) {
        if (output.rejection) continue;
        inspection.files.push_back({output.name, [draft = output.draft] { return draft->open(); }});
        bytes += output.draft->size();
    }
    inspection.is_large = !job_->record.size.empty() && bytes > quickly_inspected;
    if (inspection.files.empty()) return settle();
    store_.inspectors.inspect(std::move(inspection), owning_step(&Collection::judge));
}

void Collection::judge(std::vector<Verdict> verdicts) {
    std::size_t next = 0;
    for (Output& output : outputs_) {
        if (output.rejection) continue;
        output.verdict = std::move(verdicts.at(next++));
        output.rejection = output.verdict.rejection;
    }
    settle();
}

void Collection::settle() {
    for (Output& output : outputs_) {
        if (!output.is_wanted) continue;
        if (!output.rejection) admit(output);
        if (output.rejection) hold_back(output);
    }
    if (result_.step) plan_session();
    for (NewFile& file : plan_.files) {  // last, so that no picture takes a file's room
        plan_.room.push_back(
            store_.files.make_room_for_picture(job_->owner, job_->run->limits, file));
    }
    store_blobs();
}

void Collection::store_blobs() {
    retried_step_ = &Collection::store_blobs;
    plan_.settlement.run(store_, job_->owner, party(), owning_step(&Collection::commit));
}

void Collection::plan_session() {
    StepRecord& step = *result_.step;
    if (job_->session_has_ended) {
        step.unsaved = "ended";
    } else if (remains_) {
        plan_.saving =
            plan_saving(store_, *job_, std::move(*remains_), outputs_, plan_.settlement, result_);
    }
    remains_.reset();
    if (!plan_.saving) step.not_kept.clear();
    const auto too_large = [](const Loss& loss) { return loss.reason == "too_large"; };
    if (step.unsaved == "too_large" || std::ranges::any_of(step.not_kept, too_large)) {
        note_limit(result_.outcome.limits_hit,
                   {"session", static_cast<double>(job_->run->limits.session)});
    }
}

void Collection::admit(Output& output) {
    const TenantPolicy& policy = *job_->run->policy;
    const Draft& draft = *output.draft;
    try {
        plan_.room.push_back(
            store_.quota.reserve(job_->owner, policy.limits, charge_for(draft.size())));
    } catch (const QuotaExceeded& exceeded) {
        note_limit(result_.outcome.limits_hit, exceeded.hit());
        output.rejection = {output.name, exceeded.code(), exceeded.what()};
        return;
    }
    plan_.settlement.add(store_.blobs, blob_path(job_->owner, draft.sha256()), output.draft);
    NewFile& file = plan_.files.emplace_back(
        describe_file(output.name, Origin::artifact, draft, std::move(output.verdict), policy));
    file.info.maybe_incomplete =
        result_.outcome.status < JobStatus::artifact_rejected || result_.outcome.writer_killed;
    switch (output.kind) {
        case Output::Kind::artifact:
            return result_.artifacts.push_back(file.info);
        case Output::Kind::standard_output:
            result_.standard_output.file = file.info.id;
            return;
        case Output::Kind::standard_error:
            result_.standard_error.file = file.info.id;
            return;
        case Output::Kind::value:
            result_.value.file = file.info.id;
            return;
    }
}

void Collection::hold_back(const Output& output) {
    const Owner& owner = job_->owner;
    const Rejection& rejection = result_.rejected.emplace_back(*output.rejection);
    if (output.kind == Output::Kind::artifact) {
        result_.outcome.status = std::min(result_.outcome.status, JobStatus::artifact_rejected);
    }
    AuditEntry& entry = plan_.rejections.emplace_back("output_rejected", owner);
    entry.job(result_.id).with("reason", rejection.reason);
    if (!output.draft) return;

    const Draft& draft = *output.draft;
    entry.with("sha256", draft.sha256()).with("size", draft.size());
    if (draft.size() > store_.policy.host.quarantine) return;
    const auto id = QuarantineId::random();
    entry.with("quarantined", id.str());
    plan_.settlement.add(store_.blobs, blob_path(id), output.draft);
    plan_.quarantined.push_back({id, owner.tenant, owner.workspace, result_.id, rejection,
                                 draft.size(), draft.sha256(), now(),
                                 now() + whole_seconds(job_->run->policy->retention.quarantine)});
}

void Collection::commit() {
    result_.collect_us = (Clock::now() - started_) / std::chrono::microseconds{1};
    retried_step_ = &Collection::commit;
    store_.commits.commit(
        job_->owner,
        [this, had_row = !job_->unstored_program](Database& database) {
            holding::require_held(database, *job_, had_row);
            write(database);
        },
        owning_step(&Collection::published));
}

void Collection::write(Database& database) const {
    if (job_->run->egress) {
        for (const AuditEntry& entry : job_->run->egress->unwritten()) entry.append_to(database);
    }
    for (const NewFile& file : plan_.files) Files::add(database, job_->owner, file, result_.id);
    for (const QuarantinedFile& file : plan_.quarantined) Quarantine::add(database, file);
    for (const AuditEntry& entry : plan_.rejections) entry.append_to(database);
    if (plan_.saving) session_table::save_step(database, plan_.saving->change);
    plan_.settlement.record(database);
    JobTable::finish(database, *job_, result_, *job_->run->policy);
}

void Collection::published() {
    count_verdicts();
    std::exchange(plan_, {}).quarantined.empty() ? conclude(Done{}) : shrink_quarantine();
}

void Collection::shrink_quarantine() {
    const Then<bool> done = [self = shared_from_this()](Result<bool> shrank) {
        log_failure("keep the quarantine within its quota", shrank.error());
        !shrank.error() && shrank.take() ? self->shrink_quarantine() : self->conclude(Done{});
    };
    cordon::step(done, [&] { store_.quarantine.shrink_to(store_.policy.host.quarantine, done); })();
}

void Collection::count_verdicts() const {
    const std::string& tenant = job_->owner.tenant;
    for (const NewFile& file : plan_.files) {
        store_.metrics.count_verdict(tenant,
                                     file.info.active_content ? "active_content" : "passed");
    }
    for (const Rejection& rejection : result_.rejected) {
        if (job_->plan.is_probe && rejection.reason == "link") continue;  // as the doctor means it
        store_.metrics.count_verdict(tenant, rejection.reason);
    }
}

void Collection::fail(const std::exception_ptr& error) {
    if (!done_) return log_failure("announce a job's result", error);
    if (is_a<BucketFault>(error)) {
        // The job keeps its slot, and its result waits here, until the bucket is back.
        retry_ = Source::after(pause_after_bucket_fault, owning_step([](Collection& self) {
                                   self.retry_ = {};
                                   std::invoke(self.retried_step_, self);
                               }));
        return;
    }
    if (is_a<HeldElsewhere>(error) || std::exchange(has_failed_, true)) return conclude(error);
    plan_ = {};
    outputs_.clear();
    remains_.reset();

    Outcome outcome = std::move(result_.outcome);
    outcome.status = JobStatus::sandbox_error;
    outcome.fault = explain(error).what();
    result_ = job_->snapshot();
    result_.outcome = std::move(outcome);
    commit();
}

// The last descriptor of a file system frees all that it holds. The next job may need a disk's
// room.
void Collection::conclude(const Result<Done>& stored) {
    const auto let_go = [descriptors = std::make_shared<EndJob>(std::move(ending_))] {
        *descriptors = {};
    };
    const Then<> done = std::exchange(done_, {});
    if (job_->run->limits.on_disk)
        return store_.background.run(party(), let_go,
                                     [done, stored](const auto&) { done(stored); });
    done(stored);
    store_.background.clean_up(let_go);
}

}  // namespace cordon::collect
