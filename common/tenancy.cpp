#include "common/tenancy.hpp"

#include <fmt/core.h>
#include <grp.h>
#include <pwd.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "common/error.hpp"

namespace cordon {
namespace {

std::optional<id_t> as_number(const std::string& text) {
    id_t number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc{} || *end != '\0') return std::nullopt;
    return number;
}

std::optional<id_t> find_user(const std::string& name) {
    if (const auto number = as_number(name)) return number;
    const passwd* entry = ::getpwnam(name.c_str());
    return entry != nullptr ? std::optional{entry->pw_uid} : std::nullopt;
}

std::optional<id_t> find_group(const std::string& name) {
    if (const auto number = as_number(name)) return number;
    const group* entry = ::getgrnam(name.c_str());
    return entry != nullptr ? std::optional{entry->gr_gid} : std::nullopt;
}

}  // namespace

Tenancy::Tenancy(const Policy& policy) {
    users_.emplace(0, Claim{});
    if (const auto gid = find_group("cordon")) groups_.emplace(*gid, Claim{});
    add({}, *policy.defaults);
    for (const auto& [name, tenant] : policy.tenants) add(name, *tenant);
}

void Tenancy::add(const std::string& tenant, const TenantPolicy& policy) {
    const auto resolve = [&](const std::vector<Setting>& names, auto find, auto& claims) {
        for (const Setting& name : names) {
            if (const auto id = find(name.text)) {
                claims.emplace(*id, Claim{tenant, name.where});
            } else {
                unknown_.push_back(name);
            }
        }
    };
    resolve(policy.users, find_user, users_);
    resolve(policy.groups, find_group, groups_);
}

std::vector<Tenancy::Claim> Tenancy::claims_on(const Identity& caller) const {
    std::map<std::string, Claim> by_tenant;
    const auto collect = [&](const auto& claims, id_t id) {
        for (auto [claim, end] = claims.equal_range(id); claim != end; ++claim) {
            by_tenant.emplace(claim->second.tenant, claim->second);
        }
    };
    collect(users_, caller.uid);
    for (const gid_t gid : caller.groups) collect(groups_, gid);
    std::vector<Claim> claims;
    claims.reserve(by_tenant.size());
    for (const auto& [tenant, claim] : by_tenant) claims.push_back(claim);
    return claims;
}

std::vector<Tenancy::Claim> Tenancy::rival_claims(const Identity& caller) const {
    std::vector<Claim> claims = claims_on(caller);
    std::erase_if(claims, [](const Claim& claim) { return claim.tenant.empty(); });
    return claims;
}

std::string Tenancy::tenant_of(const Identity& caller) const {
    const std::vector<Claim> rivals = rival_claims(caller);
    if (rivals.size() == 1) return rivals.front().tenant;
    if (rivals.size() > 1) {
        throw Refusal{"access_denied",
                      fmt::format("The tenants {} and {} both claim this user (uid {}). An admin "
                                  "must remove one claim; `cordon policy check` shows where.",
                                  rivals[0].tenant, rivals[1].tenant, caller.uid)};
    }
    if (!claims_on(caller).empty()) return fmt::format("{}{}", private_tenant_prefix, caller.uid);
    throw Refusal{"access_denied",
                  fmt::format("This user (uid {}) is not in the group cordon, and no tenant names "
                              "it. An admin can run `sudo adduser USER cordon`; then log in again "
                              "and restart the client.",
                              caller.uid)};
}

std::set<uid_t> Tenancy::named_users() const {
    std::set<uid_t> uids;
    for (const auto& [uid, claim] : users_) uids.insert(uid);
    return uids;
}

}  // namespace cordon
