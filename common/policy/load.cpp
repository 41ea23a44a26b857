#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <optional>
#include <set>

#include "common/footprint.hpp"
#include "common/io.hpp"
#include "common/policy/members.hpp"
#include "common/policy/policy.hpp"
#include "common/policy/section.hpp"
#include "common/protocol/sandbox.hpp"

namespace cordon {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t longest_file = 16 * mib;
constexpr std::uint64_t most_templates = 128;

// A third of the memory, for templates of 160 MiB.
std::uint64_t templates_that_fit() {
    const std::uint64_t memory = ::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE);
    return std::clamp<std::uint64_t>(memory / 3 / (160 * mib), HostPolicy{}.templates,
                                     most_templates);
}

void read_host(Section& table, HostPolicy& host) {
    table.count("concurrent_jobs", host.concurrent_jobs, {1, 512});
    table.count("queued_jobs", host.queued_jobs, {0, 4096});
    table.count("sized_jobs", host.sized_jobs, {1, 512});
    table.size("scratch", host.scratch, {0});
    table.count("templates", host.templates, {1, most_templates});
    table.count("ready_workers", host.ready_workers, {0, 64});
    table.duration("template_idle", host.template_idle);
    table.count("first_uid", host.first_uid, {lowest_first_uid, highest_first_uid});
    table.size("quarantine", host.quarantine, {0});
    table.text("clamd", host.clamd);
}

// Its jobs would wait for ever.
void require_room_for_sizes(const TenantPolicy& tenant, const HostPolicy& host) {
    for (const auto& [name, size] : tenant.sizes) {
        const std::uint64_t disk = footprint_of(tenant, name).disk();
        if (disk <= host.scratch) continue;
        throw PolicyError{size.where, "its scratch and output take " +
                                          std::to_string(disk / mib + 1) +
                                          "MiB of disk; lower them, or raise host.scratch"};
    }
}

// A link that leads nowhere counts, so that it is an error and not a policy of built-in values.
bool is_there(const fs::path& path) {
    return fs::exists(fs::symlink_status(path));
}

PolicyError unreadable(const fs::path& path, const std::error_code& reason) {
    return {path, reason.message() + "; every user must be able to read it"};
}

std::string read_policy_file(const fs::path& file) try {
    return read_whole(open_path(file, O_RDONLY | O_NONBLOCK), longest_file);
} catch (const std::length_error& error) {
    throw PolicyError{file, std::string{error.what()} + "; a policy's file is text of a few lines"};
} catch (const std::system_error& error) {
    throw unreadable(file, error.code());
}

// Editors' backups and dpkg's leftovers are hidden or end otherwise.
std::set<fs::path> tenant_files(const fs::path& directory) {
    std::set<fs::path> files;
    if (!is_there(directory)) return files;
    for (const auto& entry : fs::directory_iterator{directory}) {
        const fs::path& file = entry.path();
        if (file.extension() == ".toml" && !file.filename().string().starts_with('.')) {
            files.insert(file);
        }
    }
    return files;
}

// Neither tenant is out of service for it: Tenancy refuses just those whom both claim.
void claim(std::map<std::string, std::string>& owners, const std::vector<Setting>& names,
           const std::string& tenant, Policy& policy) {
    for (const Setting& name : names) {
        const std::string& owner = owners.emplace(name.text, tenant).first->second;
        if (owner == tenant) continue;
        policy.faults.emplace_back(name.where, "\"" + name.text +
                                                   "\" already belongs to the tenant " + owner +
                                                   "; remove it from one of the two files");
    }
}

void add_tenant(const fs::path& file, Policy& policy) {
    const bool is_well_named = is_plain_name(file.stem().string());
    // With its ending, a bad name cannot be that of any other tenant.
    const std::string name = is_well_named ? file.stem() : file.filename();
    std::optional<std::string> text;
    try {
        text = read_policy_file(file);
        if (!is_well_named) {
            throw PolicyError{file, "name the file with up to 64 letters, digits, '-' and '_'"};
        }
        TenantPolicy tenant = *policy.defaults;
        tenant.users.clear();
        tenant.groups.clear();
        Section::read(*text, file, [&](Section& top) {
            for (const char* table : {"bucket", "batch"}) {
                if (top.has(table)) top.fail(table, "is for all tenants; move it to defaults.toml");
            }
            read_tenant(top, tenant);
        });
        require_room_for_sizes(tenant, policy.host);
        policy.tenants[name] = std::make_shared<TenantPolicy>(std::move(tenant));
    } catch (const PolicyError& error) {
        policy.outages[name] = {error.what(),
                                text ? members_in(*text, file) : Members{.anyone = true},
                                salvage_access(text.value_or(""))};
        policy.faults.push_back(error);
    }
}

void read_tenants(const fs::path& directory, Policy& policy) {
    for (const fs::path& file : tenant_files(directory)) add_tenant(file, policy);
    std::map<std::string, std::string> user_owners;
    std::map<std::string, std::string> group_owners;
    for (const auto& [name, tenant] : policy.tenants) {
        claim(user_owners, tenant->users, name, policy);
        claim(group_owners, tenant->groups, name, policy);
    }
}

}  // namespace

Policy salvage_policy(const std::string& directory) try {
    Policy policy;
    policy.host.templates = templates_that_fit();
    TenantPolicy defaults;
    if (const std::string file = directory + "/defaults.toml"; is_there(file)) {
        Section::read(read_policy_file(file), file, [&](Section& top) {
            // Every tenant would inherit it, and a token that two accept is refused.
            if (top.has("access")) {
                top.fail("access",
                         "belongs in the file of the tenant that accepts those tokens, "
                         "tenants.d/NAME.toml");
            }
            read_tenant(top, defaults);
            top.table("gateway", [&](Section& table) { read_gateway(table, policy.gateway); });
            read_bucket(top, policy);
            top.table("host", [&](Section& table) { read_host(table, policy.host); });
        });
    }
    require_room_for_sizes(defaults, policy.host);
    policy.defaults = std::make_shared<TenantPolicy>(std::move(defaults));
    read_tenants(directory + "/tenants.d", policy);
    return policy;
} catch (const fs::filesystem_error& error) {
    throw unreadable(error.path1(), error.code());
}

Policy load_policy(const std::string& directory) {
    Policy policy = salvage_policy(directory);
    if (!policy.faults.empty()) throw PolicyError{policy.faults.front()};
    return policy;
}

}  // namespace cordon
