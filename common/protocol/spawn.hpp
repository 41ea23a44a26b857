// spawn.sock: all that spawnd can be asked.
#pragma once

#include "common/protocol/job.hpp"

namespace cordon {

// From brokerd, for a job that collectd has recorded. The reply frees the job's slot: the tree is
// gone and collectd has the result. After a failure the job may still be queued in collectd.
struct RunJob {
    static constexpr MessageKind kind = 100;
    using Reply = Done;
    JobId job;
    std::string tenant;
    std::uint64_t timeout_ms = 0;  // can only lower the tenant's limit
    // A sealed file that only the sandbox reads: "LANGUAGE\nSCRIPT NAME\n" and then the code.
    Fd program;
    CORDON_FIELDS(job, tenant, timeout_ms, program)
};

// From brokerd. A job that has not begun fails its RunJob with the code `cancelled`.
struct KillJob {
    static constexpr MessageKind kind = 101;
    JobId job;
    CORDON_FIELDS(job)
};

// From brokerd: the tenant is active, so a job may follow. Never displaces another's template.
struct ExpectTenant {
    static constexpr MessageKind kind = 102;
    std::string tenant;
    CORDON_FIELDS(tenant)
};

struct PoolStatus {
    std::uint64_t templates = 0;
    std::uint64_t ready_workers = 0;
    std::uint64_t jobs = 0;
    std::uint64_t stuck_jobs = 0;  // killed, but not gone
    CORDON_FIELDS(templates, ready_workers, jobs, stuck_jobs)
};

// From root.
struct GetPoolStatus {
    static constexpr MessageKind kind = 103;
    using Reply = PoolStatus;
    static CORDON_FIELDS()
};

}  // namespace cordon
