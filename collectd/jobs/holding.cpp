#include "collectd/jobs/holding.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "collectd/jobs/job_details.hpp"
#include "collectd/jobs/job_table.hpp"
#include "collectd/sessions/session_table.hpp"

namespace cordon::collect::holding {
namespace {

constexpr std::string_view select_unfinished =
    "SELECT serial, tenant, workspace, uid, id, language, created_at, details, host, batch, "
    "is_cancelled, plan, length(program) FROM jobs {} LEFT JOIN queue ON job = serial "
    "WHERE expires_at IS NULL ";
const std::string select_all_unfinished =
    fmt::format(select_unfinished, "INDEXED BY jobs_by_expiry");

StoredJob stored_at(const Rows& row) {
    StoredJob job;
    job.serial = row.number(0);
    job.owner = {row.text(1), row.text(2), static_cast<std::uint32_t>(row.number(3))};
    job.record = {.id = row.id<JobId>(4), .language = row.text(5), .created_at = row.number(6)};
    read_details(row.text(7), job.record);
    job.host = row.text(8);
    job.batch = row.text(9);
    job.is_cancelled = row.number(10) != 0;
    // One whose plan cannot be read is closed as interrupted.
    job.is_queued = !row.is_null(11) && !attempt([&] { job.plan = read_plan(row.text(11)); });
    job.record.outcome.status = job.is_queued ? JobStatus::queued : JobStatus::running;
    job.program_size = row.size(12);
    return job;
}

std::vector<StoredJob> all_stored(Rows rows) {
    std::vector<StoredJob> jobs;
    while (rows.next()) jobs.push_back(stored_at(rows));
    return jobs;
}

bool is_unchanged(Database& database, const StoredJob& job) {
    const std::optional<StoredJob> row = find(database, job.record.id);
    return row && row->host == job.host && row->batch == job.batch &&
           row->is_queued == job.is_queued;
}

}  // namespace

std::vector<StoredJob> unfinished(Database& database) {
    return all_stored(database.query(select_all_unfinished + "ORDER BY serial"));
}

std::vector<StoredJob> unfinished_steps(Database& database, const Owner& owner,
                                        const std::string& session) {
    return all_stored(database.query(
        select_all_unfinished +
            "AND tenant = ? AND workspace = ? AND json_extract(details, '$.step.session') = ? "
            "ORDER BY serial",
        owner.tenant, owner.workspace, session));
}

std::optional<StoredJob> find(Database& database, const JobId& id) {
    Rows row = database.query(fmt::format(select_unfinished, "") + "AND id = ?", id);
    return row.next() ? std::optional{stored_at(row)} : std::nullopt;
}

void require_held(Database& database, const Submission& job, bool had_row) {
    Rows row = database.query("SELECT host = ? AND expires_at IS NULL FROM jobs WHERE id = ?",
                              job.host, job.record.id);
    if (row.next() ? row.number(0) == 0 : had_row) throw HeldElsewhere{};
}

void require_session_free(Database& database, const Submission& job) {
    if (job.host.empty() || !job.record.step || find(database, job.record.id)) return;
    const std::string& session = job.record.step->session;
    const bool has_moved_on =
        database.number(
            "WITH last (id) AS (SELECT coalesce((SELECT job FROM sessions WHERE tenant = ? AND "
            "workspace = ? AND name = ?), '')) SELECT id != ? AND NOT EXISTS "
            "(SELECT 1 FROM jobs WHERE jobs.id = last.id AND host = ?) FROM last",
            job.owner.tenant, job.owner.workspace, session, job.follows, job.host) != 0;
    const auto is_foreign = [&](const StoredJob& step) { return step.host != job.host; };
    if (has_moved_on ||
        std::ranges::any_of(unfinished_steps(database, job.owner, session), is_foreign)) {
        throw Refusal{"busy",
                      "Another request changed this session at the same moment, so this step did "
                      "not run. Send it again."};
    }
}

void require_startable(Database& database, const Submission& job, const std::string& staged_after,
                       bool was_tried) {
    if (job.host.empty()) return;
    const JobId& id = job.record.id;
    if (const auto row = find(database, id); row && !row->is_queued && !was_tried)
        throw HeldElsewhere{};
    if (!job.record.step) return;
    const StepRecord& step = *job.record.step;
    const std::string last = session_table::last_job_of(database, {job.owner, step.session});
    const auto comes_first = [&](const StoredJob& other) {
        return other.record.id != id &&
               (!other.is_queued || other.record.step->number < step.number);
    };
    if ((last != staged_after && last != id.str()) ||
        std::ranges::any_of(unfinished_steps(database, job.owner, step.session), comes_first)) {
        throw HeldElsewhere{};
    }
}

void end(Database& database, const StoredJob& job, Outcome outcome, const TenantPolicy& policy) {
    if (!is_unchanged(database, job)) return;
    JobRecord result = job.record;
    result.outcome = std::move(outcome);
    JobTable::finish(database, job, result, policy);
}

void cancel(Database& database, const JobId& id, const TenantPolicy& policy) {
    const std::optional<StoredJob> job = find(database, id);
    if (!job || job->is_cancelled) return;
    if (job->is_queued) return end(database, *job, {.status = JobStatus::cancelled}, policy);
    database.run("UPDATE jobs SET is_cancelled = 1 WHERE id = ?", id);
}

bool hand_to(Database& database, const StoredJob& job, const std::string& host,
             const std::string& batch) {
    if (!is_unchanged(database, job)) return false;
    database.run("UPDATE jobs SET host = ?, batch = ? WHERE id = ?", host, batch, job.record.id);
    return true;
}

}  // namespace cordon::collect::holding
