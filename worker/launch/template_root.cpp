#include "worker/launch/template_root.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/securebits.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>
#include <csignal>

#include "common/channel.hpp"
#include "common/disk.hpp"
#include "common/launch_paths.hpp"
#include "common/protocol/sandbox.hpp"
#include "worker/launch/process.hpp"

namespace cordon {
namespace {

void bind_read_only(const std::string& source, const std::string& place, std::uint64_t attributes) {
    const Fd mount = read_only_mount(AT_FDCWD, source, attributes);
    check(::move_mount(mount.get(), "", AT_FDCWD, place.c_str(), MOVE_MOUNT_F_EMPTY_PATH), "mount",
          place);
}

// Done before the user namespace exists, so that the kernel locks these mounts against it.
void enter_image(const SandboxSpec& spec) {
    const std::string root = spec.image + (!spec.guest.empty() ? "/microvm" : "/root");
    check(::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "make mounts private");
    bind_read_only(root, root, MOUNT_ATTR_NODEV);
    check(::chdir(root.c_str()), "enter the image");
    bind_read_only(paths::sandbox_files, "opt/cordon", MOUNT_ATTR_NODEV);
    if (!spec.guest.empty()) bind_read_only("/usr", "usr", MOUNT_ATTR_NODEV);
    if (spec.kvm) bind_read_only("/dev/cordon/kvm", "dev/kvm", MOUNT_ATTR_NOEXEC);
    for (const std::string device : {"null", "zero", "full", "random", "urandom", "tty"}) {
        bind_read_only("/dev/" + device, "dev/" + device, MOUNT_ATTR_NOEXEC);
    }
    check(::mount("proc", "proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, ""), "mount /proc");
    for (const char* place : {"tmp", "dev/shm"})  // imports try them out
        check(::mount("tmpfs", place, "tmpfs", MS_NOSUID | MS_NODEV, "size=64m"), "mount", place);
    check(::syscall(SYS_pivot_root, ".", "."), "pivot to the image");
    check(::umount2(".", MNT_DETACH), "let go of the host's root");
}

// The kernel counts a user namespace's inotify watches and the like against its maker's uid,
// which therefore must not be root's.
void enter_user_namespace(std::uint32_t uid) {
    check(::prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP), "keep capabilities");
    take_ids(uid, uid);
    check(::unshare(CLONE_NEWUSER), "make a user namespace (see `cordon doctor`)");
}

[[noreturn]] void become_template(const SandboxSpec& spec, std::uint32_t uid, int number) noexcept {
    const Fd spawnd{::dup2(number, template_socket_number)};
    try {
        check(::close_range(template_socket_number + 1, ~0U, 0), "close spawnd's descriptors");
        enter_image(spec);
        enter_user_namespace(uid);
        send(spawnd, TemplateEntered{});
        const bool is_bare = receive<TemplateMayStart>(spawnd).is_bare;

        ::execle(
            "/opt/cordon/template-init", "template-init", std::to_string(spec.limits.cpus).c_str(),
            std::to_string(spec.limits.memory).c_str(), spec.proxy ? "proxy" : "offline",
            spec.guest.empty() ? "python" : paths::microvm_shim, is_bare ? "bare" : "warm",
            std::to_string(spec.limits.processes).c_str(), nullptr, std::array<char*, 1>{}.data());
        throw_errno("run template-init");
    } catch (const std::exception& error) {
        send(spawnd, TemplateEntered{error.what()});
    }
    ::_exit(EXIT_FAILURE);
}

}  // namespace

Fd fork_template(const SandboxSpec& spec, std::uint32_t uid, const Fd& socket) {
    constexpr long namespaces =
        CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS;
    int handle = -1;
    const long pid =
        ::syscall(SYS_clone, namespaces | CLONE_PIDFD | SIGCHLD, nullptr, &handle, 0, 0);
    if (check(pid, "make namespaces") == 0) become_template(spec, uid, socket.get());
    return Fd{handle};
}

struct statfs facts_of(const Fd& directory) {
    struct statfs facts {};
    check(::fstatfs(directory.get(), &facts), "examine a sandbox's file system");
    return facts;
}

std::uint8_t room_gauges(const Fd& output, const Fd& scratch) {
    const auto full = [](const struct statfs& facts, Gauge bytes, Gauge files) {
        const std::uint64_t least = facts.f_type == TMPFS_MAGIC ? 1 : nearly_full_disk / disk_block;
        return (facts.f_bavail < least ? bytes : 0) | (facts.f_ffree == 0 ? files : 0);
    };
    return full(facts_of(output), gauge_output, gauge_output_files) |
           full(facts_of(scratch), gauge_scratch, gauge_scratch_files);
}

Fd mount_disk(const std::string& device, bool is_synchronous) {
    const Fd ext4{check(::fsopen("ext4", FSOPEN_CLOEXEC), "find ext4")};
    const auto set = [&](fsconfig_command command, const char* key, const char* value = nullptr) {
        check(::fsconfig(ext4.get(), command, key, value, 0), "mount", device);
    };
    set(FSCONFIG_SET_STRING, "source", device.c_str());
    set(FSCONFIG_SET_FLAG, "nobarrier");  // nothing on it outlives a power cut anyway
    set(FSCONFIG_SET_FLAG, is_synchronous ? "sync" : "async");
    set(FSCONFIG_CMD_CREATE, nullptr);
    constexpr unsigned attributes = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;
    return Fd{check(::fsmount(ext4.get(), FSMOUNT_CLOEXEC, attributes), "mount", device)};
}

Fd read_only_mount(int directory, const std::string& path, std::uint64_t attributes) {
    constexpr unsigned flags = OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH;
    Fd mount{check(::open_tree(directory, path.c_str(), flags), "copy the mount of", path)};
    mount_attr change{.attr_set = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | attributes,
                      .propagation = MS_PRIVATE};
    check(::mount_setattr(mount.get(), "", AT_EMPTY_PATH, &change, sizeof change), "restrict",
          path);
    return mount;
}

}  // namespace cordon
