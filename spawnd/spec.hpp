#pragma once

#include <string>

#include "common/paths.hpp"
#include "common/policy/policy.hpp"
#include "common/protocol/sandbox.hpp"

namespace cordon::spawnd {

// All that shapes a sandbox. It comes from root's own files; brokerd only names the tenant.
struct SandboxSpec {
    std::string tenant;
    std::string image;  // its directory in the store, so that a promotion makes a new spec
    Limits limits;
    bool proxy = false;
    std::string accelerator;  // of the microVM; empty if there is none
    [[nodiscard]] bool is_microvm() const { return !accelerator.empty(); }
    bool operator==(const SandboxSpec&) const = default;
};

inline std::string shim_path() {
    return std::string{paths::libexec} + "/cordon-microvm-shim";
}

// Throws Refusal.
SandboxSpec spec_for(const Policy& policy, const std::string& tenant);

// What binds the worker's processes on this host. With a microVM those are the VMM and its shim.
Limits host_limits(const SandboxSpec& spec);
std::optional<GuestPlan> guest_plan(const SandboxSpec& spec);

}  // namespace cordon::spawnd
