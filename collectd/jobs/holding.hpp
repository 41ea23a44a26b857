// The rows of unfinished jobs. Each is held by one host, which alone may start it or store its
// result. Any host may end it or take it over; the order of the workspace's log decides who was
// first. Without a bucket there is one host, whose id is empty.
#pragma once

#include "collectd/jobs/submission.hpp"
#include "collectd/store/database.hpp"

namespace cordon::collect {

class HeldElsewhere : public Refusal {
public:
    HeldElsewhere() : Refusal{"not_found", "another host has ended the job, or taken it over"} {}
};

// Without its audit records.
struct StoredJob : Submission {
    bool is_queued = false;  // only then has it a plan
    bool is_cancelled = false;
};

namespace holding {

// The oldest first.
std::vector<StoredJob> unfinished(Database& database);
std::vector<StoredJob> unfinished_steps(Database& database, const Owner& owner,
                                        const std::string& session);
// Nothing if it has ended.
std::optional<StoredJob> find(Database& database, const JobId& id);

// The rest is for a transaction.
// Throws HeldElsewhere. A job that has had no row may still lack one.
void require_held(Database& database, const Submission& job, bool had_row);
// Before a job gets its row. Throws Refusal `busy` if another host has got into its session.
void require_session_free(Database& database, const Submission& job);
// Before a start, with a bucket. Throws HeldElsewhere unless the job is queued and, if it is a
// step, is the next of a session that is as it was staged. `was_tried` if this process has started
// it before, to no known effect.
void require_startable(Database& database, const Submission& job, const std::string& staged_after,
                       bool was_tried);
// For a job that nothing on this host waits for or runs. Does nothing if the row is not as `job`
// was read any more.
void end(Database& database, const StoredJob& job, Outcome outcome, const TenantPolicy& policy);
// Likewise; if it runs, its host is asked to end it.
void cancel(Database& database, const JobId& id, const TenantPolicy& policy);
// Gives false if the row is not as `job` was read.
bool hand_to(Database& database, const StoredJob& job, const std::string& host,
             const std::string& batch);

}  // namespace holding
}  // namespace cordon::collect
