#include "collectd/files/quarantine.hpp"

#include <fcntl.h>

#include <algorithm>

#include "collectd/audit/audit.hpp"
#include "collectd/store/expiry.hpp"
#include "common/io.hpp"

namespace cordon::collect {
namespace {

constexpr std::size_t quarantine_page_size = 256;
constexpr int removal_step = 64;

const std::string select_quarantined =
    "SELECT id, tenant, workspace, job, name, reason, detail, size, sha256, created_at, "
    "expires_at, serial FROM quarantine ";

QuarantinedFile quarantined_at(const Rows& row) {
    return {.id = row.id<QuarantineId>(0),
            .tenant = row.text(1),
            .workspace = row.text(2),
            .job = row.id<JobId>(3),
            .rejection = {row.text(4), row.text(5), row.text(6)},
            .size = row.size(7),
            .sha256 = row.text(8),
            .created_at = row.number(9),
            .expires_at = row.number(10)};
}

std::vector<QuarantinedFile> all_quarantined(Rows rows) {
    std::vector<QuarantinedFile> files;
    while (rows.next()) files.push_back(quarantined_at(rows));
    rows.stop();
    return files;
}

// The first one's, since a change is one workspace's. Each caller is asked again.
std::vector<QuarantinedFile> of_one_workspace(std::vector<QuarantinedFile> files) {
    if (files.empty()) return files;
    std::erase_if(files, [first = files.front()](const QuarantinedFile& file) {
        return file.tenant != first.tenant || file.workspace != first.workspace;
    });
    return files;
}

// Quarantined files share no blob, so each takes at least a block.
std::uint64_t charge_of(const QuarantinedFile& file) {
    return std::max(file.size, 4 * kib);
}

void audit(Database& database, AuditEntry entry, const QuarantinedFile& file) {
    entry.job(file.job)
        .with("quarantined", file.id.str())
        .with("sha256", file.sha256)
        .with("size", file.size)
        .append_to(database);
}

Owner root_acting_on(const QuarantinedFile& file) {
    return {.tenant = file.tenant, .workspace = file.workspace, .uid = 0};
}

}  // namespace

std::string blob_path(const QuarantineId& id) {
    return std::string{quarantine_folder} + '/' + id.str();
}

void Quarantine::add(Database& database, const QuarantinedFile& file) {
    database.run(
        "INSERT INTO quarantine (id, tenant, workspace, job, name, reason, detail, size, charge, "
        "sha256, created_at, expires_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        file.id, file.tenant, file.workspace, file.job, file.rejection.name, file.rejection.reason,
        file.rejection.detail, file.size, charge_of(file), file.sha256, file.created_at,
        file.expires_at);
}

QuarantinePage Quarantine::list(const ListQuarantine& request) {
    const QuarantineFilter& filter = request.filter;
    Rows rows = database_.query(select_quarantined +
                                    "WHERE serial > ?1 AND ?2 IN ('', id) AND ?3 IN ('', tenant) "
                                    "AND ?4 IN ('', job) ORDER BY serial",
                                request.after, filter.id, filter.tenant, filter.job);
    QuarantinePage page;
    while (page.next == 0 && rows.next()) {
        page.files.push_back(quarantined_at(rows));
        if (page.files.size() == quarantine_page_size) page.next = rows.number(11);
    }
    return page;
}

QuarantinedFile Quarantine::get(const QuarantineId& id) {
    Rows rows = database_.query(select_quarantined + "WHERE id = ?", id);
    if (!rows.next()) throw Refusal{"not_found", "No file with this id is in quarantine."};
    return quarantined_at(rows);
}

void Quarantine::open(const QuarantineId& id, const Then<ExportedFile>& done) {
    const QuarantinedFile file = get(id);
    const auto content = std::make_shared<Fd>(open_at(blobs_.state(), blob_path(id), O_RDONLY));
    commits_.commit(
        [file](Database& database) {
            audit(database, {"quarantine_exported", root_acting_on(file)}, file);
        },
        step(done, [file, content, done] {
            done(ExportedFile{file, std::move(*content)});
        }));
}

void Quarantine::purge(const QuarantineFilter& filter, const Then<Purged>& done) {
    const std::vector<QuarantinedFile> files = of_one_workspace(list({filter}).files);
    Purged purged{.files = files.size()};
    for (const QuarantinedFile& file : files) purged.bytes += file.size;
    remove(files, "quarantine_purged", Actor::root,
           step(done, [purged, done](bool) { done(purged); }));
}

void Quarantine::remove_some_of(const Owner& owner, const Then<bool>& done) {
    const auto files = all_quarantined(
        database_.query(select_quarantined + "WHERE tenant = ? AND workspace = ? LIMIT ?",
                        owner.tenant, owner.workspace, removal_step));
    remove(files, "quarantine_purged", Actor::root, done);
}

void Quarantine::expire(const Then<bool>& done) {
    const auto files = all_quarantined(database_.query(
        select_quarantined + "WHERE expires_at < ? AND " + can_be_changed + "LIMIT ?", now(),
        removal_step));
    remove(of_one_workspace(files), "quarantine_expired", Actor::cordon, done);
}

void Quarantine::shrink_to(std::uint64_t quota, const Then<bool>& done) {
    std::int64_t excess =
        database_.number("SELECT sum(bytes) FROM usage WHERE scope = 'quarantine'") -
        static_cast<std::int64_t>(quota);
    Rows rows = database_.query(select_quarantined +
                                    "WHERE tenant = (SELECT tenant FROM usage WHERE scope = "
                                    "'quarantine' ORDER BY bytes DESC) AND " +
                                    can_be_changed + "ORDER BY serial LIMIT ?",
                                removal_step);
    std::vector<QuarantinedFile> files;
    while (excess > 0 && rows.next()) {
        excess -= static_cast<std::int64_t>(charge_of(files.emplace_back(quarantined_at(rows))));
    }
    rows.stop();
    remove(of_one_workspace(files), "quarantine_displaced", Actor::cordon, done);
}

void Quarantine::remove(const std::vector<QuarantinedFile>& files, const char* event, Actor actor,
                        const Then<bool>& done) {
    if (files.empty()) return done(false);
    const auto erase_rows = [files, event, actor](Database& database) {
        for (const QuarantinedFile& file : files) {
            if (database.number("DELETE FROM quarantine WHERE id = ? RETURNING 1", file.id) == 0)
                continue;
            audit(database,
                  actor == Actor::root ? AuditEntry{event, root_acting_on(file)}
                                       : AuditEntry{event, file.tenant, file.workspace},
                  file);
        }
    };
    const auto collect_blobs = [this, files, done] {
        for (const QuarantinedFile& file : files) blobs_.collect(blob_path(file.id));
        done(true);
    };
    commits_.commit(root_acting_on(files.front()), erase_rows, step(done, collect_blobs));
}

}  // namespace cordon::collect
