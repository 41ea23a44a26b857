#include "common/io.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <array>

#include "common/error.hpp"

namespace cordon {

Fd open_path(const std::string& path, int flags, mode_t mode) {
    return Fd{check(::open(path.c_str(), flags | O_CLOEXEC, mode), "open", path)};
}

Fd open_at(const Fd& directory, const std::string& name, int flags, mode_t mode) {
    const int always = O_CLOEXEC | O_NOFOLLOW;
    return Fd{check(::openat(directory.get(), name.c_str(), flags | always, mode), "open", name)};
}

Fd duplicate(const Fd& descriptor) {
    return Fd{check(::fcntl(descriptor.get(), F_DUPFD_CLOEXEC, 0), "duplicate a descriptor")};
}

std::pair<Fd, Fd> packet_socket_pair() {
    std::array<int, 2> ends{};
    check(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), "make sockets");
    return {Fd{ends[0]}, Fd{ends[1]}};
}

std::string read_whole(const Fd& file, std::size_t limit) {
    std::string bytes;
    std::array<char, 16384> block{};
    while (bytes.size() <= limit) {
        const auto offset = static_cast<off_t>(bytes.size());
        const auto count = check(::pread(file.get(), block.data(), block.size(), offset), "read");
        if (count == 0) return bytes;
        bytes.append(block.data(), static_cast<std::size_t>(count));
    }
    throw std::length_error{"larger than " + std::to_string(limit) + " bytes"};
}

void write_whole(const Fd& file, std::string_view bytes) {
    while (!bytes.empty()) {
        const auto count = TEMP_FAILURE_RETRY(::write(file.get(), bytes.data(), bytes.size()));
        bytes.remove_prefix(static_cast<std::size_t>(check(count, "write")));
    }
}

Fd sealed_file(std::string_view bytes) {
    Fd file{check(::memfd_create("cordon", MFD_CLOEXEC | MFD_ALLOW_SEALING), "make a memory file")};
    write_whole(file, bytes);
    check(::fcntl(file.get(), F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK), "seal");
    return file;
}

}  // namespace cordon
