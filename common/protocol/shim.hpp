// Between init and a job process that is a microVM's shim.
#pragma once

#include "common/protocol/sandbox.hpp"

namespace cordon {

// A microVM's shape, and the limits that its kernel is to put on the job.
struct GuestPlan {
    std::string accelerator;
    std::uint64_t ram = 0;
    JobLimits limits;
    Room output;
    Room scratch;
    CORDON_FIELDS(accelerator, ram, limits, output, scratch)
};

}  // namespace cordon

namespace cordon::worker {

struct GuestBooted {
    Fd gauges;  // see Gauge
    CORDON_FIELDS(gauges)
};

// Asked before any job exists, so a failure's text may quote the VMM or the guest.
struct BootGuest {
    static constexpr MessageKind kind = 720;
    using Reply = GuestBooted;
    GuestPlan plan;
    bool proxy = false;
    CORDON_FIELDS(plan, proxy)
};

// A number and not text, so that no word of a job can reach a log.
enum class GuestFault : std::uint8_t { none, stopped, vmm_died, garbage, shim, last = shim };

// The shim's last message.
struct GuestEnded {
    static constexpr MessageKind kind = 721;
    GuestFault fault = GuestFault::none;
    int wait_status = 0;
    bool writer_killed = false;
    CORDON_FIELDS(fault, wait_status, writer_killed)
};

}  // namespace cordon::worker
