// The system calls of a job. Any other answers ENOSYS, as on an older kernel, which is what
// libraries fall back from: that is the answer to clone3, io_uring and every foreign ABI.
// libseccomp leaves out the names that the processor lacks, as arm64 does `open` and `fork`.
#pragma once

#include <array>
#include <string_view>

namespace cordon::worker {

inline constexpr std::array<std::string_view, 14> allowed_calls{
    // Descriptors
    "read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek close "
    "close_range dup dup2 dup3 fcntl ioctl flock pipe pipe2 sendfile splice tee copy_file_range",
    // Files
    "open openat openat2 creat stat fstat lstat newfstatat statx statfs fstatfs access faccessat "
    "faccessat2 truncate ftruncate fallocate fsync fdatasync sync_file_range fadvise64 readahead "
    "chmod fchmod fchmodat chown fchown lchown fchownat umask utime utimes futimesat utimensat",
    // Directories and names
    "getdents getdents64 getcwd chdir fchdir mkdir mkdirat rmdir rename renameat renameat2 link "
    "linkat unlink unlinkat symlink symlinkat readlink readlinkat mknod mknodat",
    // Extended attributes, which copying a file asks for
    "getxattr lgetxattr fgetxattr listxattr llistxattr flistxattr setxattr lsetxattr fsetxattr "
    "removexattr lremovexattr fremovexattr",
    // Memory, also for just-in-time compilers and numerical libraries
    "brk mmap munmap mremap mprotect madvise msync mincore mlock mlock2 munlock mlockall "
    "munlockall memfd_create membarrier mbind get_mempolicy set_mempolicy pkey_alloc pkey_free "
    "pkey_mprotect",
    // Processes and threads
    "clone fork vfork unshare execve execveat exit exit_group wait4 waitid getpid getppid gettid "
    "getpgid setpgid getpgrp getsid setsid set_tid_address set_robust_list rseq futex futex_waitv "
    "arch_prctl prctl pidfd_open",
    // Identity: with one uid and no capability, nothing can change
    "getuid geteuid getresuid getgid getegid getresgid getgroups setuid setreuid setresuid setgid "
    "setregid setresgid setgroups setfsuid setfsgid capget capset",
    // Scheduling and resources
    "sched_yield sched_getaffinity sched_setaffinity sched_getparam sched_setparam "
    "sched_getscheduler sched_setscheduler sched_getattr sched_get_priority_max "
    "sched_get_priority_min sched_rr_get_interval getpriority setpriority ioprio_get ioprio_set "
    "getcpu getrlimit setrlimit prlimit64 getrusage times",
    // Signals
    "kill tkill tgkill pidfd_send_signal pause rt_sigaction rt_sigprocmask rt_sigreturn "
    "rt_sigpending rt_sigsuspend rt_sigtimedwait rt_sigqueueinfo rt_tgsigqueueinfo sigaltstack "
    "signalfd signalfd4 restart_syscall",
    // Time
    "time gettimeofday clock_gettime clock_getres nanosleep clock_nanosleep alarm getitimer "
    "setitimer timer_create timer_delete timer_gettime timer_settime timer_getoverrun "
    "timerfd_create timerfd_gettime timerfd_settime",
    // Waiting for events
    "poll ppoll select pselect6 epoll_create epoll_create1 epoll_ctl epoll_wait epoll_pwait "
    "epoll_pwait2 eventfd eventfd2 inotify_init inotify_init1 inotify_add_watch inotify_rm_watch",
    // Sockets, in a network namespace that has only its loopback
    "socket socketpair bind listen accept accept4 connect shutdown getsockname getpeername "
    "getsockopt setsockopt sendto recvfrom sendmsg recvmsg sendmmsg recvmmsg",
    // System V and POSIX IPC, in the job's own namespace
    "shmget shmat shmdt shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl mq_open "
    "mq_unlink mq_timedsend mq_timedreceive mq_notify mq_getsetattr",
    // Asking about the system, and confining oneself further
    "uname sysinfo getrandom seccomp landlock_create_ruleset landlock_add_rule "
    "landlock_restrict_self",
};

// These answer EPERM, as they would to any unprivileged program on a strict host.
inline constexpr std::string_view forbidden_calls =
    "setns mount umount2 pivot_root chroot fsopen fsconfig fsmount fspick move_mount open_tree "
    "mount_setattr ptrace process_vm_readv process_vm_writev pidfd_getfd kcmp bpf perf_event_open "
    "userfaultfd keyctl add_key request_key syslog sethostname setdomainname reboot init_module "
    "finit_module delete_module kexec_load kexec_file_load open_by_handle_at";

// These would make the host write out everybody's data. A job has none on disk, so they succeed.
inline constexpr std::string_view ignored_calls = "sync syncfs";

}  // namespace cordon::worker
