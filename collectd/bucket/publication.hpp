// Changes reach a workspace's log thus: they are rehearsed on this host's rows, and what they touch
// becomes an entry. If another host was first, they are rehearsed again, on what that one did.
#pragma once

#include "collectd/bucket/replica.hpp"

namespace cordon::collect {

// What is left to do elsewhere.
struct Aftermath {
    std::vector<std::string> unused_objects;          // their keys
    std::vector<std::pair<Owner, Record>> displaced;  // see records::displaced()
};

// For the replica's thread. It sets each commit's own error, and throws the one that all share.
// On return the rows are as new as the log was at some time during the call.
Aftermath publish(Replica& replica, Committer::Group& commits);

}  // namespace cordon::collect
