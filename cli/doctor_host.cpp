#include <fmt/core.h>

#include <cstring>
#include <filesystem>
#include <fstream>

#include "cli/doctor.hpp"

namespace cordon::cli {
namespace {

// Empty where this kernel has no such file.
std::string first_line(const std::string& path) {
    std::string line;
    std::getline(std::ifstream{path}, line);
    return line;
}

bool has_word(const std::string& line, const char* word) {
    return fmt::format(" {} ", line).find(fmt::format(" {} ", word)) != std::string::npos;
}

Finding check_kernel() {
    const std::string release = first_line("/proc/sys/kernel/osrelease");
    if (::strverscmp(release.c_str(), "6.1") < 0) {
        return {"kernel", Health::warning, fmt::format("Linux {} is untested", release),
                "Boot Linux 6.1 or newer."};
    }
    return {"kernel", Health::ok, "Linux " + release};
}

Finding check_seccomp() {
    if (!has_word(first_line("/proc/sys/kernel/seccomp/actions_avail"), "errno")) {
        return {"seccomp", Health::failed, "this kernel cannot filter system calls",
                "Boot a kernel built with CONFIG_SECCOMP_FILTER, as distributions' kernels are."};
    }
    return {"seccomp", Health::ok, "system calls can be filtered"};
}

Finding check_cgroups() {
    const std::string top = "/sys/fs/cgroup/";
    const bool unified = std::filesystem::exists(top + "cgroup.controllers");
    const std::string controllers = first_line(top + "cgroup.controllers");
    for (const char* name : {"cpu", "memory", "pids"}) {
        if (unified ? has_word(controllers, name) : std::filesystem::exists(top + name)) continue;
        return {"cgroups", Health::failed, fmt::format("the {} controller is missing", name),
                fmt::format("Take cgroup_disable={0} off the kernel's command line, or add "
                            "cgroup_enable={0}. In a container, have it delegated.",
                            name)};
    }
    return {"cgroups", Health::ok, fmt::format("v{}, with cpu, memory and pids", unified ? 2 : 1)};
}

Finding check_user_namespaces() {
    const auto setting = [](const std::string& name) { return first_line("/proc/sys/" + name); };
    const char* check = "user namespaces";
    const std::string most = setting("user/max_user_namespaces");
    if (most.empty() || most == "0") {
        return {check, Health::failed, "they are switched off",
                "Run `sysctl user.max_user_namespaces=16384`, and keep that in /etc/sysctl.d."};
    }
    // These two spare root, but a sandbox makes its innermost namespace after giving up root.
    if (setting("kernel/unprivileged_userns_clone") == "0") {
        return {check, Health::failed, "only root may make them",
                "Run `sysctl kernel.unprivileged_userns_clone=1`, and keep that in /etc/sysctl.d."};
    }
    if (setting("kernel/apparmor_restrict_unprivileged_userns") == "1") {
        return {check, Health::warning, "AppArmor restricts them",
                "If jobs fail to start, give cordon-spawnd a profile that allows `userns`, as "
                "/usr/share/doc/cordon/install.md shows."};
    }
    return {check, Health::ok, "up to " + most};
}

}  // namespace

Findings check_host() {
    return {check_kernel(), check_seccomp(), check_cgroups(), check_user_namespaces()};
}

}  // namespace cordon::cli
