#include "cli/admin/policy_check.hpp"

#include <fmt/core.h>
#include <grp.h>
#include <pwd.h>

#include <algorithm>
#include <climits>
#include <filesystem>

#include "cli/admin/access_check.hpp"
#include "cli/places.hpp"
#include "common/egress/rules.hpp"
#include "common/tenancy.hpp"

namespace cordon::cli {
namespace {

namespace fs = std::filesystem;

std::set<uid_t> users_of_host() {
    std::set<uid_t> uids;
    ::setpwent();
    while (const passwd* entry = ::getpwent()) uids.insert(entry->pw_uid);
    ::endpwent();
    return uids;
}

std::vector<gid_t> groups_of(const std::string& user, gid_t primary) {
    std::vector<gid_t> groups(NGROUPS_MAX);
    int count = NGROUPS_MAX;
    if (::getgrouplist(user.c_str(), primary, groups.data(), &count) >= 0) groups.resize(count);
    return groups;
}

void check_claims(const Policy& policy, PolicyFindings& findings) {
    const Tenancy tenancy{policy};
    for (const Tenancy::Claim& claim : tenancy.unknown_names()) {
        if (claim.answer.outcome == Accounts::Answer::Outcome::failed) {
            findings.warnings.push_back(fmt::format(
                "{}: \"{}\" could not be looked up, so those whom it may mean are refused; see "
                "whether the directory of users is down",
                claim.where, claim.name.text));
        } else {
            findings.warnings.push_back(
                fmt::format("{}: this host does not know \"{}\"", claim.where, claim.name.text));
        }
    }
    std::set<uid_t> uids = users_of_host();
    uids.merge(tenancy.named_users());
    for (const uid_t uid : uids) {
        const passwd* entry = ::getpwuid(uid);
        const std::string user = entry != nullptr ? entry->pw_name : std::to_string(uid);
        Identity identity{uid};
        if (entry != nullptr) identity.groups = groups_of(user, entry->pw_gid);
        const auto claims = tenancy.rival_claims(identity);
        if (claims.size() < 2) continue;
        findings.errors.push_back(fmt::format(
            "{}: the user {} already belongs to the tenant {} ({}); remove one of the two claims",
            claims[1].where, user, claims[0].tenant, claims[0].where));
    }
}

void check_image(const std::string& file, const std::string& image, PolicyFindings& findings) {
    std::error_code ignored;
    const fs::path promoted = fs::path{image_directory()} / "promoted";
    if (fs::exists(promoted / image, ignored)) return;
    std::string remedy = "see `cordon image ls`";
    for (const auto& entry : fs::directory_iterator{promoted, ignored}) {
        const std::string name = entry.path().filename();
        if (name.starts_with(image)) remedy = fmt::format("did you mean \"{}\"?", name);
    }
    findings.warnings.push_back(fmt::format(
        "{}: image: \"{}\" is not promoted, so jobs will be refused; {}", file, image, remedy));
}

// A misspelt one would leave its jobs on the host that took them.
void check_batch_sizes(const Policy& policy, PolicyFindings& findings) {
    for (const Setting& size : policy.batch.sizes) {
        const auto has_it = [&](const auto& entry) {
            return entry.second->sizes.contains(size.text);
        };
        if (policy.defaults->sizes.contains(size.text) ||
            std::ranges::any_of(policy.tenants, has_it))
            continue;
        findings.warnings.push_back(
            fmt::format("{}: no file has [sizes.{}]", size.where, size.text));
    }
}

void check_readable(const fs::path& file, PolicyFindings& findings) {
    std::error_code ignored;
    if ((fs::status(file, ignored).permissions() & fs::perms::others_read) == fs::perms::none) {
        findings.warnings.push_back(
            file.string() + ": the daemons cannot read this file; make it readable with chmod 644");
    }
}

// A misnamed file would silently leave its users with the defaults.
void check_unread_files(const fs::path& directory, PolicyFindings& findings) {
    std::error_code ignored;
    for (const fs::path& folder : {directory, directory / "tenants.d"}) {
        for (const auto& entry : fs::directory_iterator{folder, ignored}) {
            const std::string name = entry.path().filename();
            const bool is_toml = name.ends_with(".toml");
            const bool is_leftover = name.starts_with('.') || name.ends_with('~') ||
                                     name.find(".dpkg-") != std::string::npos;
            const bool is_unread =
                folder == directory ? is_toml && name != "defaults.toml" : !is_toml;
            if (is_leftover || !is_unread) continue;
            findings.warnings.push_back(
                entry.path().string() +
                ": this file is not read; the policy is defaults.toml and tenants.d/NAME.toml");
        }
    }
}

}  // namespace

Policy read_policy_directory(const std::string& directory) {
    if (!fs::is_directory(directory)) {
        throw PolicyError{directory, "not a directory; name the one that holds defaults.toml"};
    }
    return salvage_policy(directory);
}

PolicyFindings check_policy_directory(const std::string& directory) {
    PolicyFindings findings;
    try {
        const Policy policy = read_policy_directory(directory);
        for (const PolicyError& fault : policy.faults) findings.errors.emplace_back(fault.what());
        check_unread_files(directory, findings);
        check_readable(directory + "/defaults.toml", findings);
        check_image(directory + "/defaults.toml", policy.defaults->image, findings);
        const std::set<std::string> have_keys = check_keys(directory, policy, findings);
        check_access(policy, findings);
        check_batch_sizes(policy, findings);
        for (const auto& [name, tenant] : policy.tenants) {
            const std::string file = fmt::format("{}/tenants.d/{}.toml", directory, name);
            findings.tenants.push_back(name);
            check_readable(file, findings);
            check_image(file, tenant->image, findings);
            if (tenant->users.empty() && tenant->groups.empty() && tenant->access.empty() &&
                !have_keys.contains(name)) {
                findings.warnings.push_back(
                    file + ": has no users, groups, [access] or key, so it serves nobody");
            }
        }
        if (policy.faults.empty()) check_claims(policy, findings);
        egress::check_policy(policy);
    } catch (const TenantErrors& errors) {
        for (const auto& [name, error] : errors.by_tenant()) {
            findings.errors.emplace_back(error.what());
        }
    } catch (const PolicyError& error) {
        findings.errors.emplace_back(error.what());
    }
    return findings;
}

}  // namespace cordon::cli
