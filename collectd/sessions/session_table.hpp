// The rows of sessions. Whatever writes must be within a transaction.
#pragma once

#include "collectd/audit/audit.hpp"
#include "collectd/sessions/parts.hpp"
#include "common/protocol/sessions.hpp"

namespace cordon::collect {

struct SessionName {
    Owner owner;
    std::string name;

    // Stands for it in the audit log, which holds no names.
    [[nodiscard]] std::string id() const;
};

// What one step changes.
struct SessionChange {
    SessionName session;
    JobId job;
    std::uint64_t number = 0;
    std::int64_t expires_at = 0;
    std::vector<std::string> removed;
    Parts added;

    void set_parts(const Parts& before, const Parts& after);
};

namespace session_table {

// 0 and nothing, if there is no such session.
std::uint64_t steps_of(Database& database, const SessionName& session);
std::string last_job_of(Database& database, const SessionName& session);
bool has_expired(Database& database, const SessionName& session);
Parts parts_of(Database& database, const SessionName& session);
SessionPage list(Database& database, const ListSessions& request);
// Some of those that are past their retention.
std::vector<SessionName> expired(Database& database, std::size_t count);

// Makes the session if there is none.
void begin_step(Database& database, const SessionChange& change);
// Does nothing if the session has been ended since the step began.
void save_step(Database& database, const SessionChange& change);
// `entry` is appended if there was such a session.
void remove(Database& database, const SessionName& session, AuditEntry entry);

}  // namespace session_table
}  // namespace cordon::collect
