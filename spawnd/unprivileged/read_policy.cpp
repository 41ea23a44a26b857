// cordon-read-policy: parses the policy for spawnd, and answers on the socket that is its stdin.

#include <cmath>
#include <iostream>

#include "common/channel.hpp"
#include "common/footprint.hpp"
#include "common/paths.hpp"
#include "common/policy/policy.hpp"
#include "common/protocol/shim.hpp"

namespace cordon::spawnd {
namespace {

JobLimits job_limits(const Limits& limits) {
    return {.cpus = limits.cpus,
            .memory = limits.memory,
            .wall_time_ms = static_cast<std::uint64_t>(limits.wall_time.count()),
            .processes = limits.processes,
            .io = limits.io,
            .open_files = limits.open_files,
            .file_size = limits.file_size,
            .concurrent_jobs = limits.concurrent_jobs};
}

JobLimits vmm_limits(JobLimits limits, const Footprint& footprint) {
    limits.processes = 128 + static_cast<std::uint64_t>(limits.cpus);
    limits.open_files = 4096;
    // The initramfs is a file, and so is each of the guest's disks.
    limits.file_size = std::max({limits.file_size, 256 * mib, footprint.scratch.disk});
    return limits;
}

// systemd 252 cuts a running scope's quota to that at each daemon-reload.
double in_whole_percent(double cpus) {
    return std::floor(std::round(cpus * 1e6) / 1e4) / 100;
}

SandboxSpec spec_of(const std::string& tenant, const std::string& size, const TenantPolicy& rules,
                    const HostPolicy& host) {
    const JobLimits limits = job_limits(rules.limits_of(size));
    const Footprint footprint = footprint_of(rules, size);
    SandboxSpec spec{.tenant = tenant,
                     .size = size,
                     .image = rules.image,
                     .limits = limits,
                     .host_limits = limits,
                     .output = footprint.output,
                     .scratch = footprint.scratch,
                     .first_uid = static_cast<std::uint32_t>(host.first_uid),
                     .proxy = rules.reaches_out()};
    if (rules.isolation == "microvm") {
        const GuestPlan plan{rules.accelerator, footprint.guest_ram, limits, footprint.output,
                             footprint.guest_scratch};
        spec.guest = encode(plan, reply_kind).body;
        spec.kvm = rules.accelerator == "kvm";
        spec.host_limits = vmm_limits(limits, footprint);
    }
    spec.host_limits.memory = footprint.memory;
    spec.host_limits.cpus = in_whole_percent(limits.cpus);
    return spec;
}

SpawnPolicy digest(const Policy& policy) {
    const HostPolicy& host = policy.host;
    SpawnPolicy digested{.concurrent_jobs = host.concurrent_jobs,
                         .templates = host.templates,
                         .ready_workers = host.ready_workers,
                         .template_idle_ms = static_cast<std::uint64_t>(host.template_idle.count()),
                         .sized_jobs = host.sized_jobs,
                         .scratch = host.scratch};
    const auto add = [&](const std::string& tenant, const TenantPolicy& rules) {
        digested.specs.push_back(spec_of(tenant, "", rules, host));
        for (const auto& [name, size] : rules.sizes)
            digested.specs.push_back(spec_of(tenant, name, rules, host));
    };
    for (const auto& [name, outage] : policy.outages) {
        digested.specs.push_back({.tenant = name, .outage = outage.explanation()});
        std::cerr << outage.explanation() << '\n';  // spawnd's journal
    }
    add(std::string{private_tenant_prefix}, *policy.defaults);
    for (const auto& [name, rules] : policy.tenants) add(name, *rules);
    return digested;
}

}  // namespace
}  // namespace cordon::spawnd

int main(int count, char** words) {
    using namespace cordon;
    const Fd asker{STDIN_FILENO};
    try {
        if (count != 2) throw std::runtime_error{mismatch_message};  // as Cordon 0.1.0 runs it
        const bool is_start = std::string_view{words[1]} == at_start;
        send(asker, spawnd::digest((is_start ? salvage_policy : load_policy)(paths::policy)));
        return EXIT_SUCCESS;
    } catch (const std::exception& error) {
        send_packet(asker, encode(Failure{"invalid_argument", error.what()}, failure_kind));
        return EXIT_FAILURE;
    }
}
