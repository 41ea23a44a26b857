#include "collectd/files/files.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>

#include "collectd/audit/audit.hpp"
#include "collectd/store/expiry.hpp"

namespace cordon::collect {
namespace {

constexpr std::uint32_t max_page_size = 1000;
constexpr int files_erased_at_once = 64;
constexpr std::array<std::string_view, 3> origin_names{"upload", "shared", "artifact"};

const std::string select_files =
    "SELECT id, name, media_type, size, sha256, origin, created_at, expires_at, active_content, "
    "maybe_incomplete, table_preview, position, tenant, workspace, job FROM files ";
const std::string with_id = "WHERE tenant = ? AND workspace = ? AND id = ? ";

FileInfo file_at(const Rows& row) {
    return {.id = row.id<FileId>(0),
            .name = row.text(1),
            .media_type = row.text(2),
            .size = row.size(3),
            .sha256 = row.text(4),
            .origin = origin_named(row.text(5)),
            .created_at = row.number(6),
            .expires_at = row.number(7),
            .active_content = row.number(8) != 0,
            .maybe_incomplete = row.number(9) != 0,
            .table_preview = row.text(10),
            .job = JobId::parse(row.text(14))};
}

std::int64_t position_of(const std::string& cursor) {
    std::int64_t position = std::numeric_limits<std::int64_t>::max();
    const char* const end = cursor.data() + cursor.size();
    const auto parsed = std::from_chars(cursor.data(), end, position);
    if (!cursor.empty() && (parsed.ec != std::errc{} || parsed.ptr != end || position < 1)) {
        throw Refusal{"invalid_argument",
                      "The cursor is not one that a listing gave. Leave it out to start again."};
    }
    return position;
}

// It ends in two bits of zero, so that it also fits the 21 characters of LibreChat's ids.
FileId fresh_file_id() {
    for (;;) {
        FileId id = FileId::random();
        if (std::string_view{"048c"}.find(id.str().back()) != std::string_view::npos) return id;
    }
}

}  // namespace

LocatedFile::LocatedFile(const Owner& owner, FileInfo file)
    : FileInfo{std::move(file)}, blob{blob_path(owner, sha256)} {}

Origin origin_named(std::string_view name) {
    return static_cast<Origin>(std::ranges::find(origin_names, name) - origin_names.begin());
}

NewFile describe_file(std::string name, Origin origin, const Draft& draft, Verdict verdict,
                      const TenantPolicy& policy) {
    const std::int64_t created_at = now();
    return {{.id = fresh_file_id(),
             .name = std::move(name),
             .media_type = std::move(verdict.media_type),
             .size = draft.size(),
             .sha256 = draft.sha256(),
             .origin = origin,
             .created_at = created_at,
             .expires_at = created_at + whole_seconds(policy.retention.files),
             .active_content = verdict.active_content,
             .table_preview = std::move(verdict.table_preview)},
            std::move(verdict.picture)};
}

std::string blob_name(const Owner& owner, const std::string& sha256) {
    return sha256_of(owner.tenant + '/' + owner.workspace).substr(0, id_length) + '-' + sha256;
}

std::string blob_path(const Owner& owner, const std::string& sha256) {
    return std::string{files_folder} + '/' + blob_name(owner, sha256);
}

Reservation Files::make_room_for_picture(const Owner& owner, const Limits& limits,
                                         NewFile& file) try {
    return file.picture ? quota_.reserve(owner, limits, file.picture->bytes.size()) : nullptr;
} catch (const QuotaExceeded&) {
    file.picture.reset();
    return nullptr;
}

void Files::add(Database& database, const Owner& owner, const NewFile& file,
                const std::optional<JobId>& maker) {
    const FileInfo& info = file.info;
    const std::string_view origin = origin_names.at(static_cast<std::size_t>(info.origin));
    // A small file can have a preview of many times its size.
    const std::uint64_t charge =
        charge_for(info.size) + (file.picture ? file.picture->bytes.size() : 0);
    const std::int64_t last_position =
        database.number("SELECT max(position) FROM files WHERE tenant = ? AND workspace = ?",
                        owner.tenant, owner.workspace);
    database.run(
        "INSERT INTO files (tenant, workspace, id, position, name, media_type, size, charge, "
        "sha256, blob, origin, created_at, expires_at, active_content, maybe_incomplete, "
        "table_preview, job) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        owner.tenant, owner.workspace, info.id, last_position + 1, info.name, info.media_type,
        info.size, charge, info.sha256, blob_name(owner, info.sha256), origin, info.created_at,
        info.expires_at, info.active_content, info.maybe_incomplete, info.table_preview, maker);
    if (file.picture) {
        database.run("INSERT INTO pictures VALUES (last_insert_rowid(), ?, ?)",
                     file.picture->media_type, Bytes{file.picture->bytes});
    }
    AuditEntry entry{"file_stored", owner};
    if (maker) entry.job(*maker);
    entry.with(info)
        .with("origin", origin)
        .with("type", info.media_type)
        .with("verdict", info.active_content ? "active_content" : "passed")
        .append_to(database);
}

std::optional<FileInfo> Files::stored(Database& database, const Owner& owner, const FileId& id) {
    Rows rows = database.query(select_files + with_id, owner.tenant, owner.workspace, id);
    if (!rows.next()) return std::nullopt;
    return file_at(rows);
}

std::optional<FileInfo> Files::find(const Owner& owner, const FileId& id) {
    std::optional<FileInfo> file = stored(database_, owner, id);
    if (file && file->expires_at < now()) file.reset();
    return file;
}

FileInfo Files::get(const Owner& owner, const FileId& id) {
    if (auto file = find(owner, id)) return std::move(*file);
    throw Refusal{"not_found",
                  "There is no file with this id. It may have expired or been deleted. A name is "
                  "not an id: list_files and `cordon ls` give the ids."};
}

std::optional<Picture> Files::picture(const Owner& owner, const FileId& id) {
    Rows rows = database_.query(
        "SELECT pictures.media_type, bytes FROM pictures JOIN files ON file = serial " + with_id,
        owner.tenant, owner.workspace, id);
    if (!rows.next()) return std::nullopt;
    return Picture{rows.text(0), rows.text(1)};
}

FilePage Files::list(const ListFiles& request) {
    const std::uint32_t count = std::clamp(request.count, 1U, max_page_size);
    Rows rows = database_.query(
        select_files +
            "WHERE tenant = ? AND workspace = ? AND position < ? AND +expires_at >= ? "
            "ORDER BY position DESC",
        request.owner.tenant, request.owner.workspace, position_of(request.cursor), now());
    FilePage page;
    while (page.next_cursor.empty() && rows.next()) {
        if (page.files.size() < count) {
            page.files.push_back(file_at(rows));
        } else {
            page.next_cursor = std::to_string(rows.number(11) + 1);
        }
    }
    return page;
}

void Files::remove(const Owner& owner, const FileId& id, const Then<>& done) {
    erase(owner, {get(owner, id)}, Cause::deletion, step(done, [done](bool) { done(Done{}); }));
}

void Files::remove_some_of(const Owner& owner, const Then<bool>& done) {
    std::vector<FileInfo> files;
    for (Rows rows = database_.query(select_files + "WHERE tenant = ? AND workspace = ? LIMIT ?",
                                     owner.tenant, owner.workspace, files_erased_at_once);
         rows.next();) {
        files.push_back(file_at(rows));
    }
    files.empty() ? done(false) : erase(owner, std::move(files), Cause::deletion, done);
}

void Files::expire(const Then<bool>& done) {
    expire(database_.query(select_files + "WHERE expires_at < ? AND " + can_be_changed + "LIMIT ?",
                           now(), files_erased_at_once),
           done);
}

void Files::expire(const Owner& owner, const FileId& id, const Then<bool>& done) {
    expire(database_.query(select_files + with_id + "AND expires_at < ?", owner.tenant,
                           owner.workspace, id, now()),
           done);
}

void Files::expire(Rows rows, const Then<bool>& done) {
    std::vector<FileInfo> expired;
    Owner owner;  // the first one's: a change is one workspace's
    while (rows.next()) {
        if (expired.empty()) owner = {rows.text(12), rows.text(13)};
        if (owner.tenant == rows.text(12) && owner.workspace == rows.text(13))
            expired.push_back(file_at(rows));
    }
    rows.stop();
    expired.empty() ? done(false) : erase(owner, std::move(expired), Cause::expiry, done);
}

// A blob goes with its last pin: one of these, unless a job has it as an input.
void Files::erase(const Owner& owner, std::vector<FileInfo> files, Cause cause,
                  const Then<bool>& done) {
    std::vector<Blobs::Pin> pins;
    for (const FileInfo& file : files) {
        const Blobs::Pin& pin = pins.emplace_back(blobs_.pin(blob_path(owner, file.sha256)));
        if (cause == Cause::expiry) pin->expired_at = file.expires_at;
    }
    const auto erase_rows = [owner, files, cause](Database& database) {
        for (const FileInfo& file : files) {
            // An earlier commit may have removed it, and another stored its id anew.
            if (database.number("DELETE FROM files " + with_id + "AND expires_at = ? RETURNING 1",
                                owner.tenant, owner.workspace, file.id, file.expires_at) == 0) {
                continue;
            }
            AuditEntry entry = cause == Cause::deletion
                                   ? AuditEntry{"file_deleted", owner}
                                   : AuditEntry{"file_expired", owner.tenant, owner.workspace};
            entry.with(file).append_to(database);
        }
    };
    const auto unpin = [this, owner, files = std::move(files),
                        held = std::make_shared<decltype(pins)>(std::move(pins)), done] {
        for (std::size_t index = 0; index < files.size(); ++index) {
            const Blobs::Pin pin = std::move(held->at(index));
            if (!blobs_.is_used(pin->path)) pin->charge = quota_.hold(owner, files[index].size);
        }
        done(true);
    };
    commits_.commit(owner, erase_rows, step(done, unpin));
}

}  // namespace cordon::collect
