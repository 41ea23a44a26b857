#include <fmt/core.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <set>

#include "cli/admin/policy_check.hpp"
#include "cli/doctor/doctor.hpp"
#include "cli/places.hpp"
#include "common/disk.hpp"
#include "common/paths.hpp"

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

bool has_cgroup_file(const std::string& name) {
    return std::filesystem::exists("/sys/fs/cgroup/" + name);
}

bool has_controller(const char* name) {
    return has_cgroup_file("cgroup.controllers")
               ? has_word(first_line("/sys/fs/cgroup/cgroup.controllers"), name)
               : has_cgroup_file(name);
}

Finding check_cgroups() {
    for (const char* name : {"cpu", "memory", "pids"}) {
        if (has_controller(name)) continue;
        return {"cgroups", Health::failed, fmt::format("the {} controller is missing", name),
                fmt::format("Take cgroup_disable={0} off the kernel's command line, or add "
                            "cgroup_enable={0}. In a container, have it delegated.",
                            name)};
    }
    // The top cgroup has no limits. A kernel with no /proc/swaps cannot swap, and needs none.
    if (std::filesystem::exists("/proc/swaps") && has_cgroup_file("system.slice/memory.max") &&
        !has_cgroup_file("system.slice/memory.swap.max")) {
        return {"cgroups", Health::failed, "this kernel can swap, but cannot keep a job from it",
                "Put swapaccount=1 on the kernel's command line, or boot Linux 6.1 or newer."};
    }
    return {"cgroups", Health::ok,
            fmt::format("v{}, with cpu, memory and pids",
                        has_cgroup_file("cgroup.controllers") ? 2 : 1)};
}

Finding check_user_namespaces() {
    const auto setting = [](const std::string& name) { return first_line("/proc/sys/" + name); };
    const char* check = "user namespaces";
    // A sandbox has a namespace of each kind, so the lowest of these limits counts.
    std::string scarcest = "user";
    std::uint64_t most = 0;
    std::ifstream{"/proc/sys/user/max_user_namespaces"} >> most;
    for (const char* kind : {"mnt", "pid", "net", "ipc", "uts", "cgroup"}) {
        const std::string limit = setting(fmt::format("user/max_{}_namespaces", kind));
        if (limit.empty() || std::stoull(limit) >= most) continue;
        scarcest = kind;
        most = std::stoull(limit);
    }
    const std::string raise = fmt::format(
        "Run `sysctl user.max_{}_namespaces=16384`, and keep that in /etc/sysctl.d.", scarcest);
    if (most == 0) return {check, Health::failed, scarcest + " namespaces are switched off", raise};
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
    if (const HostPolicy usual;
        most < usual.concurrent_jobs + usual.templates * (1 + usual.ready_workers)) {
        return {check, Health::warning,
                fmt::format("{} {} namespaces are too few for a busy host", most, scarcest), raise};
    }
    return {check, Health::ok, fmt::format("up to {}", most)};
}

// A socket, unlike a pipe, gets a dump whatever the limit is.
Finding check_core_dumps() {
    if (first_line("/proc/sys/kernel/core_pattern").starts_with('@')) {
        return {"core dumps", Health::warning,
                "the memory of a job that crashes goes to the crash logger's socket",
                "Set the sysctl kernel.core_pattern to a file name or a `|program`, in "
                "/etc/sysctl.d."};
    }
    return {"core dumps", Health::ok, "they can be turned off for jobs"};
}

// The images of the tenants that have `limits.io`.
std::set<std::string> images_read_slowly() try {
    const Policy policy = read_policy_directory(policy_directory());
    std::set<std::string> images;
    policy.check_each([&](const TenantPolicyPtr& tenant) {
        if (tenant->limits.io != 0) images.insert(tenant->image);
        for (const auto& [name, size] : tenant->sizes) {
            if (size.limits.io != 0) images.insert(tenant->image);
        }
    });
    return images;
} catch (const std::exception&) {
    return {};  // the policy's own check says why
}

Finding check_io(const std::set<std::string>& images) {
    if (!has_controller("io") && !has_controller("blkio")) {
        return {
            "io", Health::failed, "limits.io is set, but the io controller is missing",
            "Take limits.io out of the policy, or boot a kernel with CONFIG_BLK_DEV_THROTTLING."};
    }
    std::vector<std::string> places{paths::state};
    for (const std::string& image : images)
        places.push_back(image_directory() + "/promoted/" + image);
    for (const std::string& place : places) {
        try {
            if (!std::filesystem::exists(place) || is_on_one_block_device(place)) continue;
        } catch (const std::system_error& error) {
            return {"io", Health::warning, error.what(), "Run the doctor with sudo."};
        }
        return {
            "io", Health::failed,
            fmt::format("jobs with limits.io are refused: {} is not on one block device", place),
            "Take limits.io out of the policy, or move that to a local disk with ext4, XFS or "
            "btrfs. Reads from ZFS and NFS cannot be limited."};
    }
    return {"io", Health::ok, "reads from the store and the images can be limited"};
}

}  // namespace

Findings check_host() {
    Findings findings{check_kernel(), check_seccomp(), check_cgroups(), check_user_namespaces(),
                      check_core_dumps()};
    if (const auto images = images_read_slowly(); !images.empty())
        findings.push_back(check_io(images));
    return findings;
}

}  // namespace cordon::cli
