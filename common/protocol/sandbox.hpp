// Between spawnd and the trusted programs in a sandbox. No job ever holds these sockets.
#pragma once

#include "common/codec.hpp"

namespace cordon {

// A template's first process finds its socket to spawnd here.
inline constexpr int template_socket_number = 3;

// Of a template's uids the first is its own, the second its inits', and the rest its jobs'.
inline constexpr std::uint32_t uids_per_template = 4096;

// To a template: fork a worker, whose init is to talk on this socket.
struct ForkWorker {
    static constexpr MessageKind kind = 700;
    Fd socket;
    CORDON_FIELDS(socket)
};

// From init. Both are pidfds, and both processes wait for PrepareWorker.
struct WorkerStarted {
    static constexpr MessageKind kind = 701;
    Fd init;
    Fd job;
    CORDON_FIELDS(init, job)
};

struct TmpfsSize {
    std::uint64_t bytes = 0;
    std::uint64_t inodes = 0;
    CORDON_FIELDS(bytes, inodes)
};

struct WorkerReady {
    Fd standard_output;
    Fd standard_error;
    Fd output_directory;
    Fd scratch_directory;
    std::optional<Fd> proxy_listener;
    CORDON_FIELDS(standard_output, standard_error, output_directory, scratch_directory,
                  proxy_listener)
};

// To init, once both processes are in their scope.
struct PrepareWorker {
    static constexpr MessageKind kind = 702;
    using Reply = WorkerReady;
    std::uint32_t init_uid = 0;
    std::uint32_t job_uid = 0;
    Fd input_mount;
    TmpfsSize output;
    TmpfsSize scratch;
    std::uint64_t open_files = 0;
    std::uint64_t file_size = 0;
    bool proxy = false;
    CORDON_FIELDS(init_uid, job_uid, input_mount, output, scratch, open_files, file_size, proxy)
};

struct ReleaseJob {
    static constexpr MessageKind kind = 703;
    Fd program;  // as in RunJob
    CORDON_FIELDS(program)
};

// From init: the main process has ended, every other is reaped, and the outputs are readable.
struct JobExited {
    static constexpr MessageKind kind = 704;
    int wait_status = 0;
    std::uint64_t teardown_us = 0;  // since the main process ended
    bool writer_killed = false;
    std::optional<Fd> value;
    CORDON_FIELDS(wait_status, teardown_us, writer_killed, value)
};

}  // namespace cordon
