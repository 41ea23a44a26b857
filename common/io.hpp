// Whole reads and writes, and the descriptors that every program makes. All are close-on-exec.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "common/fd.hpp"

namespace cordon {

Fd open_path(const std::string& path, int flags, mode_t mode = 0);
Fd open_at(const Fd& directory, const std::string& name, int flags, mode_t mode = 0);
Fd duplicate(const Fd& descriptor);
std::pair<Fd, Fd> packet_socket_pair();

// Reads from the start of a file, whatever its offset. Throws if it holds more than `limit` bytes.
std::string read_whole(const Fd& file, std::size_t limit = 1 << 20);
void write_whole(const Fd& file, std::string_view bytes);

// A file in memory that nobody can change any more.
Fd sealed_file(std::string_view bytes);

}  // namespace cordon
