#include "collectd/bucket/record_kinds.hpp"

#include <fmt/format.h>

namespace cordon::collect::records {
namespace {

const std::string is_owned = "tenant = :tenant AND workspace = :workspace";
const std::string job_serial = "(SELECT serial FROM jobs WHERE " + is_owned + " AND id = :key)";
const std::string session_of_part =
    "(SELECT serial FROM sessions WHERE " + is_owned + " AND name = json_extract(:key, '$[0]'))";

// "a, b" becomes ":a, :b".
std::string parameters_for(std::string_view columns) {
    std::string parameters = ":";
    for (const char c : columns) parameters += c == ' ' ? std::string{" :"} : std::string{c};
    return parameters;
}

// For a table whose rows are replaced whole, which is what its triggers count.
Kind plain_kind(std::string name, const std::string& table, const std::string& key,
                const std::string& columns, std::string order = "serial") {
    const std::string erase =
        fmt::format("DELETE FROM {} WHERE {} AND {} = :key", table, is_owned, key);
    const std::string insert = fmt::format(
        "INSERT INTO {} (tenant, workspace, {}, {}) VALUES (:tenant, :workspace, :key, {})", table,
        key, columns, parameters_for(columns));
    return {
        std::move(name),  key,     columns,        table + " WHERE " + is_owned, key + " = :key",
        std::move(order), {erase}, {erase, insert}};
}

Kind file_kind() {
    Kind kind = plain_kind("file", "files", "id",
                           "position, name, media_type, size, charge, sha256, blob, origin, "
                           "created_at, expires_at, active_content, maybe_incomplete, "
                           "table_preview, job",
                           "position");
    kind.columns +=
        ", (SELECT media_type FROM pictures WHERE file = serial) AS picture_type"
        ", (SELECT bytes FROM pictures WHERE file = serial) AS picture";
    // A snapshot may have given the place of a deleted file to another.
    kind.store.insert(kind.store.begin(),
                      "DELETE FROM files WHERE " + is_owned + " AND position = :position");
    kind.store.emplace_back(
        "INSERT INTO pictures SELECT last_insert_rowid(), :picture_type, CAST(:picture AS BLOB) "
        "WHERE :picture IS NOT NULL");
    return kind;
}

Kind quarantined_kind() {
    Kind kind =
        plain_kind("quarantined", "quarantine", "id",
                   "job, name, reason, detail, size, charge, sha256, created_at, expires_at");
    kind.store.insert(kind.store.begin() + 1,
                      "DELETE FROM blobs WHERE path = 'quarantine/' || :key AND users = 0");
    return kind;
}

// Its row is updated in place, so that it keeps its place in lists.
Kind job_kind() {
    const std::string changing =
        "expires_at, status, details, stdout, stderr, value, image, host, is_cancelled, batch";
    Kind kind = plain_kind("job", "jobs", "id", "uid, language, created_at, charge, " + changing);
    kind.columns +=
        ", (SELECT plan FROM queue WHERE job = serial) AS plan"
        ", (SELECT program FROM queue WHERE job = serial) AS program";
    const std::string leave_queue = "DELETE FROM queue WHERE job = " + job_serial;
    kind.erase.insert(kind.erase.begin(), leave_queue);
    const std::string make_row =
        "INSERT INTO jobs (tenant, workspace, id, uid, language, created_at, status, details) "
        "VALUES (:tenant, :workspace, :key, :uid, :language, :created_at, '', '') "
        "ON CONFLICT DO NOTHING";
    kind.store = {make_row,
                  fmt::format("UPDATE jobs SET ({}) = ({}) WHERE serial = {}", changing,
                              parameters_for(changing), job_serial),
                  "UPDATE jobs SET charge = :charge WHERE charge = 0 AND serial = " + job_serial,
                  leave_queue,
                  "INSERT INTO queue SELECT serial, :plan, CAST(:program AS BLOB) FROM jobs "
                  "WHERE :plan IS NOT NULL AND serial = " +
                      job_serial};
    return kind;
}

// Likewise, so that it keeps its parts.
Kind session_kind() {
    const std::string columns = "steps, job, used_at, expires_at";
    Kind kind = plain_kind("session", "sessions", "name", columns);
    kind.store = {fmt::format("{} ON CONFLICT DO UPDATE SET ({}) = ({})", kind.store.back(),
                              columns, parameters_for(columns))};
    return kind;
}

Kind part_kind() {
    const std::string has_key =
        "session = " + session_of_part + " AND path = json_extract(:key, '$[1]')";
    const std::string erase = "DELETE FROM session_parts WHERE " + has_key;
    return {"part",
            "json_array(name, path)",
            "size, sha256, blob, bytes",
            "sessions JOIN session_parts ON session = sessions.serial WHERE " + is_owned,
            "name = json_extract(:key, '$[0]') AND " + has_key,
            "name, path",
            {erase},
            {erase, "INSERT INTO session_parts VALUES (NULL, " + session_of_part +
                        ", json_extract(:key, '$[1]'), :size, :sha256, :blob, "
                        "CAST(:bytes AS BLOB))"}};
}

}  // namespace

const std::vector<Kind>& kinds() {
    static const std::vector<Kind> all{
        plain_kind("object", "objects", "path", "name, size, sha256", "path"),
        file_kind(),
        quarantined_kind(),
        job_kind(),
        plain_kind("set", "sets", "id", "expires_at, charge, members"),
        session_kind(),
        part_kind()};
    return all;
}

const std::vector<Touch>& touches() {
    static const std::string own = "ROW.tenant, ROW.workspace, ";
    static const std::vector<Touch> all{
        {"objects", own + "'object', ROW.path"},
        {"files", own + "'file', ROW.id"},
        {"files", own + "'object', 'blobs/' || ROW.blob"},
        {"quarantine", own + "'quarantined', ROW.id"},
        {"quarantine", own + "'object', 'quarantine/' || ROW.id"},
        {"jobs", own + "'job', ROW.id"},
        {"queue", "tenant, workspace, 'job', id FROM jobs WHERE serial = ROW.job"},
        {"queue",
         "tenant, workspace, 'object', input.value FROM jobs, "
         "json_each(ROW.plan, '$.input_blobs') AS input WHERE serial = ROW.job"},
        {"sets", own + "'set', ROW.id"},
        {"sessions", own + "'session', ROW.name"},
        {"session_parts",
         "tenant, workspace, 'part', json_array(name, ROW.path) FROM sessions "
         "WHERE serial = ROW.session"},
        {"session_parts",
         "tenant, workspace, 'object', 'blobs/' || ROW.blob FROM sessions "
         "WHERE serial = ROW.session AND ROW.blob IS NOT NULL"}};
    return all;
}

}  // namespace cordon::collect::records
