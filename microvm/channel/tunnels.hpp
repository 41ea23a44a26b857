#pragma once

#include <map>

#include "microvm/channel/wire.hpp"

namespace cordon::microvm {

// Carries a job's proxy connections over the wire; both ends use it. A tunnel has one chunk under
// way in each direction, so one that nobody reads holds up nothing else.
class Tunnels {
public:
    static constexpr std::size_t max_tunnels = 1024;

    explicit Tunnels(Wire& wire) : wire_{wire} {}

    [[nodiscard]] bool is_full() const { return tunnels_.size() >= max_tunnels; }
    void add(std::uint64_t id, Fd socket);
    void watch(Poller& poller);
    // Throws ProtocolError unless it is a tunnel's bytes, receipt or break.
    void handle(Packet packet);

private:
    struct Tunnel {
        Fd socket;
        std::string unwritten;
        bool awaits_receipt = false;
        bool read_ended = false;
        bool write_ended = false;
        bool write_failed = false;
    };

    Tunnel* find(std::uint64_t id);
    void take(TunnelBytes message);
    void read(std::uint64_t id);
    void write(std::uint64_t id);
    void close_if_over(std::uint64_t id);
    void break_off(std::uint64_t id);

    Wire& wire_;
    std::map<std::uint64_t, Tunnel> tunnels_;
};

}  // namespace cordon::microvm
