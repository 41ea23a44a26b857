// What hosts that share a bucket do for each other's jobs: they hear of cancellations, end what a
// lost host was running, and take over what it had queued.
#pragma once

#include "collectd/bucket/heartbeat.hpp"
#include "collectd/jobs/batch_queue.hpp"

namespace cordon::collect {

class OtherHosts {
public:
    OtherHosts(Store& store, Jobs& jobs, BatchQueue& batch);

    Heartbeat::Agenda agenda();
    // Brings the jobs that are queued or run here in line with the workspace's rows.
    void follow(const Owner& owner);
    // Queues here the stored jobs that this host holds, once it has their inputs.
    void take_up();

private:
    void poll();
    void take_up_now();
    void take_over(const StoredJob& job);
    [[nodiscard]] bool may_take_up(const StoredJob& job) const;
    [[nodiscard]] std::vector<std::string> blobs_needed_by(const StoredJob& job) const;
    void fetch_and_revive(const StoredJob& job, const Then<>& done);

    Store& store_;
    Jobs& jobs_;
    BatchQueue& batch_;
    std::set<JobId> taking_up_;
    Lanes in_order_;  // by tenant
    bool is_closing_ = false;
    std::optional<Source> next_take_up_;
    Source timer_;
};

}  // namespace cordon::collect
