// Jobs that wait in Slurm's queue. Slurm is told a job's id and what to book, and nothing else.
#pragma once

#include "common/protocol/store.hpp"

namespace cordon {

// On bucket.sock. Submits `cordon batch JOB`.
struct SubmitToSlurm {
    static constexpr MessageKind kind = 1020;
    using Reply = Done;
    JobId job;
    std::uint64_t cpus = 0;
    std::uint64_t memory = 0;
    std::uint64_t minutes = 0;
    CORDON_FIELDS(job, cpus, memory, minutes)
};

struct SlurmJob {
    enum class State : std::uint8_t { unfinished, cancelled, ended, last = ended };
    JobId job;
    State state = State::unfinished;
    std::string word;  // Slurm's own for it, such as NODE_FAIL
    CORDON_FIELDS(job, state, word)
};

struct SlurmQueue {
    std::vector<SlurmJob> jobs;  // all of Cordon's that Slurm still remembers, in any partition
    CORDON_FIELDS(jobs)
};

// On bucket.sock.
struct ReadSlurmQueue {
    static constexpr MessageKind kind = 1021;
    using Reply = SlurmQueue;
    static CORDON_FIELDS()
};

// On bucket.sock. Also succeeds if Slurm has no such job.
struct CancelInSlurm {
    static constexpr MessageKind kind = 1022;
    using Reply = Done;
    JobId job;
    CORDON_FIELDS(job)
};

struct BatchEnding {
    JobStatus status = JobStatus::sandbox_error;
    CORDON_FIELDS(status)
};

// On batch.sock, which is collectd's, from Slurm's job. Takes the job for this host, and is
// answered when it has ended. Fails with `not_found` unless the job waits for Slurm. Hanging up
// cancels it.
struct RunBatchJob {
    static constexpr MessageKind kind = 560;
    using Reply = BatchEnding;
    JobId job;
    CORDON_FIELDS(job)
};

}  // namespace cordon
