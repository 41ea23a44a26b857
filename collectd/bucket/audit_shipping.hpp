// Keeps a host's audit chains in the bucket, where they outlive it. All of this waits for bucketd.
#pragma once

#include <set>

#include "collectd/bucket/audit_objects.hpp"
#include "collectd/store/database.hpp"

namespace cordon::collect {

// For one thread at a time.
class AuditShipper {
public:
    AuditShipper(Bucket& bucket, std::string host_id)
        : bucket_{bucket}, host_{std::move(host_id)} {}

    // Puts what is new and deletes what retention has cut, a bounded number of pages at a time.
    // True if it has caught up. After an exception, the next call goes on from where it was.
    bool ship(Database& reader);

private:
    Bucket& bucket_;
    std::string host_;
    std::optional<AuditIndex> index_;  // as the bucket has it
};

// Removes each chain of a host that is gone, once its newest record is past retention.
void expire_orphaned_audit(
    Bucket& bucket, const std::set<std::string>& live_hosts,
    const std::function<std::int64_t(const std::string& tenant)>& retention_seconds);

}  // namespace cordon::collect
