#pragma once

#include <sys/types.h>

#include "common/protocol/shim.hpp"

namespace cordon::microvm {

// A QEMU process. It has the shim's confinement and a narrower filter, and of the shim's
// descriptors only the far end of the channel. The worker's init kills it when the shim ends.
class Vmm {
public:
    explicit Vmm(const GuestPlan& plan);

    Fd take_channel() { return std::move(channel_); }
    // For when the channel has closed. True if QEMU left because its guest had stopped.
    [[nodiscard]] bool ended_in_order() const;
    // What QEMU has printed.
    [[nodiscard]] std::string complaints() const;

private:
    Fd channel_;
    Fd complaints_;
    pid_t pid_ = -1;
};

}  // namespace cordon::microvm
