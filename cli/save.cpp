#include "cli/save.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "common/error.hpp"
#include "common/file_name.hpp"
#include "common/id.hpp"
#include "common/io.hpp"

namespace cordon::cli {
namespace {

constexpr mode_t not_executable = 0666;

std::string hidden_name() {
    return ".cordon-" + random_id_text();
}

Fd enter_subfolder(const Fd& folder, const std::string& name) {
    if (::mkdirat(folder.get(), name.c_str(), 0777) < 0 && errno != EEXIST) {
        throw_errno("make the folder", name);
    }
    Fd entered{::openat(folder.get(), name.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)};
    if (entered) return entered;
    if (errno != ENOTDIR) throw_errno("open the folder", name);
    throw Refusal{
        "invalid_argument",
        fmt::format("'{}' is a link or a file, not a folder; choose another name.", name)};
}

}  // namespace

NewFile::NewFile(Fd folder, std::string name)
    : folder_{std::move(folder)},
      name_{std::move(name)},
      content_{::openat(folder_.get(), ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, not_executable)} {
    if (content_) return;
    if (errno != EOPNOTSUPP) throw_errno("create", name_);
    temporary_name_ = hidden_name();  // NFS and FAT have no nameless files
    content_ = open_at(folder_, temporary_name_, O_CREAT | O_EXCL | O_WRONLY, not_executable);
}

NewFile::~NewFile() {
    if (!temporary_name_.empty()) ::unlinkat(folder_.get(), temporary_name_.c_str(), 0);
}

std::optional<struct stat> NewFile::occupant() const {
    struct stat status {};
    if (::fstatat(folder_.get(), name_.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) {
        if (errno == ENOENT) return std::nullopt;
        throw_errno("look at", name_);
    }
    if (S_ISREG(status.st_mode)) return status;
    throw Refusal{"invalid_argument",
                  fmt::format("'{}' is a link, a folder or a special file, and is never replaced; "
                              "choose another name.",
                              name_)};
}

void NewFile::link_as(const std::string& name) const {
    const std::string self = fmt::format("/proc/self/fd/{}", content_.get());
    check(::linkat(AT_FDCWD, self.c_str(), folder_.get(), name.c_str(), AT_SYMLINK_FOLLOW),
          "create", name_);
}

void NewFile::publish(bool overwrite) {
    const auto replaced = overwrite ? occupant() : std::nullopt;
    // A private file stays private. File systems without modes refuse, which loses nothing.
    if (replaced) ::fchmod(content_.get(), replaced->st_mode & not_executable);
    check(::fsync(content_.get()), "write", name_);

    if (temporary_name_.empty()) {
        if (!replaced) return link_as(name_);
        temporary_name_ = hidden_name();
        link_as(temporary_name_);
    }
    const int folder = folder_.get();
    const unsigned flags = replaced ? 0 : RENAME_NOREPLACE;
    if (::renameat2(folder, temporary_name_.c_str(), folder, name_.c_str(), flags) == 0) return;
    if (errno != EINVAL) throw_errno("create", name_);
    link_as(name_);  // NFS lacks the flag, but a link replaces nothing either
}

NewFile new_file_below(const Fd& folder, std::string_view name) {
    const std::string checked = checked_name(name);
    if (checked.starts_with('.') || checked.find("/.") != std::string::npos) {
        throw Refusal{"invalid_argument",
                      "Hidden files and folders are never written; choose a name without a "
                      "leading '.'."};
    }
    const std::filesystem::path path = checked;
    Fd parent = duplicate(folder);
    for (const auto& part : path.parent_path()) parent = enter_subfolder(parent, part);
    return NewFile{std::move(parent), path.filename()};
}

}  // namespace cordon::cli
