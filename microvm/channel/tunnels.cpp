#include "microvm/channel/tunnels.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <system_error>

namespace cordon::microvm {
namespace {

constexpr std::size_t tunnel_chunk = std::size_t{64} << 10;

}  // namespace

void Tunnels::add(std::uint64_t id, Fd socket) {
    if (is_full() || tunnels_.contains(id)) throw ProtocolError{"a tunnel too many"};
    stop_blocking(socket);
    const int on = 1;
    ::setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    tunnels_[id].socket = std::move(socket);
}

void Tunnels::watch(Poller& poller) {
    for (const auto& [key, tunnel] : tunnels_) {
        const std::uint64_t id = key;
        if (!tunnel.unwritten.empty()) poller.on(tunnel.socket, POLLOUT, [this, id] { write(id); });
        if (!tunnel.read_ended && !tunnel.awaits_receipt) {
            poller.on(tunnel.socket, POLLIN, [this, id] { read(id); });
        }
    }
}

// A message may cross the news that its tunnel broke, so an unknown tunnel is no error.
Tunnels::Tunnel* Tunnels::find(std::uint64_t id) {
    const auto found = tunnels_.find(id);
    return found == tunnels_.end() ? nullptr : &found->second;
}

void Tunnels::handle(Packet packet) {
    if (packet.kind == TunnelBytes::kind) return take(decode<TunnelBytes>(std::move(packet)));
    if (packet.kind == TunnelTaken::kind) {
        Tunnel* tunnel = find(decode<TunnelTaken>(std::move(packet)).tunnel);
        if (tunnel != nullptr) tunnel->awaits_receipt = false;
        return;
    }
    if (packet.kind != TunnelBroken::kind) throw ProtocolError{"an unexpected message"};
    if (const auto broken = tunnels_.extract(decode<TunnelBroken>(std::move(packet)).tunnel)) {
        // A reset, so that a cut reply cannot pass for a whole one.
        const linger none{.l_onoff = 1, .l_linger = 0};
        ::setsockopt(broken.mapped().socket.get(), SOL_SOCKET, SO_LINGER, &none, sizeof none);
    }
}

void Tunnels::take(TunnelBytes message) {
    Tunnel* tunnel = find(message.tunnel);
    if (tunnel == nullptr) return;
    if (tunnel->write_ended || !tunnel->unwritten.empty() || message.bytes.size() > tunnel_chunk) {
        throw ProtocolError{"a tunnel was sent more than it has room for"};
    }
    if (message.bytes.empty()) {
        tunnel->write_ended = true;
        ::shutdown(tunnel->socket.get(), SHUT_WR);
        return close_if_over(message.tunnel);
    }
    tunnel->unwritten = std::move(message.bytes);
    write(message.tunnel);
}

void Tunnels::read(std::uint64_t id) {
    Tunnel* tunnel = find(id);
    if (tunnel == nullptr) return;
    std::optional<std::string> bytes;
    try {
        bytes = read_chunk(tunnel->socket, tunnel_chunk);
    } catch (const std::system_error&) {
        return break_off(id);
    }
    if (!bytes) return;
    if (bytes->empty() && tunnel->write_failed) return break_off(id);
    (bytes->empty() ? tunnel->read_ended : tunnel->awaits_receipt) = true;
    wire_.send(TunnelBytes{id, std::move(*bytes)});
    close_if_over(id);
}

// After a failure the tunnel stays until it is read out: the peer's last words may say why.
void Tunnels::write(std::uint64_t id) {
    Tunnel* tunnel = find(id);
    if (tunnel == nullptr || tunnel->unwritten.empty()) return;
    std::string& bytes = tunnel->unwritten;
    const auto count = ::send(tunnel->socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && errno == EAGAIN) return;
    if (count < 0 && tunnel->read_ended) return break_off(id);
    if (count < 0) tunnel->write_failed = true;
    bytes.erase(0, count < 0 ? bytes.size() : static_cast<std::size_t>(count));
    if (bytes.empty()) wire_.send(TunnelTaken{id});
}

void Tunnels::close_if_over(std::uint64_t id) {
    const Tunnel& tunnel = tunnels_.at(id);
    if (tunnel.read_ended && tunnel.write_ended) tunnels_.erase(id);
}

void Tunnels::break_off(std::uint64_t id) {
    tunnels_.erase(id);
    wire_.send(TunnelBroken{id});
}

}  // namespace cordon::microvm
