// Moving what a store held before it had a bucket: first the blobs, then a snapshot of each
// workspace. The host serves meanwhile, and no other may join. What is done shows in the rows, so
// a move that was cut off sends no blob twice that it had recorded.
#pragma once

#include "collectd/store/store.hpp"
#include "common/protocol/hosts.hpp"

namespace cordon::collect {

class StoreMove {
public:
    explicit StoreMove(Store& store) : store_{store} {}

    void take_step(const Then<MoveProgress>& done);

private:
    void send_blobs(const Then<>& done);
    void send_workspace(const Then<>& done);

    Store& store_;
    bool is_busy_ = false;
    std::optional<std::uint64_t> bytes_left_;
    std::string last_blob_;
    std::optional<std::vector<Owner>> workspaces_left_;  // once the blobs are there
};

}  // namespace cordon::collect
