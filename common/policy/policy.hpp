// What the admin allows. Sizes are in bytes. The values here are the defaults; docs/policy.md
// explains each key.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace cordon {

using Duration = std::chrono::milliseconds;

inline constexpr std::uint64_t kib = 1024;
inline constexpr std::uint64_t mib = 1024 * kib;
inline constexpr std::uint64_t gib = 1024 * mib;

// Reads "FILE:LINE: KEY: what is wrong".
class PolicyError : public std::runtime_error {
public:
    PolicyError(const std::string& where, const std::string& problem)
        : std::runtime_error{where + ": " + problem} {}
};

// Faults that each concern one tenant only. It reads as the first of them.
class TenantErrors : public PolicyError {
public:
    using ByTenant = std::map<std::string, PolicyError>;
    explicit TenantErrors(ByTenant errors)
        : PolicyError{errors.begin()->second},
          errors_{std::make_shared<ByTenant>(std::move(errors))} {}
    [[nodiscard]] const ByTenant& by_tenant() const { return *errors_; }

private:
    std::shared_ptr<const ByTenant> errors_;  // copying an exception must not throw
};

// A value whose meaning is checked after loading, with the "FILE:LINE: KEY" to blame.
struct Setting {
    std::string text;
    std::string where;
};

struct Limits {
    double cpus = 2;
    std::uint64_t memory = gib;
    Duration wall_time = std::chrono::seconds{60};
    std::uint64_t processes = 128;
    std::uint64_t scratch = 512 * mib;
    std::uint64_t scratch_files = 65536;
    std::uint64_t output = 256 * mib;
    std::uint64_t output_files = 256;
    std::uint64_t input = 2 * gib;
    std::uint64_t io = 0;  // read from disk each second; 0 is no limit
    std::uint64_t open_files = 1024;
    std::uint64_t file_size = 2 * gib;
    std::uint64_t code = mib;
    std::uint64_t request = 16 * mib;
    std::uint64_t captured = 16 * mib;  // the key `stdout`: kept of each of the two streams
    std::uint64_t log_rate = 64 * mib;  // read from those streams each second
    std::uint64_t concurrent_jobs = 4;
    std::uint64_t queued_jobs = 64;
    std::uint64_t jobs_per_minute = 6000;
    std::uint64_t storage = 10 * gib;
    std::uint64_t workspace_storage = 10 * gib;
    std::uint64_t job_records = gib;
    std::uint64_t audit = 4 * gib;
    std::uint64_t session = gib;
    bool on_disk = false;  // scratch and output; only a size can say so
    bool operator==(const Limits&) const = default;
};

using LimitChanges = std::vector<std::function<void(Limits&)>>;

// One [sizes.NAME] table.
struct Size {
    std::string description;
    std::string where;    // it was last written
    LimitChanges stated;  // apart, since a tenant's file may change the limits below them
    Limits limits;        // the tenant's, with those
};

struct ArtifactPolicy {
    std::string active_content = "download";
    std::vector<Setting> allow_types;  // empty allows every type
    std::uint64_t max_expansion = 100;
    std::vector<Setting> scan_rules;
};

struct Retention {
    Duration files = std::chrono::days{7};
    Duration jobs = std::chrono::days{7};
    Duration quarantine = std::chrono::days{7};
    Duration audit = std::chrono::days{365};
    Duration sessions = std::chrono::days{7};
};

struct EgressPolicy {
    std::vector<Setting> allow;
    std::vector<Setting> allow_private;
    std::uint64_t max_request = 16 * mib;
    std::uint64_t max_response = 256 * mib;
    std::uint64_t max_connections = 256;
    Duration timeout = std::chrono::seconds{30};
};

struct OperationParam {
    std::string description;
    std::string in = "auto";  // or "path", "query" or "body"
    bool required = false;
    std::uint64_t max_length = 4096;
    Setting pattern;
    std::vector<Setting> choices;
};

struct Operation {
    std::string description;
    std::string method = "GET";
    Setting url;  // never shown to an agent
    Setting header;
    Setting secret;
    Setting ca_file;
    std::map<std::string, OperationParam> params;
    std::uint64_t max_calls = 100;  // this and the sizes are totals for one job
    std::uint64_t max_request = mib;
    std::uint64_t max_response = 256 * mib;

    // A call cannot leave out what the URL has a place for.
    [[nodiscard]] bool needs(const std::string& param) const {
        return params.at(param).required || url.text.find('{' + param + '}') != std::string::npos;
    }
};

// One [access] table: whose tokens a tenant accepts.
struct AccessRule {
    Setting issuer;
    std::vector<Setting> audience;
    // By a claim's name, and then by those of the members within it.
    std::map<std::vector<std::string>, std::string> claims;
    Setting public_key;           // PEM; empty for the keys that the issuer publishes
    std::vector<Setting> scopes;  // what clients are told to ask the issuer for
};

struct LinkPolicy {
    Duration lifetime = std::chrono::minutes{10};  // 0 turns links off
};

struct TenantPolicy {
    std::vector<Setting> users;  // names or numbers
    std::vector<Setting> groups;
    std::string isolation = "namespace";
    std::string accelerator = "kvm";
    std::string image = "default";
    bool require_workspace = false;
    Limits limits;
    std::map<std::string, Size> sizes;
    ArtifactPolicy artifacts;
    Retention retention;
    EgressPolicy egress;
    std::map<std::string, Operation> operations;
    std::vector<AccessRule> access;  // never in the defaults
    LinkPolicy links;

