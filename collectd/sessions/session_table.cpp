#include "collectd/sessions/session_table.hpp"

#include "collectd/files/files.hpp"
#include "collectd/store/expiry.hpp"

namespace cordon::collect {

std::string SessionName::id() const {
    return sha256_of(owner.tenant + '\0' + owner.workspace + '\0' + name).substr(0, id_length);
}

void SessionChange::set_parts(const Parts& before, const Parts& after) {
    const auto lacks = [](const Parts& parts, const Parts::value_type& entry) {
        const auto found = parts.find(entry.first);
        return found == parts.end() || !found->second.is_same_as(entry.second);
    };
    for (const auto& entry : before) {
        if (lacks(after, entry)) removed.push_back(entry.first);
    }
    for (const auto& entry : after) {
        if (lacks(before, entry)) added.insert(entry);
    }
}

namespace session_table {
namespace {

constexpr std::size_t sessions_per_page = 100;

const std::string with_name = "WHERE tenant = ? AND workspace = ? AND name = ? ";

void write_parts(Database& database, std::int64_t serial, const SessionChange& change) {
    for (const std::string& path : change.removed) {
        database.run("DELETE FROM session_parts WHERE session = ? AND path = ?", serial, path);
    }
    for (const auto& [path, part] : change.added) {
        // It is there if a step is begun again, after a start that only seemed to fail.
        database.run("DELETE FROM session_parts WHERE session = ? AND path = ?", serial, path);
        std::optional<std::string> blob;
        std::optional<Bytes> bytes;
        if (part.bytes) bytes = Bytes{*part.bytes};
        if (!part.bytes) blob = blob_name(change.session.owner, part.sha256);
        database.run("INSERT INTO session_parts VALUES (NULL, ?, ?, ?, ?, ?, ?)", serial, path,
                     part.size, part.sha256, blob, bytes);
    }
}

}  // namespace

std::uint64_t steps_of(Database& database, const SessionName& session) {
    return static_cast<std::uint64_t>(database.number("SELECT steps FROM sessions " + with_name,
                                                      session.owner.tenant, session.owner.workspace,
                                                      session.name));
}

std::string last_job_of(Database& database, const SessionName& session) {
    Rows row = database.query("SELECT job FROM sessions " + with_name, session.owner.tenant,
                              session.owner.workspace, session.name);
    return row.next() ? row.text(0) : "";
}

bool has_expired(Database& database, const SessionName& session) {
    return database.number("SELECT 1 FROM sessions " + with_name + "AND expires_at < ?",
                           session.owner.tenant, session.owner.workspace, session.name, now()) != 0;
}

Parts parts_of(Database& database, const SessionName& session) {
    Parts parts;
    Rows rows = database.query(
        "SELECT path, size, sha256, blob, bytes FROM sessions "
        "JOIN session_parts ON session = sessions.serial " +
            with_name,
        session.owner.tenant, session.owner.workspace, session.name);
    while (rows.next()) {
        Part& part = parts[rows.text(0)] = {rows.size(1), rows.text(2)};
        if (rows.is_null(3)) part.bytes = rows.text(4);
    }
    return parts;
}

SessionPage list(Database& database, const ListSessions& request) {
    SessionPage page;
    Rows rows = database.query(
        "SELECT name, steps, used_at, expires_at, serial FROM sessions "
        "WHERE tenant = ? AND workspace = ? AND name > ? ORDER BY name",
        request.owner.tenant, request.owner.workspace, request.after);
    const auto amount = [&](std::int64_t serial, const std::string& folder) {
        Rows sums = database.query(
            "SELECT count(*), sum(size) FROM session_parts "
            "WHERE session = ?1 AND path > ?2 || '/' AND path < ?2 || '0'",
            serial, folder);
        return sums.next() ? Amount{sums.size(0), sums.size(1)} : Amount{};
    };
    while (rows.next()) {
        page.has_more = page.sessions.size() == sessions_per_page;
        if (page.has_more) break;
        const Amount files = amount(rows.number(4), "data");
        page.sessions.push_back({rows.text(0), rows.size(1), files.files, files.bytes,
                                 amount(rows.number(4), "state").bytes, rows.number(2),
                                 rows.number(3)});
    }
    return page;
}

std::vector<SessionName> expired(Database& database, std::size_t count) {
    std::vector<SessionName> sessions;
    Rows rows =
        database.query("SELECT tenant, workspace, name FROM sessions WHERE expires_at < ? AND " +
                           can_be_changed + "LIMIT ?",
                       now(), count);
    while (rows.next()) sessions.push_back({{rows.text(0), rows.text(1)}, rows.text(2)});
    return sessions;
}

void begin_step(Database& database, const SessionChange& change) {
    const auto& [owner, name] = change.session;
    if (steps_of(database, change.session) == 0) {
        AuditEntry{"session_started", owner}
            .job(change.job)
            .with("session", change.session.id())
            .append_to(database);
    }
    const std::int64_t serial = database.number(
        "INSERT INTO sessions VALUES (NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO UPDATE "
        "SET steps = ?4, job = ?5, used_at = ?6, expires_at = ?7 RETURNING serial",
        owner.tenant, owner.workspace, name, change.number, change.job, now(), change.expires_at);
    write_parts(database, serial, change);
}

void save_step(Database& database, const SessionChange& change) {
    const auto& [owner, name] = change.session;
    const std::int64_t serial =
        database.number("UPDATE sessions SET used_at = ?, expires_at = ? " + with_name +
                            "AND job = ? RETURNING serial",
                        now(), change.expires_at, owner.tenant, owner.workspace, name, change.job);
    if (serial == 0) return;
    write_parts(database, serial, change);
    std::uint64_t stored = 0;
    for (const auto& [path, part] : change.added) stored += part.size;
    AuditEntry{"session_saved", owner}
        .job(change.job)
        .with("session", change.session.id())
        .with("step", change.number)
        .with("size", stored)
        .append_to(database);
}

void remove(Database& database, const SessionName& session, AuditEntry entry) {
    const std::uint64_t steps = steps_of(database, session);
    if (steps == 0) return;
    database.run("DELETE FROM sessions " + with_name, session.owner.tenant, session.owner.workspace,
                 session.name);
    entry.with("session", session.id()).with("steps", steps).append_to(database);
}

}  // namespace session_table
}  // namespace cordon::collect
