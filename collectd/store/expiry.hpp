#pragma once

#include "collectd/store/calendar.hpp"
#include "collectd/store/database.hpp"
#include "common/protocol/store.hpp"

namespace cordon::collect {

// A condition on a row: a workspace whose log is damaged must not hold up the others' retention.
inline const std::string can_be_changed =
    "(tenant, workspace) NOT IN (SELECT tenant, workspace FROM replicas WHERE is_broken) ";

// A change is one workspace's, so retention takes one at a time.
inline std::optional<Owner> owner_of_expired(Database& database, const std::string& table) {
    Rows row = database.query(
        "SELECT tenant, workspace FROM " + table + " WHERE expires_at < ? AND " + can_be_changed,
        now());
    if (!row.next()) return std::nullopt;
    return Owner{row.text(0), row.text(1)};
}

// Within a transaction. Removes some of the owner's rows that have expired.
inline void delete_expired(Database& database, const std::string& table, const Owner& owner) {
    constexpr int looked_at = 256;
    database.run("DELETE FROM " + table + " WHERE serial IN (SELECT serial FROM " + table +
                     " WHERE expires_at < ? AND " + can_be_changed +
                     "LIMIT ?) AND +tenant = ? AND +workspace = ?",
                 now(), looked_at, owner.tenant, owner.workspace);
}

}  // namespace cordon::collect
