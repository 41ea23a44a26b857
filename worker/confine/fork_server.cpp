// The template's loop: one worker for each socket that spawnd sends.

#include <linux/sched.h>

#include <csignal>

#include "common/protocol/sandbox.hpp"
#include "worker/confine/confine.hpp"
#include "worker/confine/handshake.hpp"
#include "worker/confine/receive.hpp"

namespace cordon::worker {
namespace {

using Fork = int (*)();

void on_child_exit(sighandler_t handler) {
    const struct {
        sighandler_t handler;
        unsigned long flags, restorer, mask;
    } action{handler};
    sys(SYS_rt_sigaction, SIGCHLD, &action, 0, sizeof action.mask);
}

[[noreturn]] void become_init(int spawnd, int job) {
    const std::array<const char*, 2> arguments{init_path};
    if (copy_descriptor(spawnd, spawnd_socket_number) >= 0 &&
        copy_descriptor(job, job_socket_number) >= 0) {
        sys(SYS_execve, init_path, arguments.data(), &arguments.back());
    }
    leave(1);
}

// True in the job process. PID 1 of the new namespaces only borrows the template's memory, as after
// vfork, until it becomes init: so the template's page tables are copied once, and not twice. Never
// inlined, so that the suspended template needs nothing in the frame that PID 1 uses meanwhile.
[[gnu::noinline]] bool fork_worker(Fork fork, int spawnd, int job) {
    constexpr long namespaces =
        CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS;
    if (sys(SYS_clone, CLONE_VM | CLONE_VFORK | namespaces | SIGCHLD) != 0) return false;
    on_child_exit(SIG_DFL);
    if (fork() == 0) return true;
    become_init(spawnd, job);
}

}  // namespace
}  // namespace cordon::worker

// Never returns in the template. In each job process, returns what confine() does. `fork` is the
// caller's C library's, which must get to run its own fork handlers.
extern "C" [[gnu::visibility("default")]] std::uint8_t cordon_serve(cordon::worker::Fork fork) {
    using namespace cordon::worker;
    on_child_exit(SIG_IGN);  // the kernel reaps the inits
    for (;;) {
        char ignored = 0;
        const auto [spawnd] =
            receive_with_descriptors<1>(cordon::template_socket_number, &ignored, 1);
        std::array<int, 2> ends{};
        if (sys(SYS_socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) < 0)
            leave(1);
        if (fork_worker(fork, spawnd, ends[0])) {
            sys(SYS_close, spawnd);
            sys(SYS_close, ends[0]);
            return confine(ends[1]);
        }
        // If there is no worker, spawnd learns it from this.
        for (const int descriptor : {spawnd, ends[0], ends[1]}) sys(SYS_close, descriptor);
    }
}
