#include <filesystem>
#include <set>

#include "common/policy/policy.hpp"
#include "common/policy/section.hpp"
#include "common/protocol/sandbox.hpp"

namespace cordon {
namespace {

namespace fs = std::filesystem;

void read_host(Section& table, HostPolicy& host) {
    table.count("concurrent_jobs", host.concurrent_jobs, {1, 512});
    table.count("queued_jobs", host.queued_jobs, {0, 4096});
    table.count("templates", host.templates, {1, 128});
    table.count("ready_workers", host.ready_workers, {0, 64});
    table.duration("template_idle", host.template_idle);
    table.count("first_uid", host.first_uid, {lowest_first_uid, highest_first_uid});
    table.size("quarantine", host.quarantine, {0});
    table.text("clamd", host.clamd);
}

// A link that leads nowhere counts, so that it is an error and not a policy of built-in values.
bool is_there(const fs::path& path) {
    return fs::exists(fs::symlink_status(path));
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

void claim(std::map<std::string, std::string>& owners, const std::vector<Setting>& names,
           const std::string& tenant) {
    for (const Setting& name : names) {
        const std::string& owner = owners.emplace(name.text, tenant).first->second;
        if (owner == tenant) continue;
        throw PolicyError{name.where, "\"" + name.text + "\" already belongs to the tenant " +
                                          owner + "; remove it from one of the two files"};
    }
}

void read_tenants(const fs::path& directory, Policy& policy) {
    std::map<std::string, std::string> user_owners;
    std::map<std::string, std::string> group_owners;
    for (const fs::path& file : tenant_files(directory)) {
        const std::string name = file.stem();
        if (!is_plain_name(name)) {
            throw PolicyError{file, "name the file with up to 64 letters, digits, '-' and '_'"};
        }
        TenantPolicy tenant = *policy.defaults;
        tenant.users.clear();
        tenant.groups.clear();
        Section::read_file(file, [&](Section& top) { read_tenant(top, tenant); });
        claim(user_owners, tenant.users, name);
        claim(group_owners, tenant.groups, name);
        policy.tenants[name] = std::make_shared<TenantPolicy>(std::move(tenant));
    }
}

}  // namespace

Policy load_policy(const std::string& directory) try {
    Policy policy;
    TenantPolicy defaults;
    if (const std::string file = directory + "/defaults.toml"; is_there(file)) {
        Section::read_file(file, [&](Section& top) {
            read_tenant(top, defaults);
            top.table("host", [&](Section& table) { read_host(table, policy.host); });
        });
    }
    policy.defaults = std::make_shared<TenantPolicy>(std::move(defaults));
    read_tenants(directory + "/tenants.d", policy);
    return policy;
} catch (const fs::filesystem_error& error) {
    throw PolicyError{error.path1(),
                      error.code().message() + "; every user must be able to read it"};
}

TenantPolicyPtr Policy::find(const std::string& tenant) const {
    if (const auto named = tenants.find(tenant); named != tenants.end()) return named->second;
    const bool is_private = tenant.starts_with(private_tenant_prefix) &&
                            is_plain_name(tenant.substr(private_tenant_prefix.size()));
    return is_private ? defaults : nullptr;
}

}  // namespace cordon
