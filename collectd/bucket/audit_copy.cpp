#include "collectd/bucket/audit_copy.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "collectd/audit/audit.hpp"
#include "common/error.hpp"

namespace cordon::collect {
namespace {

// What read_audit() and verify_audit() need, and the pages that it came from.
constexpr const char* audit_copy_tables = R"sql(
PRAGMA synchronous = OFF;
CREATE TABLE audit (serial INTEGER PRIMARY KEY, tenant, number, time, event, uid, workspace, job,
                    details, hash, UNIQUE (tenant, number));
CREATE TABLE audit_heads (tenant PRIMARY KEY, number, hash);
CREATE TABLE pages (key PRIMARY KEY, etag, tenant, first, last);
)sql";

// As much of a page as the index vouches for.
struct IndexedPage {
    std::string etag;
    std::string tenant;
    std::int64_t first = 0;
    std::int64_t last = 0;
    bool operator==(const IndexedPage&) const = default;
};
using IndexedPages = std::map<std::string, IndexedPage>;  // by key

[[noreturn]] void refuse_unknown_audit_host(Bucket& bucket) {
    std::vector<std::string> known;
    for (const std::string& host : hosts_with_audit(bucket)) {
        try {
            known.push_back(fmt::format("{} ({})", host, read_audit_index(bucket, host).host_name));
        } catch (const Undecipherable&) {
            known.push_back(host + " (damaged)");
        }
    }
    throw Refusal{"not_found",
                  known.empty() ? "The bucket has no host's audit log yet."
                                : fmt::format("The bucket has no audit log of a host with that id. "
                                              "It has those of: {}.",
                                              fmt::join(known, ", "))};
}

AuditIndex required_audit_index(Bucket& bucket, const std::string& host) try {
    const bool may_be_an_id =
        host.size() <= 64 &&
        host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos;
    AuditIndex index = may_be_an_id ? read_audit_index(bucket, host) : AuditIndex{};
    if (index.etag.empty()) refuse_unknown_audit_host(bucket);
    return index;
} catch (const Undecipherable& error) {
    throw Refusal{"damaged", error.what()};
}

IndexedPages indexed_pages(Bucket& bucket, const std::string& host, const AuditIndex& index) {
    std::map<std::string, std::string> etags;
    bucket.list(audit_prefix(host), [&](const ListedObject& page) { etags[page.key] = page.etag; });
    IndexedPages pages;
    for (const auto& [tenant, chain] : index.chains) {
        const std::string prefix = audit_prefix(bucket, host, tenant);
        for (std::int64_t first = chain.first; first <= chain.last;) {
            const AuditSpan span = AuditSpan::around(first);
            if (const auto found = etags.find(audit_page_key(prefix, span)); found != etags.end())
                pages[found->first] = {found->second, tenant, first,
                                       std::min(span.last, chain.last)};
            first = span.last + 1;
        }
    }
    return pages;
}

// Leaves in `wanted` what the copy then lacks.
void drop_outdated_pages(Database& copy, IndexedPages& wanted) {
    IndexedPages held;
    for (Rows row = copy.query("SELECT key, etag, tenant, first, last FROM pages"); row.next();)
        held[row.text(0)] = {row.text(1), row.text(2), row.number(3), row.number(4)};
    for (const auto& [key, page] : held) {
        if (wanted.contains(key) && wanted.at(key) == page) {
            wanted.erase(key);
            continue;
        }
        copy.run("DELETE FROM audit WHERE tenant = ? AND number BETWEEN ? AND ?", page.tenant,
                 page.first, page.last);
        copy.run("DELETE FROM pages WHERE key = ?", key);
    }
}

void copy_audit_page(Bucket& bucket, const std::string& key, const IndexedPage& page,
                     Database& copy) {
    std::vector<ShippedRecord> records;
    try {
        records = read_audit_page(bucket, key);
    } catch (const Undecipherable&) {
        return;  // verifying finds the gap
    }
    copy.transact([&] {
        for (const auto& [record, serial] : records) {
            if (record.number < page.first || record.number > page.last) continue;
            copy.run("REPLACE INTO audit VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", serial,
                     page.tenant, record.number, record.time, record.event, record.uid,
                     record.workspace, record.job, record.details, record.hash);
        }
        copy.run("INSERT INTO pages VALUES (?, ?, ?, ?, ?)", key, page.etag, page.tenant,
                 page.first, page.last);
    });
}

}  // namespace

AuditCopy::AuditCopy(Bucket& bucket, std::string scratch_path)
    : bucket_{bucket}, path_{std::move(scratch_path)} {
    discard();
}

// Only a request's first page is worth a listing of the bucket.
AuditPage AuditCopy::read(const ReadAudit& request) {
    const std::lock_guard lock{mutex_};
    used_at_ = std::chrono::steady_clock::now();
    const bool goes_on = copy_ && request.after != 0 && request.host == host_;
    return read_audit(goes_on ? *copy_ : refresh(request.host), request);
}

AuditChains AuditCopy::verify(const std::string& host) {
    const std::lock_guard lock{mutex_};
    used_at_ = std::chrono::steady_clock::now();
    AuditChains found = verify_audit(refresh(host));
    const auto is_intact = [](const AuditChain& chain) { return chain.problem.empty(); };
    // The host's retention may have cut a chain while it was being copied.
    return std::ranges::all_of(found.chains, is_intact) ? found : verify_audit(refresh(host));
}

Database& AuditCopy::refresh(const std::string& host) {
    const AuditIndex index = required_audit_index(bucket_, host);
    IndexedPages wanted = indexed_pages(bucket_, host, index);
    if (host != host_ || !copy_) {
        discard();
        copy_.emplace(path_, Database::Access::write).script(audit_copy_tables);
    }
    host_.clear();
    Database& copy = *copy_;
    drop_outdated_pages(copy, wanted);
    for (const auto& [key, page] : wanted) copy_audit_page(bucket_, key, page, copy);
    copy.run("DELETE FROM audit_heads");
    for (const auto& [tenant, chain] : index.chains)
        copy.run("INSERT INTO audit_heads VALUES (?, ?, ?)", tenant, chain.last, chain.last_hash);
    host_ = host;
    return copy;
}

void AuditCopy::discard_if_unused_for(std::chrono::steady_clock::duration time) {
    const std::unique_lock lock{mutex_, std::try_to_lock};
    if (lock && copy_ && std::chrono::steady_clock::now() - used_at_ >= time) discard();
}

void AuditCopy::discard() {
    copy_.reset();
    host_.clear();
    for (const char* suffix : {"", "-wal", "-shm"}) ::unlink((path_ + suffix).c_str());
}

}  // namespace cordon::collect
