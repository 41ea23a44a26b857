// collect.sock: what root can ask about a store that is kept in a bucket.
#pragma once

#include "common/protocol/store.hpp"

namespace cordon {

struct HostReport {
    std::string id;
    std::string name;  // its host name
    std::string version;
    CORDON_FIELDS(id, name, version)
};

struct BucketReport {
    std::string host;               // this one's id
    std::vector<HostReport> hosts;  // those that have not been given up
    std::uint64_t cached = 0;       // bytes
    bool is_moving = false;         // see MoveStore
    CORDON_FIELDS(host, hosts, cached, is_moving)
};

// Fails, with the cause and the remedy, if the bucket cannot be used or the policy has none.
struct GetBucketReport {
    static constexpr MessageKind kind = 570;
    using Reply = BucketReport;
    static CORDON_FIELDS()
};

struct MoveProgress {
    std::uint64_t bytes_left = 0;
    bool is_done = false;
    CORDON_FIELDS(bytes_left, is_done)
};

// Moves some of what the store held before it had a bucket. Ask again until that is done.
struct MoveStore {
    static constexpr MessageKind kind = 571;
    using Reply = MoveProgress;
    static CORDON_FIELDS()
};

}  // namespace cordon
