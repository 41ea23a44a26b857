#include "spawnd/cgroup.hpp"

#include <fmt/core.h>

#include <cmath>
#include <filesystem>
#include <sstream>

namespace cordon::spawnd {
namespace {

constexpr std::uint64_t cpu_period_us = 100'000;
constexpr const char* v2_statistics =
    "memory.peak memory.events pids.max pids.peak pids.events ../../pids.events.local io.max "
    "io.stat";
constexpr const char* v1_statistics =
    "cpu.stat memory.max_usage_in_bytes memory.failcnt pids.max pids.peak pids.events "
    "../../pids.events.local blkio.throttle.read_bps_device blkio.throttle.io_service_bytes";

std::uint64_t cpu_quota_us(double cpus) {
    return static_cast<std::uint64_t>(std::llround(cpus * 1e6)) * cpu_period_us / 1'000'000;
}

}  // namespace

bool has_cgroup_v2(const std::string& root) {
    return std::filesystem::exists(root + "/sys/fs/cgroup/cgroup.controllers");
}

Cgroup::Cgroup(const Scope& scope, std::string membership, std::string root)
    : name_{scope.name},
      membership_{std::move(membership)},
      root_{std::move(root)},
      v2_{has_cgroup_v2(root_)} {
    const JobLimits& limits = scope.spec.host_limits;
    require("pids.max", fmt::format("\n{}\n", limits.processes));
    require(v2_ ? "memory.max" : "memory.limit_in_bytes",
            fmt::format("\n{}\n", limits.memory / page_size() * page_size()));
    if (v2_) {
        // A kernel that was built without swap has neither file.
        if (std::filesystem::exists(root_ + "/proc/swaps")) require("memory.swap.max", "\n0\n");
        require("cpu.max", fmt::format("\n{} {}\n", cpu_quota_us(limits.cpus), cpu_period_us));
    } else {
        write_text(path("memory.swappiness"), "0");  // systemd has no swap setting for v1
        require("memory.swappiness", "\n0\n");
        require("cpu.cfs_period_us", fmt::format("\n{}\n", cpu_period_us));
        require("cpu.cfs_quota_us", fmt::format("\n{}\n", cpu_quota_us(limits.cpus)));
    }
    const auto require_io = [&](const char* key, const char* v1_file) {
        if (v2_) return require("io.max", fmt::format(" {}={} ", key, limits.io));
        require(v1_file, fmt::format(" {}\n", limits.io));
    };
    if (limits.io == 0) return;
    require_io("rbps", "blkio.throttle.read_bps_device");
    if (scope.spec.scratch.disk != 0) require_io("wbps", "blkio.throttle.write_bps_device");
}

// collectd/jobs/usage.cpp makes sense of the statistics.
Counters Cgroup::counters() const {
    std::string statistics = "#cpu.stat\n" + read_text(path("cpu.stat", ""));
    std::istringstream names{v2_ ? v2_statistics : v1_statistics};
    for (std::string name; names >> name;)
        attempt([&] { statistics += fmt::format("#{}\n{}", name, read_text(path(name))); });
    // These come last, and throw if the cgroup has gone meanwhile.
    const std::string memory = read_text(path(v2_ ? "memory.events" : "memory.oom_control"));
    return {number_after(memory, "\noom_kill "), std::stoull(read_text(path("pids.current"))),
            statistics};
}

// A file's name begins with its controller's.
std::string Cgroup::path(const std::string& file) const {
    const std::string name = file.substr(file.rfind('/') + 1);
    return path(file, v2_ ? "" : name.substr(0, name.find('.')));
}

// A line of `membership_` is "ID:CONTROLLERS:PATH". The v2 hierarchy, which a hybrid host has
// beside the others, names no controller.
std::string Cgroup::path(const std::string& file, const std::string& controller) const {
    const std::string mount = controller.empty() && !v2_ ? "unified" : controller;
    std::istringstream lines{membership_};
    for (std::string id, names, place; std::getline(lines, id, ':') &&
                                       std::getline(lines, names, ':') &&
                                       std::getline(lines, place);) {
        const bool listed = ("," + names + ",").find("," + controller + ",") != std::string::npos;
        if (listed && place.ends_with("/" + name_)) {
            return fmt::format("{}/sys/fs/cgroup/{}{}/{}", root_, mount, place, file);
        }
    }
    throw std::runtime_error{"the sandbox's scope has no " + file + "; see `cordon doctor`"};
}

void Cgroup::require(const std::string& file, const std::string& text) const {
    const std::string place = path(file);
    if (!std::filesystem::exists(place) ||
        ("\n" + read_text(place)).find(text) == std::string::npos) {
        throw std::runtime_error{"the kernel did not take the limit " + file +
                                 "; see `cordon doctor`"};
    }
}

}  // namespace cordon::spawnd
