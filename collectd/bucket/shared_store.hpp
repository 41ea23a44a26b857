// What a store has besides when it is kept in a bucket.
#pragma once

#include "collectd/bucket/replication.hpp"
#include "common/paths.hpp"

namespace cordon::collect {

struct SharedStore {
    SharedStore(Committer& commits, Threads& threads, const Fd& state, const Fd& incoming,
                std::string database_path)
        : background{threads},
          bucket{paths::bucket_socket, read_cipher(paths::bucket_key)},
          membership{bucket, commits},
          contents{bucket, membership, threads, state, incoming},
          backing{bucket, membership, contents, commits, std::move(database_path)},
          replication{backing, threads} {}

    Threads& background;
    Bucket bucket;
    Membership membership;
    Contents contents;
    Backing backing;
    Replication replication;
};

}  // namespace cordon::collect
