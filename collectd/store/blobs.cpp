#include "collectd/store/blobs.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <array>
#include <cstdio>

#include "collectd/failure.hpp"
#include "collectd/store/draft.hpp"
#include "common/error.hpp"
#include "common/log.hpp"
#include "common/paths.hpp"

namespace cordon::collect {
namespace {

constexpr int sweep_step = 128;
constexpr std::array blob_folders{files_folder, quarantine_folder};

const std::string select_blobs = "SELECT path, size, sha256, modified, problem FROM blobs ";

std::vector<Blob> blobs_in(Rows rows) {
    std::vector<Blob> blobs;
    while (rows.next()) {
        Blob& blob = blobs.emplace_back(Blob{rows.text(0), rows.size(1), rows.text(2)});
        if (!rows.is_null(3)) blob.last.sound = Stamp{blob.size, rows.number(3)};
        blob.last.problem = rows.text(4);
    }
    return blobs;
}

std::string aside(std::string_view path) {
    return fmt::format("{}/{}", set_aside_folder, path);
}

bool move_unless_taken(const Fd& state, const std::string& from, const std::string& to) {
    if (::renameat2(state.get(), from.c_str(), state.get(), to.c_str(), RENAME_NOREPLACE) == 0) {
        return true;
    }
    // NFS and older ZFS lack the flag.
    if (errno != EEXIST && errno != EINVAL) throw_errno("move", from);
    if (has_entry(state, to)) return false;
    check(::renameat(state.get(), from.c_str(), state.get(), to.c_str()), "move", from);
    return true;
}

}  // namespace

Blobs::Blobs(Database& database, Committer& commits, Threads& background, const Fd& state,
             const Fd& incoming)
    : database_{database}, commits_{commits}, background_{background}, state_{state} {
    for (const std::string_view folder : blob_folders) {
        unswept_.try_emplace(folder, ensure_directory(state, std::string{folder}, private_mode));
        take_back(folder);
    }
    drop_unfinished_writes(incoming);
    check(::fsync(state.get()), "write the state directory");
}

void Blobs::drop_unfinished_writes(const Fd& incoming) {
    Entries entries{incoming};
    while (const auto name = entries.next()) {
        const std::optional<std::string> path = Draft::destination_of(*name);
        if (path && !find(*path) && is_same_file(incoming, *name, state_, *path)) {
            check(::unlinkat(state_.get(), path->c_str(), 0), "remove", *path);
        }
    }
    remove_contents(incoming);
}

void Blobs::take_back(std::string_view folder) {
    if (!has_entry(state_, aside(folder))) return;
    Entries entries{open_unnamed(state_, aside(folder), O_DIRECTORY)};
    while (const auto name = entries.next()) {
        const std::string path = fmt::format("{}/{}", folder, *name);
        if (is_used(path)) move_unless_taken(state_, aside(path), path);
    }
}

void Blobs::set_aside(const std::string& path) {
    // A cache holds nothing that could be lost.
    if (database_.number("SELECT 1 FROM membership WHERE bucket != '' AND NOT is_moving") != 0)
        return background_.unlink(state_, path);
    const Fd top = ensure_directory(state_, std::string{set_aside_folder}, private_mode);
    ensure_directory(top, path.substr(0, path.find('/')), private_mode);
    if (!move_unless_taken(state_, path, aside(path))) {
        move_unless_taken(state_, path, aside(path) + '.' + random_id_text());
    }
    ++newly_set_aside_;
}

std::optional<Blob> Blobs::find(const std::string& path) {
    std::vector<Blob> found = blobs_in(database_.query(select_blobs + "WHERE path = ?", path));
    if (found.empty()) return std::nullopt;
    return std::move(found.front());
}

std::vector<Blob> Blobs::after(const std::string& path, std::size_t count) {
    return blobs_in(database_.query(
        select_blobs + "WHERE path > ? AND +users > 0 ORDER BY path LIMIT ?", path, count));
}

bool Blobs::is_used(const std::string& path) const {
    return database_.number("SELECT users FROM blobs WHERE path = ?", path) > 0;
}

Blobs::Pin Blobs::pin(const std::string& path) {
    if (const auto known = pins_.find(path); known != pins_.end()) return known->second.lock();
    const std::optional<Blob> blob = find(path);
    Pin made{new Pinned{.path = path, .sound = blob ? blob->last.sound : std::nullopt},
             [this](Pinned* released) { release(*std::unique_ptr<Pinned>{released}); }};
    pins_[path] = made;
    return made;
}

std::shared_ptr<void> Blobs::pin_all() {
    ++all_pinned_;
    return {nullptr, [this](void*) { --all_pinned_; }};
}

void Blobs::release(const Pinned& pinned) {
    pins_.erase(pinned.path);
    try_to("remove a blob", [&] {
        if (is_used(pinned.path) || (all_pinned_ > 0 && find(pinned.path))) return;
        // Written after that, it is the content of a file that this database never knew.
        const auto stamp = pinned.expired_at ? stamp_of(state_, pinned.path) : std::nullopt;
        if (stamp && stamp != pinned.sound &&
            stamp->modified / 1'000'000'000 > *pinned.expired_at) {
            return set_aside(pinned.path);
        }
        if (pinned.newly_written || find(pinned.path)) background_.unlink(state_, pinned.path);
    });
}

void Blobs::note(Database& database, const std::string& path, const Examination& found) {
    const auto modified = found.sound ? std::optional{found.sound->modified} : std::nullopt;
    database.run("UPDATE blobs SET modified = ?, problem = ? WHERE path = ?", modified,
                 found.problem, path);
}

void Blobs::collect(const std::string& path) {
    pin(path);
}

void Blobs::forget_unused(const Then<bool>& done) {
    std::vector<Blob> unused = blobs_in(
        database_.query(select_blobs + "WHERE users = 0 LIMIT ?", pins_.size() + sweep_step));
    std::erase_if(unused, [this](const Blob& blob) { return pins_.contains(blob.path); });
    if (unused.empty() || all_pinned_ > 0) return done(false);
    for (const Blob& blob : unused) {
        if (!has_entry(state_, blob.path)) continue;
        // One that was written since may be a file's that this database never knew.
        const bool is_the_same = stamp_of(state_, blob.path) == blob.last.sound;
        is_the_same ? background_.unlink(state_, blob.path) : set_aside(blob.path);
    }
    const auto forget = [unused, &state = state_](Database& database) {
        // Or a power cut could bring back blobs whose rows are gone.
        for (const std::string_view folder : blob_folders) {
            check(::fsync(open_unnamed(state, std::string{folder}, O_DIRECTORY).get()), "write",
                  folder);
        }
        for (const Blob& blob : unused) {
            database.run("DELETE FROM blobs WHERE path = ? AND users = 0", blob.path);
        }
        return true;
    };
    commits_.commit(forget, done);
}

bool Blobs::sweep() {
    for (int seen = 0; !unswept_.empty() && seen < sweep_step; ++seen) {
        auto& [folder, entries] = *unswept_.begin();
        if (const auto name = entries.next()) {
            const std::string path = fmt::format("{}/{}", folder, *name);
            if (!pins_.contains(path) && !find(path) && has_entry(state_, path)) set_aside(path);
        } else {
            unswept_.erase(unswept_.begin());
        }
    }
    if (unswept_.empty() && newly_set_aside_ > 0) {
        log::alarm(fmt::format(
            "store.db does not account for {} stored files, so they were moved to {}/{}. If a "
            "newer store.db exists, restore it and they come back; otherwise delete them",
            std::exchange(newly_set_aside_, 0), paths::state, set_aside_folder));
    }
    return !unswept_.empty();
}

std::uint64_t count_set_aside(const Fd& state) {
    std::uint64_t count = 0;
    for (const std::string_view folder : blob_folders) count += count_entries(state, aside(folder));
    return count;
}

}  // namespace cordon::collect
