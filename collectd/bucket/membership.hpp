// This host's place among those that share a bucket. The first founds the store there, and may
// bring what it holds; the others join with nothing.
#pragma once

#include <atomic>

#include "collectd/bucket/bucket.hpp"
#include "collectd/store/committer.hpp"

namespace cordon::collect {

// Throws DatabaseFault if this store is only a cache of a bucket.
void require_whole_store(Database& database);
// Throws with the remedy.
Cipher read_cipher(const std::string& path);

// Any thread may use it.
class Membership {
public:
    Membership(Bucket& bucket, Committer& commits);

    [[nodiscard]] const std::string& host() const { return host_; }
    // Before anything else is asked of the bucket. Throws BucketFault.
    void join();
    // Whether some of what this store held before is not in the bucket yet.
    [[nodiscard]] bool is_moving() const { return is_moving_; }
    void finish_move();

private:
    Bucket& bucket_;
    Committer& commits_;
    std::string host_;
    std::atomic<bool> has_joined_ = false;
    std::atomic<bool> is_moving_ = false;
};

}  // namespace cordon::collect
