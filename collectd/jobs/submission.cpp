#include "collectd/jobs/submission.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include "collectd/store/calendar.hpp"

namespace cordon::collect {
namespace {

AuditEntry creation_of(const CreateJob& request, const TenantPolicy& policy) {
    const Limits& limits = policy.limits_of(request.size);
    AuditEntry entry{"job_created", request.owner};
    entry.job(request.id)
        .with("language", request.language)
        .with("code_sha256", request.code_sha256)
        .with("image", policy.image)
        .with("isolation", policy.isolation)
        .with("cpus", fmt::format("{}", limits.cpus))
        .with("memory", limits.memory)
        .with("wall_time",
              fmt::format("{}", std::chrono::duration<double>{limits.wall_time}.count()))
        .with("processes", limits.processes)
        .with("output", limits.output);
    if (!request.size.empty()) entry.with("job_size", request.size);
    return entry;
}

}  // namespace

Submission submission_of(const CreateJob& request, const std::vector<LocatedFile>& inputs,
                         const TenantPolicy& policy) {
    // Only files in memory have seals, so reading it cannot hang.
    check(::fcntl(request.program.get(), F_GET_SEALS), "take a program that is not in memory");
    Submission job{.owner = request.owner,
                   .record = {request.id, request.language, now(), Outcome{JobStatus::queued}},
                   .plan = {.timeout_ms = request.timeout_ms,
                            .outputs = request.outputs,
                            .is_probe = request.is_probe},
                   .program_size = static_cast<std::uint64_t>(status_of(request.program).st_size),
                   .audit = {creation_of(request, policy)}};
    job.record.size = request.size;
    if (!request.borrowed.empty()) job.plan.lender = request.lender;
    if (job.program_size > policy.limits_of(request.size).code + longest_heading) {
        throw Refusal{"too_large", "The code is larger than limits.code; pass data as a file."};
    }
    for (const LocatedFile& input : inputs) {
        job.record.inputs.push_back({input.id, input.name});
        job.plan.input_blobs.push_back(input.blob);
        job.audit.push_back(AuditEntry{"job_input", job.owner}.job(request.id).with(input));
    }
    return job;
}

}  // namespace cordon::collect
