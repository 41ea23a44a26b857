// A job's way out, and what egressd reports of it to collectd.
#pragma once

#include "common/protocol/job.hpp"

namespace cordon {

// Where a job finds its proxy, on its own loopback.
inline constexpr std::uint16_t proxy_port = 3128;

enum class EgressEvent : std::uint8_t { connection, operation, denial, last = denial };

struct EgressReport {
    static constexpr MessageKind kind = 301;
    EgressEvent event = EgressEvent::denial;
    std::string host;  // printable ASCII, and short
    std::uint16_t port = 0;
    std::string operation;
    std::string reason;  // of a denial, or of being cut short; the agent sees it
    std::uint64_t bytes_sent = 0;
    std::uint64_t bytes_received = 0;
    CORDON_FIELDS(host, port, event, operation, reason, bytes_sent, bytes_received)
};

struct EgressLimit {
    static constexpr MessageKind kind = 302;
    LimitHit hit;
    CORDON_FIELDS(hit)
};

}  // namespace cordon
