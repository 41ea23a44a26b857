// How audit chains lie in the bucket. Each host has its own, one for each tenant:
//
//     audit/hosts/HOST           the index: the host's name, and where each chain starts and ends
//     audit/HOST/ALIAS/PAGE      the tenant's records with up to 256 consecutive numbers
//
// Both are CBOR. The index is written after the pages, which may hold more than it says.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "collectd/bucket/bucket.hpp"
#include "common/protocol/admin.hpp"

namespace cordon::collect {

struct ShippedChain {
    std::int64_t first = 1;
    std::int64_t last = 0;
    std::string last_hash;
    std::int64_t last_time = 0;
    std::int64_t first_stored = 1;  // before `first` until what retention has cut is deleted
    bool operator==(const ShippedChain&) const = default;
};

struct AuditIndex {
    std::string host_name;
    std::map<std::string, ShippedChain> chains;  // by tenant
    std::string etag;                            // empty if the bucket has none
    bool operator==(const AuditIndex&) const = default;
};

struct ShippedRecord {
    AuditRecord record;
    std::int64_t serial = 0;  // orders the records of all tenants on its host
};

// The numbers that one page has room for.
struct AuditSpan {
    static constexpr std::int64_t size = 256;
    static AuditSpan around(std::int64_t number) {
        const std::int64_t before = (number - 1) / size * size;
        return {before + 1, before + size};
    }
    std::int64_t first = 0;
    std::int64_t last = 0;
};

std::string audit_index_key(const std::string& host);
std::string audit_prefix(const std::string& host);
std::string audit_prefix(const Bucket& bucket, const std::string& host, const std::string& tenant);
std::string audit_page_key(const std::string& chain_prefix, AuditSpan span);

// The ids of the hosts that have an index.
std::vector<std::string> hosts_with_audit(Bucket& bucket);

// Reading throws Undecipherable, or Refusal for a later release's format.
AuditIndex read_audit_index(Bucket& bucket, const std::string& host);
// Gives the new ETag, or nothing if the index has changed since it was read.
std::optional<std::string> write_audit_index(Bucket& bucket, const std::string& host,
                                             const AuditIndex& index);
// Empty if it is missing.
std::vector<ShippedRecord> read_audit_page(Bucket& bucket, const std::string& key);
void write_audit_page(Bucket& bucket, const std::string& key,
                      const std::vector<ShippedRecord>& records);

}  // namespace cordon::collect
