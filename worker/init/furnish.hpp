// Fills a worker's new namespaces. Needs the capabilities of the template's user namespace.
#pragma once

#include "common/protocol/sandbox.hpp"

namespace cordon::worker {

// Each returns the top directory of its tmpfs.
Fd mount_output(const PrepareWorker& plan);
Fd mount_scratch(const PrepareWorker& plan);

void mount_the_rest(const PrepareWorker& plan);
void start_loopback();
Fd listen_as_proxy();

}  // namespace cordon::worker
