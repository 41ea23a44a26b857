#include "collectd/jobs/job_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "collectd/audit/audit.hpp"
#include "collectd/jobs/job_details.hpp"
#include "collectd/store/calendar.hpp"
#include "collectd/store/record_bounds.hpp"
#include "common/io.hpp"

namespace cordon::collect {
namespace {

constexpr std::size_t picture_budget = 500'000;
constexpr std::uint32_t max_listed = 1000;
constexpr std::size_t max_listed_names = 8192;

const std::string select_jobs =
    "SELECT id, language, created_at, status, details, stdout, stderr, value FROM jobs "
    "WHERE tenant = ? AND workspace = ? ";

JobStatus status_named(const std::string& name) {
    const auto* const found = std::find(job_status_names.begin(), job_status_names.end(), name);
    return static_cast<JobStatus>(found - job_status_names.begin());
}

AuditEntry ending_of(const Owner& owner, const JobRecord& job) {
    const Outcome& outcome = job.outcome;
    AuditEntry entry{"job_ended", owner};
    entry.job(job.id).with("status", name_of(outcome.status));
    if (outcome.exit_code) entry.with("exit_code", std::to_string(*outcome.exit_code));
    if (outcome.signal) entry.with("signal", std::to_string(*outcome.signal));
    entry.with("wall_ms", outcome.usage.wall_us / 1000)
        .with("cpu_ms", outcome.usage.cpu_us / 1000)
        .with("peak_memory_bytes", outcome.usage.peak_memory_bytes);
    for (const LimitHit& hit : outcome.limits_hit) {
        entry.with("hit." + hit.limit, fmt::format("{}", hit.value));
    }
    return entry;
}

// False if it was there. With a bucket, the log gives the order.
bool add_row(Database& database, const Submission& job) {
    const JobRecord& record = job.record;
    if (database.number("SELECT 1 FROM jobs WHERE id = ?", record.id) != 0) return false;
    database.run(
        "INSERT INTO jobs (serial, tenant, workspace, id, uid, language, created_at, status, "
        "details, host, batch) VALUES (?, ?, ?, ?, ?, ?, ?, 'queued', ?, ?, ?)",
        job.host.empty() ? std::optional{job.serial} : std::nullopt, job.owner.tenant,
        job.owner.workspace, record.id, job.owner.uid, record.language, record.created_at,
        write_details(record), job.host, job.batch);
    for (const AuditEntry& entry : job.audit) entry.append_to(database);
    return true;
}

void leave_queue(Database& database, const Submission& job) {
    if (add_row(database, job)) return;
    database.run("DELETE FROM queue WHERE job = (SELECT serial FROM jobs WHERE id = ?)",
                 job.record.id);
}

}  // namespace

void JobTable::enqueue(Database& database, const Submission& job, const Fd& program) {
    if (!add_row(database, job)) return;
    database.run("INSERT INTO queue VALUES ((SELECT serial FROM jobs WHERE id = ?), ?, ?)",
                 job.record.id, write_plan(job.plan), Bytes{read_whole(program, job.program_size)});
}

void JobTable::start(Database& database, const Submission& job, const std::string& image) {
    leave_queue(database, job);
    database.run("UPDATE jobs SET status = 'running', image = ? WHERE id = ?", image,
                 job.record.id);
}

void JobTable::finish(Database& database, const Submission& job, const JobRecord& result,
                      const TenantPolicy& policy) {
    leave_queue(database, job);
    JobRecord stamped = result;
    stamped.changed_at = now();
    const std::string details = write_details(std::move(stamped));
    const std::uint64_t charge = row_overhead + job.owner.workspace.size() + details.size() +
                                 result.standard_output.text.size() +
                                 result.standard_error.text.size() + result.value.text.size();
    Rows updated = database.query(
        "UPDATE jobs SET expires_at = ?, status = ?, details = ?, stdout = ?, stderr = ?, "
        "value = ?, charge = ? WHERE id = ? AND expires_at IS NULL RETURNING image",
        now() + whole_seconds(policy.retention.jobs), name_of(result.outcome.status), details,
        result.standard_output.text, result.standard_error.text, result.value.text, charge,
        result.id);
    if (!updated.next()) throw std::logic_error{"a job was to end twice"};
    AuditEntry ending = ending_of(job.owner, result);
    if (!updated.text(0).empty()) ending.with("image_digest", updated.text(0));
    updated.stop();
    ending.append_to(database);
    displace_job_records(database, job.owner.tenant, policy.limits, result.id);
}

JobRecord JobTable::summary_at(const Rows& row, const Owner& owner) {
    JobRecord job{.id = row.id<JobId>(0), .language = row.text(1), .created_at = row.number(2)};
    for (const FileId& id : read_details(row.text(4), job)) {
        if (auto file = files_.find(owner, id)) job.artifacts.push_back(std::move(*file));
    }
    job.outcome.status = status_named(row.text(3));
    if (job.outcome.status < JobStatus::sandbox_error && !is_shared_) job.outcome = interruption();
    return job;
}

JobRecord JobTable::get(const Owner& owner, const JobId& id) {
    Rows rows = database_.query(select_jobs + "AND id = ?", owner.tenant, owner.workspace, id);
    if (!rows.next())
        throw Refusal{"not_found", "There is no job with this id. It may have expired."};
    JobRecord job = summary_at(rows, owner);
    job.standard_output.text = rows.text(5);
    job.standard_error.text = rows.text(6);
    if (!rows.is_null(7)) job.value.text = rows.text(7);

    std::size_t room = picture_budget;
    for (const FileInfo& artifact : job.artifacts) {
        std::optional<Picture> picture = files_.picture(owner, artifact.id);
        if (!picture) continue;
        if (picture->bytes.size() > room) break;
        room -= picture->bytes.size();
        job.pictures.push_back(std::move(*picture));
    }
    return job;
}

JobList JobTable::list(const ListJobs& request) {
    const Owner& owner = request.owner;
    // If that job's record has gone, so have the older ones.
    const std::int64_t before =
        request.before
            ? database_.number(
                  "SELECT serial FROM jobs WHERE tenant = ? AND workspace = ? AND id = ?",
                  owner.tenant, owner.workspace, *request.before)
            : std::numeric_limits<std::int64_t>::max();
    Rows rows = database_.query(select_jobs + "AND serial < ? ORDER BY serial DESC", owner.tenant,
                                owner.workspace, before);
    JobList list;
    for (std::size_t names = 0; rows.next();) {
        list.has_more = names >= max_listed_names ||
                        list.jobs.size() == std::clamp(request.count, 1U, max_listed);
        if (list.has_more) break;
        const JobRecord& job = list.jobs.emplace_back(summary_at(rows, owner));
        names += job.inputs.size() + job.artifacts.size() + job.rejected.size();
    }
    return list;
}

bool JobTable::has(const JobId& id) {
    return database_.number("SELECT 1 FROM jobs WHERE id = ?", id) != 0;
}

std::int64_t JobTable::last_serial() {
    return database_.number("SELECT max(serial) FROM jobs");
}

Fd JobTable::program_of(const Submission& job) {
    Rows rows = database_.query("SELECT program FROM jobs JOIN queue ON job = serial WHERE id = ?",
                                job.record.id);
    if (!rows.next()) throw std::runtime_error{"a queued job has no program"};
    return sealed_file(rows.text(0));
}

}  // namespace cordon::collect
