#include "cli/admin/policy_text.hpp"

#include <toml++/toml.h>

#include <optional>
#include <sstream>

#include "common/mcp/text.hpp"

namespace cordon::cli {
namespace {

std::string duration_text(Duration duration) {
    using namespace std::chrono_literals;
    for (const auto& [unit, name] : std::initializer_list<std::pair<Duration, const char*>>{
             {24h, "d"}, {1h, "h"}, {1s, "s"}}) {
        if (duration % unit == 0s) return std::to_string(duration / unit) + name;
    }
    return std::to_string(duration.count()) + "ms";
}

// Writes one table, in the words of Section, which reads one.
class Writer {
public:
    Writer(toml::table& table, bool with_units) : table_{table}, with_units_{with_units} {}

    Writer table(const std::string& key) {
        return {*table_.insert(key, toml::table{}).first->second.as_table(), with_units_};
    }
    Writer another_table(const std::string& key) {
        toml::array& all = *table_.insert(key, toml::array{}).first->second.as_array();
        all.push_back(toml::table{});
        return {*all.back().as_table(), with_units_};
    }
    void flag(const char* key, bool value) { table_.insert(key, value); }
    void fraction(const char* key, double value) { table_.insert(key, value); }
    void count(const char* key, std::uint64_t value) {
        table_.insert(key, static_cast<std::int64_t>(value));
    }
    void text(const char* key, const std::string& value) {
        if (!value.empty()) table_.insert(key, value);
    }
    void size(const char* key, std::uint64_t bytes) {
        if (with_units_ && bytes > 0) return text(key, mcp::size_text(bytes));
        count(key, bytes);
    }
    void duration(const char* key, Duration value) {
        if (with_units_) return text(key, duration_text(value));
        fraction(key, std::chrono::duration<double>{value}.count());
    }
    void list(const char* key, const std::vector<Setting>& settings) {
        toml::array texts;
        for (const Setting& setting : settings) texts.push_back(setting.text);
        table_.insert(key, std::move(texts));
    }

private:
    toml::table& table_;
    bool with_units_;
};

void write_job_limits(Writer table, const Limits& limits) {
    table.fraction("cpus", limits.cpus);
    table.size("memory", limits.memory);
    table.duration("wall_time", limits.wall_time);
    table.count("processes", limits.processes);
    table.size("scratch", limits.scratch);
    table.count("scratch_files", limits.scratch_files);
    table.size("output", limits.output);
    table.count("output_files", limits.output_files);
    table.size("input", limits.input);
    table.size("io", limits.io);
    table.count("open_files", limits.open_files);
    table.size("file_size", limits.file_size);
    table.size("code", limits.code);
    table.size("stdout", limits.captured);
    table.size("log_rate", limits.log_rate);
    table.count("concurrent_jobs", limits.concurrent_jobs);
    table.count("queued_jobs", limits.queued_jobs);
}

void write(Writer table, const Size& size) {
    table.text("description", size.description);
    table.text("scratch_on", size.limits.on_disk ? "disk" : "memory");
    write_job_limits(table, size.limits);
}

void write(Writer table, const Limits& limits) {
    write_job_limits(table, limits);
    table.size("request", limits.request);
    table.count("jobs_per_minute", limits.jobs_per_minute);
    table.size("storage", limits.storage);
    table.size("workspace_storage", limits.workspace_storage);
    table.size("job_records", limits.job_records);
    table.size("audit", limits.audit);
    table.size("session", limits.session);
}

void write(Writer table, const ArtifactPolicy& artifacts) {
    table.text("active_content", artifacts.active_content);
    table.list("allow_types", artifacts.allow_types);
    table.count("max_expansion", artifacts.max_expansion);
    table.list("scan_rules", artifacts.scan_rules);
}

void write(Writer table, const Retention& retention) {
    table.duration("files", retention.files);
    table.duration("jobs", retention.jobs);
    table.duration("quarantine", retention.quarantine);
    table.duration("audit", retention.audit);
    table.duration("sessions", retention.sessions);
}

void write(Writer table, const EgressPolicy& egress) {
    table.list("allow", egress.allow);
    table.list("allow_private", egress.allow_private);
    table.size("max_request", egress.max_request);
    table.size("max_response", egress.max_response);
    table.count("max_connections", egress.max_connections);
    table.duration("timeout", egress.timeout);
}

void write(Writer table, const OperationParam& param) {
    table.text("description", param.description);
    table.text("in", param.in);
    table.flag("required", param.required);
    table.size("max_length", param.max_length);
    table.text("pattern", param.pattern.text);
    table.list("choices", param.choices);
}

void write(Writer table, const Operation& operation) {
    table.text("description", operation.description);
    table.text("method", operation.method);
    table.text("url", operation.url.text);
    table.text("header", operation.header.text);
    table.text("secret", operation.secret.text);
    table.text("ca_file", operation.ca_file.text);
    table.count("max_calls", operation.max_calls);
    table.size("max_request", operation.max_request);
    table.size("max_response", operation.max_response);
    for (const auto& [name, param] : operation.params) {
        write(table.table("params").table(name), param);
    }
}

void write(Writer table, const AccessRule& rule) {
    table.text("issuer", rule.issuer.text);
    table.list("audience", rule.audience);
    table.text("public_key", rule.public_key.text);
    table.list("scopes", rule.scopes);
    for (const auto& [path, value] : rule.claims) {
        std::optional<Writer> claims = table.table("claims");
        for (std::size_t depth = 0; depth + 1 < path.size(); ++depth) {
            claims.emplace(claims->table(path[depth]));
        }
        claims->text(path.back().c_str(), value);
    }
}

void write(Writer table, const GatewayPolicy& gateway) {
    table.list("listen", gateway.listen);
    table.text("url", gateway.url.text);
    table.text("certificate", gateway.certificate.text);
    table.text("private_key", gateway.private_key.text);
    table.flag("behind_proxy", gateway.behind_proxy);
    table.list("allowed_origins", gateway.allowed_origins);
    table.count("max_connections", gateway.max_connections);
}

void write(Writer table, const BucketPolicy& bucket) {
    table.text("endpoint", bucket.endpoint.text);
    table.text("name", bucket.name);
    table.text("prefix", bucket.prefix);
    table.text("region", bucket.region);
    table.text("ca_file", bucket.ca_file.text);
    table.size("cache", bucket.cache);
    table.duration("host_timeout", bucket.host_timeout);
}

void write(Writer table, const BatchPolicy& batch) {
    table.list("sizes", batch.sizes);
    table.list("options", batch.options);
}

void write(Writer table, const HostPolicy& host) {
    table.count("concurrent_jobs", host.concurrent_jobs);
    table.count("queued_jobs", host.queued_jobs);
    table.count("sized_jobs", host.sized_jobs);
    table.size("scratch", host.scratch);
    table.count("templates", host.templates);
    table.count("ready_workers", host.ready_workers);
    table.duration("template_idle", host.template_idle);
    table.count("first_uid", host.first_uid);
    table.size("quarantine", host.quarantine);
    table.text("clamd", host.clamd);
}

toml::table to_table(const TenantPolicy& tenant, const Policy* whole, bool with_units) {
    toml::table table;
    Writer top{table, with_units};
    top.list("users", tenant.users);
    top.list("groups", tenant.groups);
    top.text("isolation", tenant.isolation);
    top.text("image", tenant.image);
    top.flag("require_workspace", tenant.require_workspace);
    top.table("microvm").text("accelerator", tenant.accelerator);
    write(top.table("limits"), tenant.limits);
    for (const auto& [name, size] : tenant.sizes) write(top.table("sizes").table(name), size);
    write(top.table("artifacts"), tenant.artifacts);
    write(top.table("retention"), tenant.retention);
    write(top.table("egress"), tenant.egress);
    for (const auto& [name, operation] : tenant.operations) {
        write(top.table("operations").table(name), operation);
    }
    for (const AccessRule& rule : tenant.access) {
        write(tenant.access.size() == 1 ? top.table("access") : top.another_table("access"), rule);
    }
    top.table("links").duration("lifetime", tenant.links.lifetime);
    if (whole != nullptr) {
        write(top.table("host"), whole->host);
        write(top.table("gateway"), whole->gateway);
        if (!whole->bucket.name.empty()) {
            write(top.table("bucket"), whole->bucket);
            write(top.table("batch"), whole->batch);
        }
    }
    return table;
}

}  // namespace

std::string policy_as_toml(const TenantPolicy& tenant, const Policy* whole) {
    const toml::table table = to_table(tenant, whole, true);
    std::ostringstream text;
    text << toml::toml_formatter{table, toml::format_flags::allow_unicode_strings} << '\n';
    return text.str();
}

std::string policy_as_json(const TenantPolicy& tenant, const Policy* whole) {
    const toml::table table = to_table(tenant, whole, false);
    std::ostringstream text;
    text << toml::json_formatter{table} << '\n';
    return text.str();
}

}  // namespace cordon::cli
