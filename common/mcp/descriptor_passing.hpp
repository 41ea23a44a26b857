// Bytes with a descriptor, over a Unix stream socket. Both return what write() and read() would.
#pragma once

#include <sys/types.h>

#include <deque>
#include <span>
#include <string>

#include "common/fd.hpp"

namespace cordon::mcp {

ssize_t send_with_descriptor(const Fd& socket, std::string& bytes, int descriptor);
// If one came with the bytes, it is added to `received`.
ssize_t receive_with_descriptor(const Fd& socket, std::span<char> bytes, std::deque<Fd>& received);

}  // namespace cordon::mcp
