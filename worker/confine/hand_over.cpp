// An execve() that leaves the caller's memory to a new process, instead of freeing it.

#include <fcntl.h>
#include <linux/sched.h>
#include <sys/prctl.h>

#include <array>
#include <csignal>

#include "worker/confine/syscall.hpp"

// This process becomes the program, and keeps its pid. A child or a sibling that it has just got
// returns from the call, with all of its memory and nothing copied. They share a stack, so that
// one waits until the program has started.
extern "C" [[gnu::visibility("default")]] void cordon_hand_over(const char* path,
                                                                char* const* arguments,
                                                                char* const* environment,
                                                                int as_child) {
    using namespace cordon::worker;
    std::array<int, 2> gate{};
    char nothing = 0;
    // The kernel would clear that word at our execve(). Some C libraries keep the thread's id in
    // it.
    int* thread_id = nullptr;
    sys(SYS_prctl, PR_GET_TID_ADDRESS, &thread_id);
    if (thread_id != nullptr && *thread_id != sys(SYS_gettid)) thread_id = nullptr;
    sys(SYS_set_tid_address, 0);
    const long flags = CLONE_VM | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | SIGCHLD |
                       (as_child != 0 ? 0 : CLONE_PARENT);
    // x86-64 takes the word fourth and arm64 fifth. The other is the TLS, which no flag asks for.
    if (sys(SYS_pipe2, gate.data(), O_CLOEXEC) < 0 ||
        sys(SYS_clone, flags, 0, 0, thread_id, thread_id) != 0) {
        sys(SYS_execve, path, arguments, environment);
        for (;;) sys(SYS_exit_group, 127);
    }
    sys(SYS_close, gate[1]);
    sys(SYS_read, gate[0], &nothing, 1);
    sys(SYS_close, gate[0]);
}
