// What collectd does besides when its store is in a bucket, and other hosts may share it.
#pragma once

#include "collectd/bucket/audit_copy.hpp"
#include "collectd/bucket/audit_shipping.hpp"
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
    AuditCopy& audit_copy() { return audit_copy_; }
    void report(const Then<BucketReport>& done);

private:
    void survey_own_share();
    void ship_audit();
    void expire_lost_audit();

    Store& store_;
    SharedStore& shared_;
    BatchQueue batch_;
    OtherHosts others_;
    Heartbeat heartbeat_;
    Cache cache_;
    StoreMove move_;
    Database audit_reader_;
    AuditShipper audit_shipper_;
    AuditCopy audit_copy_;
    Source next_survey_;
    Source next_shipment_;
};

}  // namespace cordon::collect
