#include "spawnd/cgroup.hpp"

#include <fmt/core.h>

#include <cmath>
#include <sstream>

#include "spawnd/spec.hpp"

namespace cordon::spawnd {
namespace {

constexpr std::uint64_t cpu_period_us = 100'000;

bool is_v2() {
    static const bool unified = ::access("/sys/fs/cgroup/cgroup.controllers", F_OK) == 0;
    return unified;
}

std::uint64_t cpu_quota_us(double cpus) {
    return static_cast<std::uint64_t>(std::llround(cpus * 1e6)) * cpu_period_us / 1'000'000;
}

}  // namespace

Cgroup::Cgroup(const Scope& scope, const Process& member)
    : scope_{scope}, membership_{read_text(member.proc_file("cgroup"))} {
    require("pids.max", fmt::format("\n{}\n", scope.processes));
    is_v2() ? verify_v2() : verify_v1();
}

void Cgroup::verify_v2() const {
    require("memory.max", fmt::format("\n{}\n", scope_.memory / page_size * page_size));
    require("memory.swap.max", "\n0\n");
    require("cpu.max", fmt::format("\n{} {}\n", cpu_quota_us(scope_.cpus), cpu_period_us));
    if (scope_.io != 0) require("io.max", fmt::format(" rbps={} ", scope_.io));
}

void Cgroup::verify_v1() const {
    require("memory.limit_in_bytes", fmt::format("\n{}\n", scope_.memory / page_size * page_size));
    write_text(path("memory.swappiness"), "0");  // systemd has no swap setting for v1
    require("memory.swappiness", "\n0\n");
    require("cpu.cfs_period_us", fmt::format("\n{}\n", cpu_period_us));
    require("cpu.cfs_quota_us", fmt::format("\n{}\n", cpu_quota_us(scope_.cpus)));
    if (scope_.io != 0) require("blkio.throttle.read_bps_device", fmt::format(" {}\n", scope_.io));
}

Counters Cgroup::counters() const {
    const bool v2 = is_v2();
    Counters counters{
        .cpu_us = number_after(read_text(path("cpu.stat", "")), "usage_usec"),
        .throttled_periods = number("cpu.stat", "nr_throttled"),
        .peak_memory = number(v2 ? "memory.peak" : "memory.max_usage_in_bytes"),
        .oom_kills = number(v2 ? "memory.events" : "memory.oom_control", "\noom_kill "),
        .tasks = number("pids.current"),
        .refused_forks = number("pids.events", "max"),
    };
    if (scope_.io != 0) {
        // A cgroup that has read nothing has no line in io.stat.
        counters.bytes_read =
            v2 ? number_after(read_text(path("io.stat")) + " rbytes=0", "rbytes=")
               : number_after("\n" + read_text(path("blkio.throttle.io_service_bytes")), "\nTotal");
    }
    return counters;
}

// A file's name begins with its controller's.
std::string Cgroup::path(const std::string& file) const {
    return path(file, is_v2() ? "" : file.substr(0, file.find('.')));
}

// A line of `membership_` is "ID:CONTROLLERS:PATH". The v2 hierarchy, which a hybrid host has
// beside the others, names no controller.
std::string Cgroup::path(const std::string& file, const std::string& controller) const {
    const std::string mount = controller.empty() && !is_v2() ? "unified" : controller;
    std::istringstream lines{membership_};
    for (std::string id, names, place; std::getline(lines, id, ':') &&
                                       std::getline(lines, names, ':') &&
                                       std::getline(lines, place);) {
        const bool listed = ("," + names + ",").find("," + controller + ",") != std::string::npos;
        if (listed && place.ends_with("/" + scope_.name)) {
            return fmt::format("/sys/fs/cgroup/{}{}/{}", mount, place, file);
        }
    }
    throw std::runtime_error{"the sandbox's scope has no " + file + "; see `cordon doctor`"};
}

std::uint64_t Cgroup::number(const std::string& file, std::string_view label) const {
    return number_after(read_text(path(file)), label);
}

void Cgroup::require(const std::string& file, const std::string& text) const {
    const std::string place = path(file);
    if (::access(place.c_str(), F_OK) != 0 ||
        ("\n" + read_text(place)).find(text) == std::string::npos) {
        throw std::runtime_error{"the kernel did not take the limit " + file +
                                 "; see `cordon doctor`"};
    }
}

}  // namespace cordon::spawnd
