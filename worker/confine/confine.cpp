#include "worker/confine/confine.hpp"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <linux/securebits.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <cerrno>
#include <string_view>

#include "worker/confine/handshake.hpp"
#include "worker/confine/receive.hpp"
#include "worker/job_filter.hpp"

namespace cordon::worker {
namespace {

using namespace std::string_view_literals;

constexpr int init_socket = 3;

long must(long result, std::string_view step) {
    if (result >= 0) return result;
    sys(SYS_write, init_socket, step.data(), step.size());
    leave(1);
}

void write_file(std::string_view path, std::string_view text) {
    const long file = must(sys(SYS_openat, AT_FDCWD, path.data(), O_WRONLY), path);
    must(sys(SYS_write, file, text.data(), text.size()), path);
    sys(SYS_close, file);
}

void keep_only_streams(int output, int error) {
    const long input = must(sys(SYS_openat, AT_FDCWD, "/dev/null", O_RDONLY), "open stdin"sv);
    must(copy_descriptor(input, 0), "set stdin"sv);
    must(copy_descriptor(output, 1), "set stdout"sv);
    must(copy_descriptor(error, 2), "set stderr"sv);
    must(sys(SYS_close_range, init_socket + 1, ~0U), "close descriptors"sv);
}

void set_limit(int resource, std::uint64_t value, std::string_view step) {
    const rlimit limit{value, value};
    must(sys(SYS_setrlimit, resource, &limit), step);
}

void apply_limits(const Confinement& plan) {
    set_limit(RLIMIT_NOFILE, plan.open_files, "set open_files (above spawnd's LimitNOFILE?)"sv);
    set_limit(RLIMIT_FSIZE, plan.file_size, "set file_size (above spawnd's LimitFSIZE?)"sv);
    set_limit(RLIMIT_CORE, plan.core_size, "forbid core dumps"sv);
    write_file("/proc/self/oom_score_adj"sv, "1000"sv);
}

void take_identity(std::uint32_t uid) {
    // Some kernels let only a capable process make a user namespace.
    must(sys(SYS_prctl, PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP), "keep capabilities"sv);
    must(sys(SYS_setgroups, 0), "drop groups"sv);
    must(sys(SYS_setresgid, uid, uid, uid), "take the job's gid"sv);
    must(sys(SYS_setresuid, uid, uid, uid), "take the job's uid"sv);
    must(sys(SYS_prctl, PR_SET_DUMPABLE, 1), "own /proc/self"sv);
}

void enter_last_namespaces(const Confinement& plan) {
    must(sys(SYS_unshare, CLONE_NEWUSER | CLONE_NEWCGROUP), "make a user namespace"sv);
    write_file("/proc/self/setgroups"sv, "deny"sv);
    write_file("/proc/self/uid_map"sv, {plan.uid_map.data(), plan.uid_map.size()});
    write_file("/proc/self/gid_map"sv, {plan.gid_map.data(), plan.gid_map.size()});
}

void drop_capabilities() {
    for (int capability = 0;; ++capability) {
        const long result = sys(SYS_prctl, PR_CAPBSET_DROP, capability);
        if (result == -EINVAL) break;  // past the last that this kernel knows
        must(result, "empty the bounding set"sv);
    }
    const __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
    const std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
    must(sys(SYS_capset, &header, none.data()), "drop capabilities"sv);
}

void filter_system_calls() {
    must(sys(SYS_prctl, PR_SET_NO_NEW_PRIVS, 1), "forbid new privileges"sv);
    const sock_fprog program{job_filter.size(), const_cast<sock_filter*>(job_filter.data())};
    must(sys(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program), "install the seccomp filter"sv);
}

}  // namespace

std::uint8_t confine(int socket) {
    if (copy_descriptor(socket, init_socket) < 0) leave(1);  // over the template's socket to spawnd
    Confinement plan{};
    const auto [output, error] = receive_with_descriptors<2>(init_socket, &plan, sizeof plan);

    keep_only_streams(output, error);
    must(sys(SYS_setsid), "start a session"sv);
    must(sys(SYS_chdir, "/work/output"), "enter /work/output"sv);
    apply_limits(plan);
    take_identity(plan.uid);
    enter_last_namespaces(plan);  // after the uid, so that the namespace's quotas are the job's
    drop_capabilities();          // after the namespace, which grants a full set
    filter_system_calls();        // last: it forbids the steps above
    must(sys(SYS_write, init_socket, "", 1), "report"sv);
    return plan.warm_up;
}

}  // namespace cordon::worker
