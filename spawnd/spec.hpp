#pragma once

#include <string>

#include "common/policy/policy.hpp"

namespace cordon::spawnd {

// All that shapes a sandbox. It comes from root's own files; brokerd only names the tenant.
struct SandboxSpec {
    std::string tenant;
    std::string image;  // its directory in the store, so that a promotion makes a new spec
    Limits limits;
    bool proxy = false;
    bool operator==(const SandboxSpec&) const = default;
};

// Throws Refusal.
SandboxSpec spec_for(const Policy& policy, const std::string& tenant);

}  // namespace cordon::spawnd
