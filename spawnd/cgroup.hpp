// What the kernel says of a scope, on a cgroup v2 or a hybrid host.
#pragma once

#include "common/protocol/ending.hpp"
#include "spawnd/scope.hpp"
#include "worker/launch/process.hpp"

namespace cordon::spawnd {

bool has_cgroup_v2(const std::string& root = "");

class Cgroup {
public:
    // `membership` is a process's /proc/PID/cgroup. Throws unless that is in the scope and the
    // kernel has every limit: systemd only logs a limit that it could not write.
    Cgroup(const Scope& scope, std::string membership, std::string root = "");
    [[nodiscard]] Counters counters() const;

private:
    [[nodiscard]] std::string path(const std::string& file) const;
    [[nodiscard]] std::string path(const std::string& file, const std::string& controller) const;
    void require(const std::string& file, const std::string& text) const;

    std::string name_;
    std::string membership_;
    std::string root_;  // above /sys and /proc
    bool v2_;
};

}  // namespace cordon::spawnd
