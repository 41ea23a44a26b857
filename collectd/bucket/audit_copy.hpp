// Reads and verifies any host's audit chains in the bucket, by way of a database of their own. Any
// thread may call it but the loop's.
#pragma once

#include <chrono>
#include <mutex>

#include "collectd/bucket/audit_objects.hpp"
#include "collectd/store/database.hpp"

namespace cordon::collect {

class AuditCopy {
public:
    // It holds one host's records at a time, in `scratch_path` and files named after that.
    AuditCopy(Bucket& bucket, std::string scratch_path);

    // For a host with no chain, both throw Refusal `not_found`, which names those that have one.
    AuditPage read(const ReadAudit& request);
    AuditChains verify(const std::string& host);

    // So that the copy does not outlive retention. It never waits for a reader.
    void discard_if_unused_for(std::chrono::steady_clock::duration time);

private:
    Database& refresh(const std::string& host);
    void discard();

    Bucket& bucket_;
    std::string path_;
    std::mutex mutex_;
    std::optional<Database> copy_;
    std::string host_;  // empty unless the copy is whole
    std::chrono::steady_clock::time_point used_at_;
};

}  // namespace cordon::collect
