#include "spawnd/spec.hpp"

#include <filesystem>

#include "common/error.hpp"
#include "common/paths.hpp"

namespace cordon::spawnd {

SandboxSpec spec_for(const Policy& policy, const std::string& tenant) {
    const TenantPolicyPtr rules = policy.find(tenant);
    if (!rules) throw Refusal{"unavailable", "the tenant is not in the policy"};
    std::error_code error;
    const auto image =
        std::filesystem::canonical(std::string{paths::images} + "/promoted/" + rules->image, error);
    if (error) {
        throw Refusal{"unavailable", "the image \"" + rules->image +
                                         "\" is not promoted; an admin can see `cordon image ls`"};
    }
    if (rules->isolation == "namespace")
        return {tenant, image, rules->limits, rules->reaches_out()};
    if (::access(shim_path().c_str(), X_OK) != 0 || !exists(image / "microvm", error)) {
        throw Refusal{"unavailable",
                      "microVMs are not set up: an admin must install cordon-microvm "
                      "and run `cordon image pack " +
                          image.filename().string().substr(0, 12) + "`"};
    }
    return {tenant, image, rules->limits, rules->reaches_out(), rules->accelerator};
}

// A guest's RAM also holds its kernel, that kernel's page descriptors, and the template.
std::optional<GuestPlan> guest_plan(const SandboxSpec& spec) {
    if (!spec.is_microvm()) return std::nullopt;
    const Limits& limits = spec.limits;
    const std::uint64_t ram = limits.memory + limits.memory / 32 + 384 * mib;
    return GuestPlan{
        spec.accelerator, ram, limits.cpus, limits.memory, limits.processes, limits.open_files,
        limits.file_size};
}

Limits host_limits(const SandboxSpec& spec) {
    Limits limits = spec.limits;
    if (const auto guest = guest_plan(spec)) {
        limits.memory = guest->ram + 256 * mib + limits.output;  // the VMM, and the outputs' copy
        limits.processes = 128 + static_cast<std::uint64_t>(limits.cpus);
        limits.open_files = 4096;
        limits.file_size = std::max(limits.file_size, 256 * mib);  // the initramfs is a file
    }
    return limits;
}

}  // namespace cordon::spawnd
