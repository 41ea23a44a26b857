// The stored records of jobs. Without a bucket, one that is stored as unfinished reads as
// interrupted: whoever knows that it still waits or runs must not ask here. With one, only a stored
// ending counts, since another may be on its way.
#pragma once

#include <optional>
#include <vector>

#include "collectd/files/files.hpp"
#include "collectd/jobs/submission.hpp"
#include "collectd/store/database.hpp"

namespace cordon::collect {

inline Outcome interruption() {
    return {.fault = "Cordon was interrupted before it could store this job's result."};
}

class JobTable {
public:
    JobTable(Database& database, Files& files, bool is_shared)
        : database_{database}, files_{files}, is_shared_{is_shared} {}

    // These within a transaction. The first three make the job's row if it has none yet.
    // Does nothing if it had one.
    static void enqueue(Database& database, const Submission& job, const Fd& program);
    // These two destroy its stored code. `image` is the digest of the one that runs it.
    static void start(Database& database, const Submission& job, const std::string& image);
    static void finish(Database& database, const Submission& job, const JobRecord& result,
                       const TenantPolicy& policy);

    // With those of its artifacts that are still stored. Throws Refusal `not_found`.
    JobRecord get(const Owner& owner, const JobId& id);
    JobList list(const ListJobs& request);
    bool has(const JobId& id);
    std::int64_t last_serial();

    // Of a queued job, as a sealed file.
    Fd program_of(const Submission& job);

private:
    JobRecord summary_at(const Rows& row, const Owner& owner);

    Database& database_;
    Files& files_;
    bool is_shared_;
};

}  // namespace cordon::collect
