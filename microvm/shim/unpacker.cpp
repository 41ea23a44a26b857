#include "microvm/shim/unpacker.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/io.hpp"

namespace cordon::microvm {
namespace {

void require(bool holds) {
    if (!holds) throw ProtocolError{"an output that no job could have made"};
}

Fd opened(int number) {
    require(number >= 0);
    return Fd{number};
}

// "", "." and ".." need no check: none of them can be created.
bool is_one_name(std::string_view name) {
    return name.find('/') == std::string_view::npos && name.find('\0') == std::string_view::npos;
}

}  // namespace

void Unpacker::add(const OutputEntry& entry) {
    require(entry.depth < directories_.size() && entry.depth < max_output_depth);
    require(is_one_name(entry.name));
    directories_.resize(entry.depth + 1);
    file_.reset();

    const int parent = directories_.back().get();
    const char* name = entry.name.c_str();
    switch (entry.entry_kind) {
        case EntryKind::file:
            return add_file(directories_.back(), entry);
        case EntryKind::directory:
            require(::mkdirat(parent, name, 0755) == 0);
            directories_.push_back(opened(::openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC)));
            return;
        case EntryKind::link:
            // To itself: collectd needs only its name, and the guest chooses no target here.
            return require(::symlinkat(name, parent, name) == 0);
        case EntryKind::pipe:
            return require(::mknodat(parent, name, S_IFIFO | 0644, 0) == 0);
        case EntryKind::socket:
            return require(::mknodat(parent, name, S_IFSOCK | 0644, 0) == 0);
    }
}

void Unpacker::add_file(const Fd& parent, const OutputEntry& entry) {
    const char* name = entry.name.c_str();
    if (const auto first = shared_files_.find(entry.shared_inode); first != shared_files_.end()) {
        const std::string source = "/proc/self/fd/" + std::to_string(first->second.get());
        return require(::linkat(AT_FDCWD, source.c_str(), parent.get(), name, AT_SYMLINK_FOLLOW) ==
                       0);
    }
    file_ = opened(::openat(parent.get(), name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
    file_size_ = entry.size;
    require(::ftruncate(file_.get(), static_cast<off_t>(entry.size)) == 0);
    if (entry.shared_inode != 0) shared_files_[entry.shared_inode] = duplicate(file_);
}

void Unpacker::fill(const OutputBytes& part) {
    const std::size_t size = part.bytes.size();
    require(file_ && part.offset <= file_size_ && size <= file_size_ - part.offset);
    require(::pwrite(file_.get(), part.bytes.data(), size, static_cast<off_t>(part.offset)) ==
            static_cast<ssize_t>(size));
}

}  // namespace cordon::microvm
