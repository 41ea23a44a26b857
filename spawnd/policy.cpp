#include "spawnd/policy.hpp"

#include <filesystem>

#include "common/channel.hpp"
#include "common/launch_paths.hpp"
#include "common/protocol/sandbox.hpp"
#include "spawnd/child.hpp"

namespace cordon::spawnd {
namespace {

SandboxSpec listed_spec(const SpawnPolicy& policy, const std::string& tenant,
                        const std::string& size) {
    const std::string stem = tenant.substr(0, tenant.find_last_not_of("0123456789") + 1);
    const bool is_private = stem == "uid:" && tenant.size() <= stem.size() + 10;
    for (const SandboxSpec& spec : policy.specs) {
        if (spec.tenant != (is_private ? stem : tenant)) continue;
        if (!spec.outage.empty()) throw Refusal{"unavailable", spec.outage};
        if (spec.size == size) return spec;
    }
    throw Refusal{"unavailable", "the tenant, or the job's size, is not in the policy"};
}

}  // namespace

SpawnPolicy read_policy(const char* occasion) {
    return receive<SpawnPolicy>(run_unprivileged(paths::policy_reader, occasion), large_message);
}

SandboxSpec spec_for(const SpawnPolicy& policy, const std::string& tenant,
                     const std::string& size) {
    SandboxSpec spec = listed_spec(policy, tenant, size);
    spec.tenant = tenant;
    // The reader has checked these, but with them it could give away root or the host's files.
    if (spec.first_uid < lowest_first_uid || spec.first_uid > highest_first_uid ||
        spec.image.find('/') != std::string::npos) {
        throw Refusal{"unavailable", "the policy's reader gave a forbidden uid or image"};
    }
    std::error_code error;
    const auto image =
        std::filesystem::canonical(std::string{paths::images} + "/promoted/" + spec.image, error);
    if (error) {
        throw Refusal{"unavailable", "the image \"" + spec.image +
                                         "\" is not promoted; an admin can see `cordon image ls`"};
    }
    if (!spec.guest.empty() &&
        (::access(paths::microvm_shim, X_OK) != 0 || !exists(image / "microvm", error))) {
        throw Refusal{"unavailable",
                      "microVMs are not set up: an admin must install cordon-microvm "
                      "and run `cordon image pack " +
                          image.filename().string().substr(0, 12) + "`"};
    }
    spec.image = image;
    return spec;
}

}  // namespace cordon::spawnd