    [[nodiscard]] bool reaches_out() const { return !egress.allow.empty() || !operations.empty(); }
    [[nodiscard]] bool offers(const std::string& size) const {
        return size.empty() || sizes.contains(size);
    }
    // The tenant's own for no size, and for one that a reload has removed.
    [[nodiscard]] const Limits& limits_of(const std::string& size) const;
    // Throws Refusal `invalid_argument`, which lists the sizes.
    void require_size(const std::string& size) const;
    // That any of its jobs may have.
    [[nodiscard]] std::uint64_t largest_input() const;
};

// The table [host], which only defaults.toml may have.
struct HostPolicy {
    std::uint64_t concurrent_jobs = 16;
    std::uint64_t queued_jobs = 512;
    std::uint64_t sized_jobs = 4;       // at once, beside those
    std::uint64_t scratch = 256 * gib;  // on disk, for all of them
    std::uint64_t templates = 8;
    std::uint64_t ready_workers = 4;  // the most for one template
    Duration template_idle = std::chrono::minutes{30};
    std::uint64_t first_uid = 0x70000000;
    std::uint64_t quarantine = 2 * gib;
    std::string clamd;  // the path of its socket
};

// The table [gateway], which only defaults.toml may have.
struct GatewayPolicy {
    // Each is "HOST:PORT", with an IPv6 address in brackets, or a socket's absolute path. All are
    // on this host alone, unless there is a certificate or a proxy.
    std::vector<Setting> listen{{"127.0.0.1:8750", "gateway.listen"}};
    Setting url;          // empty, or without a slash at its end
    Setting certificate;  // this and the key are absolute paths, or both empty
    Setting private_key;
    bool behind_proxy = false;
    std::vector<Setting> allowed_origins;  // "https://HOST[:PORT]", in lower case
    std::uint64_t max_connections = 4096;
};

// The table [bucket], which only defaults.toml may have.
struct BucketPolicy {
    Setting endpoint;    // without a slash at its end
    std::string name;    // empty if there is no bucket
    std::string prefix;  // empty, or with a slash at its end
    std::string region = "us-east-1";
    Setting ca_file;
    std::uint64_t cache = 20 * gib;
    Duration host_timeout = std::chrono::seconds{30};
};

// The table [batch], likewise.
struct BatchPolicy {
    std::vector<Setting> sizes;    // whose jobs wait in Slurm's queue
    std::vector<Setting> options;  // for sbatch, each like "--partition=cordon"
};

// Whoever holds one of these keeps that policy through a reload.
using TenantPolicyPtr = std::shared_ptr<const TenantPolicy>;

// Whom a faulty file means, as far as that can be made out.
struct Members {
    std::vector<Setting> users;
    std::vector<Setting> groups;
    std::vector<Setting> perhaps;  // each may be meant as a user or as a group
    bool anyone = false;           // nobody can be ruled out
};

// A tenant that is out of service, since its file is faulty.
struct Outage {
    std::string cause;  // as a PolicyError reads
    Members members;
    std::vector<AccessRule> access;  // as far as it can be read, so only for refusing tokens

    // What its users are told.
    [[nodiscard]] std::string explanation() const;
};

struct Policy {
    HostPolicy host;
    GatewayPolicy gateway;
    BucketPolicy bucket;
    BatchPolicy batch;
    TenantPolicyPtr defaults;
    std::map<std::string, TenantPolicyPtr> tenants;  // those in service
    std::map<std::string, Outage> outages;
    std::vector<PolicyError> faults;  // the outages' causes, and names that two files claim

    // Null for a tenant that is out of service, and for a name that is neither a file's nor a
    // private tenant's.
    [[nodiscard]] TenantPolicyPtr find(const std::string& tenant) const;
    // Throws Refusal `unavailable`, with the cause, where find() gives null.
    [[nodiscard]] TenantPolicyPtr require(const std::string& tenant) const;
    // Its limits and retention are then unknown: the defaults are no stand-in for them.
    [[nodiscard]] bool is_out_of_service(const std::string& tenant) const {
        return outages.contains(tenant);
    }

    // `check` throws PolicyError. That for the defaults passes through; those for the tenants are
    // thrown together, as TenantErrors.
    void check_each(const std::function<void(const TenantPolicyPtr&)>& check) const;
    void take_out_of_service(const TenantErrors& errors);
};

// A user whom no file names is the tenant "uid:NUMBER", which no file can be called.
inline constexpr std::string_view private_tenant_prefix = "uid:";

// Reads DIRECTORY/defaults.toml and DIRECTORY/tenants.d/*.toml. A fault in a tenant's file is noted
// in the result; any other throws PolicyError.
Policy salvage_policy(const std::string& directory);
// The same, but every fault throws.
Policy load_policy(const std::string& directory);

// Whether keys that come from there can be trusted: it is https, or http to this host's loopback.
bool is_trustworthy_url(std::string_view url);

// A fault as an agent may read it: in ASCII, and with files' names in place of their paths.
std::string without_paths(std::string_view fault);

}  // namespace cordon
