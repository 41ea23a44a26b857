// Packets over a SOCK_SEQPACKET socket, with their descriptors.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <optional>
#include <string>

#include "common/codec.hpp"
#include "common/fd.hpp"

namespace cordon {

// A body up to this size travels in the packet; a larger one in a sealed file beside it, which only
// a receiver that has raised its limit accepts.
inline constexpr std::size_t small_message = std::size_t{32} << 10;
inline constexpr std::size_t large_message = std::size_t{32} << 20;

inline constexpr const char* mismatch_message =
    "Cordon's programs on this host are of different versions, as during an upgrade. Try again "
    "when that is over; an admin can end it with `sudo systemctl restart 'cordon-*.service'`";

// Returns false if the socket does not block and is full.
bool send_packet(const Fd& socket, const Packet& packet);
// Returns nothing once the peer has gone. Throws Refusal, and says so to the peer, if that has
// another version of the messages.
std::optional<Packet> receive_packet(const Fd& socket, std::size_t limit = small_message);

Fd connect_to_socket(const std::string& path, int type);
// Connects to a daemon, and checks that root made the socket, as systemd does for ours.
Fd connect_to_daemon(const std::string& path, int socket_flags = 0);
uid_t peer_uid(const Fd& socket);

// The rest is for programs without an event loop, on blocking sockets.

// Throws Refusal if a failure comes instead, and ProtocolError for any other kind.
Packet receive_kind(const Fd& socket, MessageKind kind, std::size_t limit);

template <class Message>
void send(const Fd& socket, Message message) {
    send_packet(socket, encode(std::move(message)));
}

template <class Message>
Message receive(const Fd& socket, std::size_t limit = small_message) {
    return decode<Message>(receive_kind(socket, Message::kind, limit));
}

template <class Request>
typename Request::Reply ask(const Fd& socket, Request request) {
    send(socket, std::move(request));
    return decode<typename Request::Reply>(receive_kind(socket, reply_kind, large_message));
}

}  // namespace cordon
