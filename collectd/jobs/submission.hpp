// All that is needed to record a job and to start it. It never changes, so any thread may read it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "collectd/audit/audit.hpp"
#include "collectd/files/files.hpp"
#include "common/protocol/queue.hpp"

namespace cordon::collect {

// The part that is kept only while the job is queued.
struct JobPlan {
    std::uint64_t timeout_ms = 0;
    std::optional<std::vector<std::string>> outputs;
    std::vector<std::string> input_blobs;  // in the order of the record's inputs
    bool is_probe = false;
    std::optional<std::string> lender;  // the workspace that some of them are borrowed from
};

struct Submission {
    std::int64_t serial = 0;  // its place among all jobs
    Owner owner;
    JobRecord record;
    JobPlan plan;
    std::uint64_t program_size = 0;
    std::vector<AuditEntry> audit;
    // These three are empty without a bucket.
    std::string host;     // that holds it
    std::string batch;    // how far Slurm has it: see batch_queue.hpp
    std::string follows;  // the job that its session had begun last when it came
};

// `inputs` are the request's, from resolve_inputs(). Throws Refusal for a program that is too
// large.
Submission submission_of(const CreateJob& request, const std::vector<LocatedFile>& inputs,
                         const TenantPolicy& policy);

}  // namespace cordon::collect
