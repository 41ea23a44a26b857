// What collectd does besides when its store is in a bucket, and other hosts may share it.
#pragma once

#include "collectd/bucket/cache.hpp"
#include "collectd/bucket/store_move.hpp"
#include "collectd/jobs/other_hosts.hpp"

namespace cordon::collect {

class Cluster {
public:
    Cluster(Store& store, Jobs& jobs, std::function<void()> outage_changed);

    [[nodiscard]] bool is_cut_off() const;
    BatchQueue& batch() { return batch_; }
    StoreMove& move() { return move_; }
    void report(const Then<BucketReport>& done);

private:
    void survey_own_share();

    Store& store_;
    SharedStore& shared_;
    BatchQueue batch_;
    OtherHosts others_;
    Heartbeat heartbeat_;
    Cache cache_;
    StoreMove move_;
    Source next_survey_;
};

}  // namespace cordon::collect
