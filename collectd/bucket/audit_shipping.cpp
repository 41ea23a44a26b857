#include "collectd/bucket/audit_shipping.hpp"

#include <fmt/core.h>
#include <sys/utsname.h>

#include <algorithm>

#include "collectd/store/calendar.hpp"
#include "common/error.hpp"

namespace cordon::collect {
namespace {

constexpr std::size_t audit_pages_at_once = 64;

// Read in full before any of it is sent, since a reader keeps SQLite's log from being written back.
class AuditShipment {
public:
    AuditShipment(Database& reader, AuditIndex shipped) : index{std::move(shipped)}, log_{reader} {
        // While this statement runs, the others see the same moment of the database.
        for (Rows heads = log_.query("SELECT tenant, number FROM audit_heads"); heads.next();)
            add_chain(heads.text(0), heads.number(1));
    }

    // By tenant and first number. A page with no record is to be deleted.
    std::map<std::pair<std::string, std::int64_t>, std::vector<ShippedRecord>> pages;
    AuditIndex index;
    bool is_complete = true;
    std::string forked_tenant;

private:
    void add_chain(const std::string& tenant, std::int64_t head) {
        const std::int64_t first =
            log_.number("SELECT min(number) FROM audit WHERE tenant = ?", tenant);
        const ShippedChain fresh{.first = first, .last = first - 1, .first_stored = first};
        ShippedChain chain = index.chains.contains(tenant) ? index.chains.at(tenant) : fresh;
        if (first == 0 || (chain.last >= first && !has_end_of(tenant, chain))) {
            forked_tenant = tenant;
            return;
        }
        // Only what the bucket's index has given up already.
        while (chain.first_stored < chain.first && has_room()) {
            const AuditSpan span = AuditSpan::around(chain.first_stored);
            add_page(tenant, span);
            chain.first_stored = std::min(span.last + 1, chain.first);
        }
        while (chain.last < head && has_room()) {
            const AuditSpan span = AuditSpan::around(std::max(chain.last + 1, first));
            chain.last = std::min(span.last, head);
            if (const auto& records = add_page(tenant, span); !records.empty()) {
                chain.last_hash = records.back().record.hash;
                chain.last_time = records.back().record.time;
            }
        }
        // The record that tells of a cut is at the chain's end.
        if (chain.last == head) chain.first = first;
        is_complete = is_complete && chain.last == head && chain.first_stored == chain.first;
        if (chain != fresh) index.chains[tenant] = chain;
    }

    [[nodiscard]] bool has_room() const { return pages.size() < audit_pages_at_once; }

    bool has_end_of(const std::string& tenant, const ShippedChain& chain) {
        return log_.number("SELECT 1 FROM audit WHERE tenant = ? AND number = ? AND hash = ?",
                           tenant, chain.last, chain.last_hash) != 0;
    }

    const std::vector<ShippedRecord>& add_page(const std::string& tenant, AuditSpan span) {
        std::vector<ShippedRecord> records;
        Rows row = log_.query(
            "SELECT number, time, event, uid, workspace, job, details, hash, serial FROM audit "
            "WHERE tenant = ? AND number BETWEEN ? AND ? ORDER BY number",
            tenant, span.first, span.last);
        while (row.next()) {
            AuditRecord record{tenant,      row.number(0), row.number(1), row.text(2), std::nullopt,
                               row.text(4), row.text(5),   row.text(6),   row.text(7)};
            if (!row.is_null(3)) record.uid = static_cast<std::uint32_t>(row.number(3));
            records.push_back({std::move(record), row.number(8)});
        }
        return pages[{tenant, span.first}] = std::move(records);
    }

    Database& log_;
};

std::string name_for_audit_index() {
    utsname host{};
    check(::uname(&host), "find the host's name");
    return host.nodename;
}

void remove_audit_pages(Bucket& bucket, const std::string& prefix) {
    bucket.list(prefix, [&](const ListedObject& page) { bucket.remove(page.key); });
}

// The index goes last, so that whoever comes next finishes what was cut short.
void expire_audit_of(Bucket& bucket, const std::string& host,
                     const std::function<std::int64_t(const std::string&)>& retention_seconds) {
    AuditIndex index = read_audit_index(bucket, host);
    std::vector<std::string> expired;
    for (const auto& [tenant, chain] : index.chains) {
        if (chain.last_time < now() - retention_seconds(tenant)) expired.push_back(tenant);
    }
    if (expired.empty()) return;
    if (expired.size() == index.chains.size()) {
        remove_audit_pages(bucket, audit_prefix(host));
        return bucket.remove(audit_index_key(host));
    }
    for (const std::string& tenant : expired) {
        remove_audit_pages(bucket, audit_prefix(bucket, host, tenant));
        index.chains.erase(tenant);
    }
    write_audit_index(bucket, host, index);
}

}  // namespace

bool AuditShipper::ship(Database& reader) {
    if (!index_) index_ = read_audit_index(bucket_, host_);
    AuditShipment shipment{reader, *index_};
    if (shipment.index != *index_) {
        for (const auto& [place, records] : shipment.pages) {
            const std::string key = audit_page_key(audit_prefix(bucket_, host_, place.first),
                                                   AuditSpan::around(place.second));
            records.empty() ? bucket_.remove(key) : write_audit_page(bucket_, key, records);
        }
        shipment.index.host_name = name_for_audit_index();
        index_.reset();  // unless the write is known to have gone through
        const auto etag = write_audit_index(bucket_, host_, shipment.index);
        if (!etag) return false;
        shipment.index.etag = *etag;
        index_ = std::move(shipment.index);
    }
    if (shipment.forked_tenant.empty()) return shipment.is_complete;
    throw std::runtime_error{fmt::format(
        "this host's audit chain of the tenant {} does not continue the one in the bucket, as "
        "after a restore, so it is not shipped. Save `cordon audit --json`, and let the host join "
        "anew with an empty /var/lib/cordon",
        shipment.forked_tenant)};
}

void expire_orphaned_audit(
    Bucket& bucket, const std::set<std::string>& live_hosts,
    const std::function<std::int64_t(const std::string& tenant)>& retention_seconds) {
    std::exception_ptr unreadable;  // one host's index must not keep the others' records
    for (const std::string& host : hosts_with_audit(bucket)) {
        try {
            if (!live_hosts.contains(host)) expire_audit_of(bucket, host, retention_seconds);
        } catch (const Undecipherable&) {
            unreadable = std::current_exception();
        }
    }
    if (unreadable) std::rethrow_exception(unreadable);
}

}  // namespace cordon::collect
