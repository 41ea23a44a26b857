#pragma once

#include <unistd.h>

#include <cstdint>
#include <string>

#include "common/error.hpp"
#include "common/fd.hpp"

namespace cordon {

// Fewer than `size` bytes only at the end of the file.
inline std::string read_range(const Fd& file, std::uint64_t offset, std::size_t size) {
    std::string bytes(size, '\0');
    const auto count = ::pread(file.get(), bytes.data(), size, static_cast<off_t>(offset));
    bytes.resize(static_cast<std::size_t>(check(count, "read a file")));
    return bytes;
}

}  // namespace cordon
