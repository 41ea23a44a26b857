#include "spawnd/spec.hpp"

#include <filesystem>

#include "common/error.hpp"
#include "common/paths.hpp"

namespace cordon::spawnd {

SandboxSpec spec_for(const Policy& policy, const std::string& tenant) {
    const TenantPolicyPtr rules = policy.find(tenant);
    if (!rules) throw Refusal{"unavailable", "the tenant is not in the policy"};
    if (rules->isolation != "namespace") {
        throw Refusal{"unavailable", "isolation = \"microvm\" is not available on this host"};
    }
    std::error_code error;
    const auto image =
        std::filesystem::canonical(std::string{paths::images} + "/promoted/" + rules->image, error);
    if (error) {
        throw Refusal{"unavailable", "the image \"" + rules->image +
                                         "\" is not promoted; an admin can see `cordon image ls`"};
    }
    return {tenant, image, rules->limits, rules->reaches_out()};
}

}  // namespace cordon::spawnd
