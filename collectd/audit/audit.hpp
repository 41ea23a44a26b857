// The audit log: one hash chain for each tenant, since each has its own retention. A record is
// written in the transaction of what it tells. Never give it a file's name or content.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "collectd/store/committer.hpp"
#include "common/policy/policy.hpp"
#include "common/protocol/admin.hpp"

namespace cordon::collect {

// The event that stands in for the records that retention removed.
inline constexpr std::string_view audit_expired_event = "audit_expired";

class AuditEntry {
public:
    // An event that `owner.uid` asked for.
    AuditEntry(std::string_view event, const Owner& owner);
    // One that Cordon brought about.
    AuditEntry(std::string_view event, const std::string& tenant, const std::string& workspace);

    // Its number and hash are given anew.
    explicit AuditEntry(AuditRecord record) : record_{std::move(record)} {}

    AuditEntry& job(const JobId& id);
    // Whatever in `value` could pose as another detail becomes "_".
    AuditEntry& with(std::string_view key, std::string_view value);
    AuditEntry& with(std::string_view key, std::uint64_t value);
    AuditEntry& with(const FileInfo& file);

    // Within a transaction.
    void append_to(Database& database) const;

private:
    AuditRecord record_;
};

// The hash of `record`, given that of the one before it, which is empty for the first.
std::string chained_hash(const std::string& previous, const AuditRecord& record);

// Removes some of the records that are past their retention. Gives false if there was none.
void expire_audit(Database& database, Committer& commits, const Policy& policy,
                  const Then<bool>& done);

// These two may read the whole log: give them a connection and a thread of their own.
AuditPage read_audit(Database& database, const ReadAudit& request);
AuditChains verify_audit(Database& database);

}  // namespace cordon::collect
