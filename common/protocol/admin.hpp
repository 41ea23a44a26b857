// collect.sock: what root can ask about the store. Times are seconds since 1970.
#pragma once

#include "common/protocol/store.hpp"

namespace cordon {

using QuarantineId = Id<struct QuarantineKind>;

struct QuarantinedFile {
    QuarantineId id;
    std::string tenant;
    std::string workspace;
    JobId job;
    Rejection rejection;
    std::uint64_t size = 0;
    std::string sha256;
    std::int64_t created_at = 0;
    std::int64_t expires_at = 0;
    CORDON_FIELDS(id, tenant, workspace, job, rejection, size, sha256, created_at, expires_at)
};

// An empty member matches everything.
struct QuarantineFilter {
    std::string id;
    std::string tenant;
    std::string job;
    CORDON_FIELDS(id, tenant, job)
};

struct QuarantinePage {
    std::vector<QuarantinedFile> files;  // the oldest first
    std::int64_t next = 0;               // the `after` of the next page; 0 at the end
    CORDON_FIELDS(files, next)
};

struct ListQuarantine {
    static constexpr MessageKind kind = 500;
    using Reply = QuarantinePage;
    QuarantineFilter filter;
    std::int64_t after = 0;
    CORDON_FIELDS(filter, after)
};

struct ExportedFile {
    QuarantinedFile file;
    Fd content;  // read-only
    CORDON_FIELDS(file, content)
};

struct ExportQuarantined {
    static constexpr MessageKind kind = 501;
    using Reply = ExportedFile;
    QuarantineId id;
    CORDON_FIELDS(id)
};

struct Purged {
    std::uint64_t files = 0;
    std::uint64_t bytes = 0;
    CORDON_FIELDS(files, bytes)
};

// Removes one page of the matching files. Ask again until none goes.
struct PurgeQuarantine {
    static constexpr MessageKind kind = 502;
    using Reply = Purged;
    QuarantineFilter filter;
    CORDON_FIELDS(filter)
};

struct AuditRecord {
    std::string tenant;
    std::int64_t number = 0;  // in the tenant's chain, from 1
    std::int64_t time = 0;
    std::string event;
    std::optional<std::uint32_t> uid;  // absent if Cordon acted by itself
    std::string workspace;
    std::string job;
    std::string details;  // "key=value key=value"
    std::string hash;
    CORDON_FIELDS(tenant, number, time, event, uid, workspace, job, details, hash)
};

struct AuditPage {
    std::vector<AuditRecord> records;  // the oldest first
    std::int64_t next = 0;             // the `after` of the next page; 0 at the end
    CORDON_FIELDS(records, next)
};

struct ReadAudit {
    static constexpr MessageKind kind = 503;
    using Reply = AuditPage;
    std::string tenant;     // empty for all
    std::string job;        // likewise
    std::string workspace;  // likewise
    std::int64_t since = 0;
    std::int64_t after = 0;
    std::string host;  // whose chains are read from the bucket; empty for this store's
    CORDON_FIELDS(tenant, job, workspace, since, after, host)
};

struct AuditChain {
    std::string tenant;
    std::uint64_t records = 0;  // those found sound
    std::int64_t last_number = 0;
    std::string last_hash;
    std::string problem;  // the first; empty if there is none
    CORDON_FIELDS(tenant, records, last_number, last_hash, problem)
};

struct AuditChains {
    std::vector<AuditChain> chains;
    CORDON_FIELDS(chains)
};

struct VerifyAudit {
    static constexpr MessageKind kind = 504;
    using Reply = AuditChains;
    std::string host;  // as in ReadAudit
    CORDON_FIELDS(host)
};

struct StoreMetrics {
    std::string text;  // in Prometheus' text format
    CORDON_FIELDS(text)
};

struct GetStoreMetrics {
    static constexpr MessageKind kind = 505;
    using Reply = StoreMetrics;
    static CORDON_FIELDS()
};

struct AuditSize {
    std::string tenant;
    std::uint64_t bytes = 0;  // as limits.audit counts them
    CORDON_FIELDS(tenant, bytes)
};

struct StoreState {
    std::uint64_t set_aside = 0;
    std::vector<AuditSize> audits;
    CORDON_FIELDS(set_aside, audits)
};

// Fails, with the cause and the remedy, if the database is damaged.
struct VerifyDatabase {
    static constexpr MessageKind kind = 506;
    using Reply = StoreState;
    bool thorough = false;  // also compares each index with its table
    CORDON_FIELDS(thorough)
};

struct DamagedFile {
    std::string id;  // a session's is its name
    std::string tenant;
    std::string workspace;
    std::string key;  // "file_id", "quarantine_id" or "session"
    std::string path;
    std::string problem;
    CORDON_FIELDS(id, tenant, workspace, key, path, problem)
};

struct VerifiedFiles {
    std::uint64_t blobs = 0;
    std::uint64_t bytes = 0;
    std::vector<DamagedFile> damaged;
    std::string next;  // the `after` of the next page; empty at the end
    CORDON_FIELDS(blobs, bytes, damaged, next)
};

struct VerifyFiles {
    static constexpr MessageKind kind = 507;
    using Reply = VerifiedFiles;
    bool thorough = false;  // also reads those whose size and time are unchanged
    std::string after;
    CORDON_FIELDS(thorough, after)
};

}  // namespace cordon
