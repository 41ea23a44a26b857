// Which tenant a caller belongs to.
#pragma once

#include <sys/types.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "common/policy/policy.hpp"

namespace cordon {

struct Identity {
    uid_t uid = 0;
    std::vector<gid_t> groups;  // the primary one too
};

// A policy's users and groups, as this host knew them when the object was made.
class Tenancy {
public:
    struct Claim {
        std::string tenant;  // empty in defaults.toml, which admits to a private tenant
        std::string where;
    };

    explicit Tenancy(const Policy& policy);

    // Throws Refusal `access_denied` if no tenant admits the caller, or if two claim it.
    [[nodiscard]] std::string tenant_of(const Identity& caller) const;
    // One for each tenant file that names the caller or one of its groups.
    [[nodiscard]] std::vector<Claim> rival_claims(const Identity& caller) const;
    [[nodiscard]] std::set<uid_t> named_users() const;
    [[nodiscard]] const std::vector<Setting>& unknown_names() const { return unknown_; }

private:
    void add(const std::string& tenant, const TenantPolicy& policy);
    [[nodiscard]] std::vector<Claim> claims_on(const Identity& caller) const;

    std::multimap<uid_t, Claim> users_;
    std::multimap<gid_t, Claim> groups_;
    std::vector<Setting> unknown_;
};

}  // namespace cordon
