// Sends what a job has left behind. No process of the job may be alive.
#pragma once

#include "microvm/channel/wire.hpp"

namespace cordon::microvm {

// Each calls `make_room` before it adds to the wire.
void send_outputs(Wire& wire, const Fd& directory, const std::function<void()>& make_room);
void send_value(Wire& wire, const Fd& file, const std::function<void()>& make_room);

}  // namespace cordon::microvm
