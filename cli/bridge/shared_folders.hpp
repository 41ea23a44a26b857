// The folders that the person granted with --share. Nothing here writes to them.
#pragma once

#include <sys/stat.h>

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "common/fd.hpp"
#include "common/id.hpp"

namespace cordon::cli {

// A hash of a file's path, inode, size and times. The change time is among them, which every
// write moves and no program can set back.
using Version = std::array<unsigned char, id_length / 2>;

// Turns versions into ids and back. Each user and workspace has ids of its own.
class SharedIds {
public:
    explicit SharedIds(std::string_view workspace);
    [[nodiscard]] FileId id_of(const Version& version) const;
    [[nodiscard]] Version version_of(const FileId& id) const;

private:
    Version mask_;
};

struct SharedFile {
    std::size_t folder = 0;
    std::string path;  // below the folder, as it is on disk
    std::string name;  // the path as a name that Cordon accepts
    Version version{};
    std::uint64_t size = 0;
    std::int64_t modified_at = 0;
};

// What the folders held at one moment.
struct Listing {
    std::vector<SharedFile> files;  // in listing order
    std::vector<std::size_t> by_version;
    bool complete = true;

    [[nodiscard]] const SharedFile* find(const Version& version) const;
    [[nodiscard]] bool has_name(const std::string& name) const;
    // The index of the first file after `place`, which itself may have gone.
    [[nodiscard]] std::size_t index_after(const SharedFile& place) const;
};

inline constexpr std::size_t max_shared_entries = 200'000;

// For use from any thread.
class SharedFolders {
public:
    explicit SharedFolders(std::vector<Fd> folders, std::size_t max_entries = max_shared_entries);

    [[nodiscard]] bool empty() const { return folders_.empty(); }
    std::shared_ptr<const Listing> scan();
    std::shared_ptr<const Listing> last_scan();

    // Both throw Refusal `not_found` unless the file is still the version that was listed.
    [[nodiscard]] Fd open(const SharedFile& file) const;
    static struct stat require_unchanged(const SharedFile& file, const Fd& opened);

    // Whether `directory` is a shared folder, or lies in one.
    [[nodiscard]] bool contains(const Fd& directory) const;

private:
    struct Folder {
        Fd descriptor;
        struct stat status;
    };
    [[nodiscard]] bool is_shared_folder(const struct stat& status) const;
    [[nodiscard]] Listing walk() const;

    std::vector<Folder> folders_;
    std::size_t max_entries_;
    std::mutex scanning_;
    std::mutex last_lock_;
    std::shared_ptr<const Listing> last_;
};

[[noreturn]] void refuse_as_changed(const SharedFile& file);

}  // namespace cordon::cli
