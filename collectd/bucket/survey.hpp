// Catching up with workspaces that no request has named: for root's commands, and for retention.
#pragma once

#include "collectd/bucket/shared_store.hpp"

namespace cordon::collect {

// One of `hosts` equal parts of all workspaces.
struct Share {
    std::size_t number = 0;
    std::size_t hosts = 1;
};

// Those of the share, and all that this host knows already.
// Costs one request for each thousand workspaces, and a few for each that has changed. One that is
// damaged is the error, but keeps no other from catching up.
void survey(SharedStore& shared, Share share, const Then<>& done);

}  // namespace cordon::collect
