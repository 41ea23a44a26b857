// TCP sockets that do not block.
#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <string_view>

#include "common/egress/address.hpp"
#include "common/fd.hpp"

namespace cordon::egress {

// The job closed or reset its connection early. That is its right, and no denial.
class JobHungUp : public std::exception {};

// Empty if nothing has come; valid until the next call. Throws JobHungUp at the end of the stream.
std::string_view receive_from_job(const Fd& socket);
// Removes from `bytes` what the socket took. Throws JobHungUp.
void send_to_job(const Fd& socket, std::string& bytes);

// Sets errno and returns no socket if it fails at once; else dial_error() tells once it is
// writable.
Fd start_dial(const Address& address, std::uint16_t port);
int dial_error(const Fd& socket);

void send_without_delay(const Fd& socket);
// A reset tells the peer that the stream is incomplete, where a plain close would pass for its end.
void reset_on_close(const Fd& socket, bool reset);
// From now on the socket is writable only when all that was written has left.
void report_when_flushed(const Fd& socket);

bool is_own_address(const Address& address);

std::uint32_t events_for(bool read, bool write);

}  // namespace cordon::egress
