#include "microvm/channel/wire.hpp"

#include <fcntl.h>

#include <array>

namespace cordon::microvm {
namespace {

struct Header {
    MessageKind kind;
    std::uint32_t size;
};

constexpr std::size_t max_body = max_chunk + 64;

}  // namespace

Wire::Wire(Fd stream) : stream_{std::move(stream)} {
    stop_blocking(stream_);
}

void Wire::queue(const Packet& packet) {
    const Header header{packet.kind, static_cast<std::uint32_t>(packet.body.size())};
    unsent_.emplace_back(reinterpret_cast<const char*>(&header), sizeof header).append(packet.body);
    unsent_size_ += unsent_.back().size();
}

void Wire::watch(Poller& poller, bool always_read, const Handler& handle) {
    const auto may_read = [this, always_read] { return always_read || !is_backed_up(); };
    const auto deliver = [this, may_read, handle] {
        for (std::optional<Packet> packet; may_read() && (packet = next_packet());) {
            handle(std::move(*packet));
        }
    };
    if (may_read()) {
        poller.on(stream_, POLLIN, [this, deliver] {
            read_some();
            deliver();
        });
    }
    if (!unsent_.empty()) {
        poller.on(stream_, POLLOUT, [this, deliver] {
            write_some();
            deliver();  // what had to wait for room
        });
    }
}

void Wire::write_some() {
    while (!unsent_.empty()) {
        std::string& first = unsent_.front();
        const auto count = ::write(stream_.get(), first.data(), first.size());
        if (count == 0 || (count < 0 && errno == EAGAIN)) return;
        if (count < 0) throw WireClosed{};
        unsent_size_ -= static_cast<std::size_t>(count);
        if (first.erase(0, static_cast<std::size_t>(count)).empty()) unsent_.pop_front();
    }
}

void Wire::read_some() {
    std::array<char, max_chunk> block;  // NOLINT(*-member-init): only what arrives is read
    received_.erase(0, std::exchange(consumed_, 0));
    // A serial port gives one page at a time.
    for (std::size_t total = 0; total < max_chunk;) {
        const auto count = ::read(stream_.get(), block.data(), block.size());
        if (count <= 0 && (total > 0 || (count < 0 && errno == EAGAIN))) return;
        if (count <= 0) throw WireClosed{};
        received_.append(block.data(), static_cast<std::size_t>(count));
        total += static_cast<std::size_t>(count);
    }
}

std::optional<Packet> Wire::next_packet() {
    const std::string_view rest = std::string_view{received_}.substr(consumed_);
    Header header{};
    if (rest.size() < sizeof header) return std::nullopt;
    std::memcpy(&header, rest.data(), sizeof header);
    if (header.size > max_body) throw ProtocolError{"an oversized message"};
    if (rest.size() < sizeof header + header.size) return std::nullopt;
    consumed_ += sizeof header + header.size;
    return Packet{.kind = header.kind,
                  .body = std::string{rest.substr(sizeof header, header.size)}};
}

void stop_blocking(const Fd& descriptor) {
    check(::fcntl(descriptor.get(), F_SETFL, O_NONBLOCK), "stop a descriptor from blocking");
}

std::optional<std::string> read_chunk(const Fd& source, std::size_t most) {
    std::array<char, max_chunk> block;  // NOLINT(*-member-init): only what arrives is read
    const auto count = ::read(source.get(), block.data(), std::min(most, block.size()));
    if (count < 0 && errno == EAGAIN) return std::nullopt;
    return std::string{block.data(), static_cast<std::size_t>(check(count, "read"))};
}

}  // namespace cordon::microvm
