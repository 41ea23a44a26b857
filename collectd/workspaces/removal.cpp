#include "collectd/workspaces/removal.hpp"

#include "collectd/audit/audit.hpp"

namespace cordon::collect {
namespace {

constexpr int records_removed_at_once = 1000;

// False if there was none.
bool remove_records(Database& database, const Owner& owner, const std::string& table) {
    return database.number("DELETE FROM " + table + " WHERE serial IN (SELECT serial FROM " +
                               table +
                               " WHERE tenant = ? AND workspace = ? AND +expires_at IS NOT NULL "
                               "LIMIT ?) RETURNING 1",
                           owner.tenant, owner.workspace, records_removed_at_once) != 0;
}

std::optional<std::string> any_session_of(Database& database, const Owner& owner) {
    Rows rows = database.query("SELECT name FROM sessions WHERE tenant = ? AND workspace = ?",
                               owner.tenant, owner.workspace);
    if (!rows.next()) return std::nullopt;
    return rows.text(0);
}

RemovalProgress remove_last_records(Database& database, const Owner& owner) {
    using enum RemovalProgress::State;
    if (remove_records(database, owner, "sets") || remove_records(database, owner, "jobs")) {
        return {removed_some};
    }
    // One that has come meanwhile, or one that was interrupted and has yet to be closed.
    if (database.number("SELECT 1 FROM jobs WHERE tenant = ? AND workspace = ?", owner.tenant,
                        owner.workspace) != 0) {
        return {awaits_jobs};
    }
    AuditEntry{"workspace_removed", owner}.append_to(database);
    return {is_empty};
}

}  // namespace

void remove_some_of(Store& store, SessionSteps& sessions, const Owner& owner,
                    const Then<RemovalProgress>& done) {
    const RemovalProgress some{RemovalProgress::State::removed_some};
    if (const auto name = any_session_of(store.database, owner)) {
        return sessions.end({owner, *name}, step(done, [done, some](const auto&) { done(some); }));
    }
    const auto records = [&store, owner, done, some](bool removed_some) {
        if (removed_some) return done(some);
        store.commits.commit(
            owner, [owner](Database& database) { return remove_last_records(database, owner); },
            [&store, done](const Result<RemovalProgress>& progress) {
                store.commits.shred_deleted();
                done(progress);
            });
    };
    const auto quarantine = [&store, owner, done, some, records](bool removed_some) {
        removed_some ? done(some) : store.quarantine.remove_some_of(owner, step(done, records));
    };
    store.files.remove_some_of(owner, step(done, quarantine));
}

}  // namespace cordon::collect
