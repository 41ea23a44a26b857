#include "egressd/sockets.hpp"

#include <ifaddrs.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <array>
#include <cstring>
#include <memory>

#include "common/error.hpp"

namespace cordon::egress {
namespace {

template <class Value>
void set_option(const Fd& socket, int level, int option, Value value) {
    check(::setsockopt(socket.get(), level, option, &value, sizeof value), "set a socket option");
}

template <class SocketAddress>
Fd start_dial(int family, const SocketAddress& peer) {
    Fd socket{::socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
    if (!socket) return {};
    send_without_delay(socket);
    const int result =
        ::connect(socket.get(), reinterpret_cast<const sockaddr*>(&peer), sizeof peer);
    return result == 0 || errno == EINPROGRESS ? std::move(socket) : Fd{};
}

}  // namespace

std::string_view receive_from_job(const Fd& socket) {
    static std::array<char, 16384> block;
    const auto size = ::recv(socket.get(), block.data(), block.size(), 0);
    if (size > 0) return {block.data(), static_cast<std::size_t>(size)};
    if (size < 0 && errno == EAGAIN) return {};
    throw JobHungUp{};
}

void send_to_job(const Fd& socket, std::string& bytes) {
    if (bytes.empty()) return;
    const auto size = ::send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (size < 0 && errno != EAGAIN) throw JobHungUp{};
    if (size > 0) bytes.erase(0, static_cast<std::size_t>(size));
}

Fd start_dial(const Address& address, std::uint16_t port) {
    sockaddr_in6 ipv6{.sin6_family = AF_INET6, .sin6_port = htons(port)};
    std::memcpy(&ipv6.sin6_addr, address.bytes.data(), sizeof ipv6.sin6_addr);
    if (!address.is_ipv4()) return start_dial(AF_INET6, ipv6);
    return start_dial(AF_INET, sockaddr_in{AF_INET, htons(port), {ipv6.sin6_addr.s6_addr32[3]}});
}

int dial_error(const Fd& socket) {
    int error = 0;
    socklen_t size = sizeof error;
    check(::getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size), "ask a socket's state");
    return error;
}

void send_without_delay(const Fd& socket) {
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
}

void reset_on_close(const Fd& socket, bool reset) {
    set_option(socket, SOL_SOCKET, SO_LINGER, linger{.l_onoff = reset ? 1 : 0, .l_linger = 0});
}

void report_when_flushed(const Fd& socket) {
    set_option(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, 1);
}

bool is_own_address(const Address& address) {
    ifaddrs* first = nullptr;
    check(::getifaddrs(&first), "list this host's addresses");
    const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owned{first, ::freeifaddrs};
    for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
        if (Address::of(entry->ifa_addr) == address) return true;
    }
    return false;
}

std::uint32_t events_for(bool read, bool write) {
    return (read ? EPOLLIN : 0U) | (write ? EPOLLOUT : 0U);
}

}  // namespace cordon::egress
