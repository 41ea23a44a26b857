// egress.sock: how spawnd gives a job its way out, and what egressd reports of it.
#pragma once

#include "common/protocol/job.hpp"

namespace cordon {

// Where a job finds its proxy, on its own loopback.
inline constexpr std::uint16_t proxy_port = 3128;

// From root. egressd serves `listener` under the tenant's policy of this moment, and sends
// EgressReport and EgressLimit to collectd on `reports`. When the job ends collectd shuts down its
// sending side; egressd then closes every tunnel, sends its last reports and closes too.
struct OpenEgress {
    static constexpr MessageKind kind = 300;
    using Reply = Done;
    JobId job;
    std::string tenant;
    Fd listener;
    Fd reports;
    CORDON_FIELDS(job, tenant, listener, reports)
};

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
