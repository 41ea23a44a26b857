#include "cli/bridge/shared_folders.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <linux/openat2.h>
#include <sodium.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>
#include <deque>
#include <numeric>
#include <optional>
#include <tuple>

#include "common/error.hpp"
#include "common/file_name.hpp"
#include "common/io.hpp"

namespace cordon::cli {
namespace {

Version hash_of(const std::string& text) {
    Version hash{};
    crypto_generichash(hash.data(), hash.size(),
                       reinterpret_cast<const unsigned char*>(text.data()), text.size(), nullptr,
                       0);
    return hash;
}

// Without the device number, which may differ after a reboot.
Version version_of(const std::string& path, const struct stat& status) {
    return hash_of(fmt::format("{} {} {}.{} {}.{} {}", status.st_ino, status.st_size,
                               status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_ctim.tv_sec,
                               status.st_ctim.tv_nsec, path));
}

Version masked(Version version, const Version& mask) {
    std::ranges::transform(version, mask, version.begin(), std::bit_xor<unsigned char>{});
    return version;
}

struct stat status_of(const Fd& file) {
    struct stat status {};
    check(::fstat(file.get(), &status), "look at a file");
    return status;
}

bool same_inode(const struct stat& one, const struct stat& other) {
    return one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

// O_NONBLOCK, in case a FIFO has taken the file's place. Returns no descriptor on failure.
Fd open_beneath(const Fd& folder, const std::string& path, unsigned flags) {
    open_how how{.flags = flags | O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
                 .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
    return Fd{
        static_cast<int>(::syscall(SYS_openat2, folder.get(), path.c_str(), &how, sizeof how))};
}

// Calls visit(path, status) for each entry that is not hidden, until that returns false.
// A subfolder that has gone or is not ours to read has none.
template <class Visitor>
void for_each_entry(const Fd& folder, const std::string& prefix, Visitor visit) {
    Fd opened = open_beneath(folder, prefix + ".", O_DIRECTORY);
    if (!opened && prefix.empty()) throw_errno("read a shared folder");
    const std::unique_ptr<DIR, int (*)(DIR*)> directory{::fdopendir(opened.get()), ::closedir};
    if (!directory) return;
    const int number = opened.release();
    while (const dirent* entry = ::readdir(directory.get())) {
        struct stat status {};
        if (entry->d_name[0] == '.') continue;
        if (::fstatat(number, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0) continue;
        if (!visit(prefix + entry->d_name, status)) return;
    }
}

// None if it would be too long.
std::optional<std::string> name_for(const std::string& path) try {
    std::string text = printable(path);
    std::ranges::replace(text, '\\', '_');
    return checked_name(text);
} catch (const Refusal&) {
    return std::nullopt;
}

// The shallowest first, so that a deep tree does not bury what lies at the top.
bool listed_before(const SharedFile& one, const SharedFile& other) {
    const auto depth = std::ranges::count(one.path, '/');
    const auto other_depth = std::ranges::count(other.path, '/');
    return std::tie(depth, one.path, one.folder) < std::tie(other_depth, other.path, other.folder);
}

void sort_and_index(Listing& listing) {
    std::ranges::sort(listing.files, listed_before);
    // One file that is linked under the same name in two folders.
    const auto same = [](const auto& one, const auto& next) { return one.version == next.version; };
    auto& files = listing.files;
    files.erase(std::unique(files.begin(), files.end(), same), files.end());
    listing.by_version.resize(listing.files.size());
    std::iota(listing.by_version.begin(), listing.by_version.end(), 0);
    std::ranges::sort(listing.by_version, {},
                      [&](std::size_t at) { return listing.files[at].version; });
}

}  // namespace

SharedIds::SharedIds(std::string_view workspace)
    : mask_{hash_of(fmt::format("{} {}", ::geteuid(), workspace))} {}

FileId SharedIds::id_of(const Version& version) const {
    const std::string text = fmt::format("{:02x}", fmt::join(masked(version, mask_), ""));
    return FileId::parse(text).value_or(FileId{});
}

Version SharedIds::version_of(const FileId& id) const {
    Version bits{};
    sodium_hex2bin(bits.data(), bits.size(), id.str().data(), id_length, nullptr, nullptr, nullptr);
    return masked(bits, mask_);
}

const SharedFile* Listing::find(const Version& version) const {
    const auto found = std::ranges::lower_bound(by_version, version, {},
                                                [&](std::size_t at) { return files[at].version; });
    return found != by_version.end() && files[*found].version == version ? &files[*found] : nullptr;
}

bool Listing::has_name(const std::string& name) const {
    return std::ranges::find(files, name, &SharedFile::name) != files.end();
}

std::size_t Listing::index_after(const SharedFile& place) const {
    return static_cast<std::size_t>(std::ranges::upper_bound(files, place, listed_before) -
                                    files.begin());
}

SharedFolders::SharedFolders(std::vector<Fd> folders, std::size_t max_entries)
    : max_entries_{max_entries} {
    for (Fd& folder : folders) {
        const struct stat status = status_of(folder);
        if (!is_shared_folder(status)) folders_.push_back({std::move(folder), status});
    }
}

bool SharedFolders::is_shared_folder(const struct stat& status) const {
    return std::ranges::any_of(
        folders_, [&](const Folder& folder) { return same_inode(folder.status, status); });
}

Listing SharedFolders::walk() const {
    std::deque<std::pair<std::size_t, std::string>> unread;
    for (std::size_t folder = 0; folder < folders_.size(); ++folder)
        unread.emplace_back(folder, "");
    Listing listing;
    std::size_t seen = 0;
    for (; !unread.empty() && listing.complete; unread.pop_front()) {
        const std::size_t folder = unread.front().first;
        const auto visit = [&](const std::string& path, const struct stat& status) {
            if (++seen > max_entries_) return listing.complete = false;
            if (S_ISREG(status.st_mode)) {
                if (auto name = name_for(path)) {
                    listing.files.push_back(
                        {folder, path, std::move(*name), version_of(path, status),
                         static_cast<std::uint64_t>(status.st_size), status.st_mtime});
                }
            } else if (S_ISDIR(status.st_mode) && !is_shared_folder(status)) {
                if (path.size() < max_name_size) unread.emplace_back(folder, path + '/');
            }
            return true;
        };
        for_each_entry(folders_[folder].descriptor, unread.front().second, visit);
    }
    sort_and_index(listing);
    return listing;
}

std::shared_ptr<const Listing> SharedFolders::scan() {
    const std::scoped_lock one_at_a_time{scanning_};
    auto listing = std::make_shared<const Listing>(walk());
    const std::scoped_lock lock{last_lock_};
    return last_ = std::move(listing);
}

std::shared_ptr<const Listing> SharedFolders::last_scan() {
    if (const std::scoped_lock lock{last_lock_}; last_) return last_;
    return scan();
}

Fd SharedFolders::open(const SharedFile& file) const {
    Fd opened = open_beneath(folders_.at(file.folder).descriptor, file.path, 0);
    if (!opened) {
        const bool replaced = errno == ELOOP || errno == ENOTDIR || errno == ENXIO;
        if (replaced || errno == ENOENT) refuse_as_changed(file);
        throw_errno("read the shared file", file.name);
    }
    require_unchanged(file, opened);
    return opened;
}

struct stat SharedFolders::require_unchanged(const SharedFile& file, const Fd& opened) {
    const struct stat status = status_of(opened);
    if (!S_ISREG(status.st_mode) || version_of(file.path, status) != file.version) {
        refuse_as_changed(file);
    }
    return status;
}

bool SharedFolders::contains(const Fd& directory) const {
    if (empty()) return false;
    for (Fd here = duplicate(directory);;) {
        const struct stat status = status_of(here);
        if (is_shared_folder(status)) return true;
        here = open_at(here, "..", O_PATH | O_DIRECTORY);
        if (same_inode(status_of(here), status)) return false;
    }
}

void refuse_as_changed(const SharedFile& file) {
    throw Refusal{"not_found", fmt::format("The shared file '{}' has changed or gone since it was "
                                           "listed. Call list_files for its current id.",
                                           file.name)};
}

}  // namespace cordon::cli
