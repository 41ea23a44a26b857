#include "collectd/files/sets.hpp"

#include <set>

#include <algorithm>

#include "collectd/store/calendar.hpp"
#include "collectd/store/record_bounds.hpp"
#include "common/file_set.hpp"
#include "common/sha256.hpp"

namespace cordon::collect {
namespace {

constexpr std::uint32_t max_members_on_page = 1000;
constexpr int sets_removed_at_once = 256;
// A tenant's sets may take this part of limits.job_records, besides the records.
constexpr std::uint64_t part_for_sets = 16;

// The oldest of the workspace that holds the most, but never the one that was just made.
void displace_sets(Database& database, const Owner& maker, std::int64_t made, std::uint64_t room) {
    for (int count = 0;
         count < sets_removed_at_once && bytes_used(database, "tenant_sets", maker.tenant) > room;
         ++count) {
        const std::int64_t oldest = database.number(
            "SELECT min(serial) FROM sets WHERE tenant = ?1 AND serial != ?2 AND workspace = ("
            "SELECT workspace FROM usage WHERE scope = 'workspace_sets' AND tenant = ?1 AND "
            "(files > 1 OR workspace != ?3) ORDER BY bytes DESC LIMIT 1)",
            maker.tenant, made, maker.workspace);
        if (oldest == 0) return;
        database.run("DELETE FROM sets WHERE serial = ?", oldest);
    }
}

}  // namespace

void match_files(Store& store, const MatchFiles& request, const Then<Matches>& done) {
    const auto search = [owner = request.owner, pattern = NamePattern{request.glob},
                         path = store.database.path()] {
        Database database{path, Database::Access::read};
        Rows rows = database.query(
            "SELECT id, name, origin FROM files WHERE tenant = ? AND workspace = ? AND "
            "+expires_at >= ? ORDER BY position DESC",
            owner.tenant, owner.workspace, now());
        Matches matches;
        std::set<std::string> names;  // a job can have only one file of each, and gets the newest
        while (rows.next()) {
            if (!pattern.matches(rows.text(1)) || !names.insert(rows.text(1)).second) continue;
            matches.files.push_back({rows.id<FileId>(0), rows.text(1), origin_named(rows.text(2))});
            require_room_in_set(matches.files.size());
        }
        return matches;
    };
    store.background.run(party_of(request.owner), search, done);
}

void make_set(Store& store, const MakeSet& request, const Then<MadeSet>& done) {
    require_room_in_set(request.files.size());
    const Owner& owner = request.owner;
    const TenantPolicyPtr policy = store.policy.require(owner.tenant);
    store.commits.require_reserve();
    std::string members;
    for (const FileId& file : request.files) members += file.str();
    const std::string hash = sha256_of(members + '/' + owner.tenant + '/' + owner.workspace);
    const SetId id = SetId::parse(hash.substr(0, id_length)).value_or(SetId{});

    const auto write = [owner, id, policy, members = std::move(members)](Database& database) {
        database.run("DELETE FROM sets WHERE tenant = ? AND workspace = ? AND id = ?", owner.tenant,
                     owner.workspace, id);
        const std::int64_t serial = database.number(
            "INSERT INTO sets (tenant, workspace, id, expires_at, charge, members) "
            "VALUES (?, ?, ?, ?, ?, ?) RETURNING serial",
            owner.tenant, owner.workspace, id, now() + whole_seconds(policy->retention.files),
            row_overhead + owner.workspace.size() + members.size(), members);
        displace_sets(database, owner, serial, policy->limits.job_records / part_for_sets);
        return MadeSet{id};
    };
    store.commits.commit(owner, write, done);
}

std::optional<std::vector<FileId>> members_of_set(Database& database, const Owner& owner,
                                                  const std::string& id) {
    Rows rows = database.query(
        "SELECT members FROM sets WHERE expires_at >= ? AND tenant = ? AND workspace = ? AND id = "
        "?",
        now(), owner.tenant, owner.workspace, id);
    if (!rows.next()) return std::nullopt;
    const std::string text = rows.text(0);
    std::vector<FileId> members;
    for (std::size_t at = 0; at < text.size(); at += id_length) {
        members.push_back(FileId::parse(text.substr(at, id_length)).value_or(FileId{}));
    }
    return members;
}

SetPage read_set(Store& store, const ReadSet& request) {
    const auto members = members_of_set(store.database, request.owner, request.id.str());
    if (!members) {
        throw Refusal{"not_found",
                      "There is no such set. It may have expired: call list_files with `match` "
                      "and no cursor."};
    }
    SetPage page{.size = static_cast<std::uint32_t>(members->size())};
    const std::size_t count = std::clamp(request.count, 1U, max_members_on_page);
    for (std::size_t at = request.offset; at < page.size && page.members.size() < count; ++at) {
        page.members.push_back({members->at(at), store.files.find(request.owner, members->at(at))});
    }
    return page;
}

}  // namespace cordon::collect
