#pragma once

#include "common/fd.hpp"

namespace cordon::microvm {

// The guest's first file system: the agent, the kernel's modules and the sandbox's own programs.
// It is made for each guest from what is installed, so that an upgrade needs no new packing.
Fd make_initramfs();

}  // namespace cordon::microvm
