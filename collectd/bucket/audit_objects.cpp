#include "collectd/bucket/audit_objects.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "common/error.hpp"

namespace cordon::collect {
namespace {

constexpr int audit_format = 1;

std::string audit_object_of(nlohmann::json fields) {
    fields["format"] = audit_format;
    std::string bytes;
    nlohmann::json::to_cbor(fields, bytes);
    return bytes;
}

nlohmann::json audit_fields_in(const std::string& bytes) {
    nlohmann::json fields = nlohmann::json::from_cbor(bytes);
    if (fields.at("format") != audit_format) {
        throw Refusal{"unavailable",
                      "A later release of Cordon wrote that audit log; upgrade this host."};
    }
    return fields;
}

}  // namespace

std::string audit_index_key(const std::string& host) {
    return "audit/hosts/" + host;
}

std::string audit_prefix(const std::string& host) {
    return "audit/" + host + '/';
}

std::string audit_prefix(const Bucket& bucket, const std::string& host, const std::string& tenant) {
    return audit_prefix(host) + bucket.alias(tenant) + '/';
}

std::string audit_page_key(const std::string& chain_prefix, AuditSpan span) {
    return fmt::format("{}{:010}", chain_prefix, span.first / AuditSpan::size);
}

std::vector<std::string> hosts_with_audit(Bucket& bucket) {
    const std::string prefix = audit_index_key("");
    std::vector<std::string> hosts;
    bucket.list(prefix,
                [&](const auto& found) { hosts.push_back(found.key.substr(prefix.size())); });
    return hosts;
}

AuditIndex read_audit_index(Bucket& bucket, const std::string& host) {
    const Bucket::Object object = bucket.get(audit_index_key(host));
    if (object.state != Fetched::State::found) return {};
    const nlohmann::json fields = audit_fields_in(object.text);
    AuditIndex index{.host_name = fields.at("host_name"), .etag = object.etag};
    for (const auto& [tenant, chain] : fields.at("chains").items()) {
        index.chains[tenant] = {chain.at("first"), chain.at("last"), chain.at("last_hash"),
                                chain.at("last_time"), chain.at("first_stored")};
    }
    return index;
}

std::optional<std::string> write_audit_index(Bucket& bucket, const std::string& host,
                                             const AuditIndex& index) {
    nlohmann::json chains = nlohmann::json::object();
    for (const auto& [tenant, chain] : index.chains) {
        chains[tenant] = {{"first", chain.first},
                          {"last", chain.last},
                          {"last_hash", chain.last_hash},
                          {"last_time", chain.last_time},
                          {"first_stored", chain.first_stored}};
    }
    return bucket.put(audit_index_key(host),
                      audit_object_of({{"host_name", index.host_name}, {"chains", chains}}),
                      index.etag);
}

std::vector<ShippedRecord> read_audit_page(Bucket& bucket, const std::string& key) {
    const Bucket::Object object = bucket.get(key);
    if (object.state != Fetched::State::found) return {};
    const nlohmann::json fields = audit_fields_in(object.text);
    std::vector<ShippedRecord> records;
    for (const nlohmann::json& one : fields.at("records")) {
        AuditRecord record{one.at("tenant"), one.at("number"),  one.at("time"),
                           one.at("event"),  std::nullopt,      one.at("workspace"),
                           one.at("job"),    one.at("details"), one.at("hash")};
        if (one.contains("uid")) record.uid = one.at("uid").get<std::uint32_t>();
        records.push_back({std::move(record), one.at("serial")});
    }
    return records;
}

void write_audit_page(Bucket& bucket, const std::string& key,
                      const std::vector<ShippedRecord>& records) {
    nlohmann::json list = nlohmann::json::array();
    for (const auto& [record, serial] : records) {
        list.push_back({{"tenant", record.tenant},
                        {"number", record.number},
                        {"time", record.time},
                        {"event", record.event},
                        {"workspace", record.workspace},
                        {"job", record.job},
                        {"details", record.details},
                        {"hash", record.hash},
                        {"serial", serial}});
        if (record.uid) list.back()["uid"] = *record.uid;
    }
    bucket.put(key, audit_object_of({{"records", list}}));
}

}  // namespace cordon::collect
