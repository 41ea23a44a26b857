// collect.sock: the jobs that have not ended. collectd owns them, and brokerd keeps a view.
#pragma once

#include "common/protocol/store.hpp"

namespace cordon {

// Of a program, before its code.
inline constexpr std::size_t longest_heading = 32 << 10;

// Checks the inputs, keeps them for the job, and queues it. Fails with `already_exists` if the id
// is taken. The job is on disk only once GetJob or JobFinished tells of it: until then no caller
// may have its id. That spares a job which starts at once a commit, and its code the disk.
struct CreateJob {
    static constexpr MessageKind kind = 407;
    using Reply = Done;
    Owner owner;
    JobId id;
    std::string language;
    std::string code_sha256;
    Fd program;  // sealed: "LANGUAGE[\tOPTIONS AS JSON]\nSCRIPT NAME\n" and then the code
    std::vector<JobInput> inputs;
    std::optional<std::vector<std::string>> outputs;  // absent for all
    std::uint64_t timeout_ms = 0;                     // can only lower the tenant's limit
    bool is_probe = false;  // one of the doctor's, which the metrics count apart
    std::string session;    // empty for none; its steps must begin in order, and one at a time
    // Further inputs, from another workspace of the tenant. Not for a step.
    std::string lender;
    std::vector<JobInput> borrowed;
    std::string size;  // empty for none
    CORDON_FIELDS(owner, id, language, code_sha256, program, inputs, outputs, timeout_ms, is_probe,
                  session, lender, borrowed, size)
};

// Ends a job that is still queued. Ignored for any other. From collectd, it asks for a job's end.
struct CancelJob {
    static constexpr MessageKind kind = 408;
    JobId id;
    CORDON_FIELDS(id)
};

// From collectd, once the job's final status is on disk.
struct JobFinished {
    static constexpr MessageKind kind = 409;
    JobRecord job;
    std::optional<Failure> failure;  // the job has no record, and only its id is set
    CORDON_FIELDS(job, failure)
};

struct StreamPart {
    std::string text;  // whole lines, as the job's result will have them
    std::uint64_t next_offset = 0;
    CORDON_FIELDS(text, next_offset)
};

// What a running job has printed, as far as it is sure to be kept. Nothing for any other job.
struct ReadStream {
    static constexpr MessageKind kind = 414;
    using Reply = StreamPart;
    Owner owner;
    JobId id;
    bool is_error = false;
    std::uint64_t offset = 0;
    CORDON_FIELDS(owner, id, is_error, offset)
};

struct UnfinishedJob {
    JobId id;
    Owner owner;
    std::uint64_t program_size = 0;
    bool has_started = false;
    std::string session;
    std::string size;
    CORDON_FIELDS(id, owner, program_size, has_started, session, size)
};

struct Queue {
    std::vector<UnfinishedJob> jobs;  // the oldest first
    bool is_draining = false;
    bool is_cut_off = false;  // from the bucket, so no job can start
    CORDON_FIELDS(jobs, is_draining, is_cut_off)
};

struct GetQueue {
    static constexpr MessageKind kind = 412;
    using Reply = Queue;
    static CORDON_FIELDS()
};

// From collectd: ask for it again. A drain or an outage has begun or ended, or a job has come on
// another connection, as one of the last brokerd's may.
struct QueueChanged {
    static constexpr MessageKind kind = 413;
    static CORDON_FIELDS()
};

// No job starts while any reason stands.
struct Drains {
    std::vector<std::string> reasons;
    CORDON_FIELDS(reasons)
};

// It ends with the connection that staged a restore, and with collectd.
inline constexpr const char* restore_reason = "restore";

// From root.
struct Drain {
    static constexpr MessageKind kind = 520;
    using Reply = Drains;
    std::string reason;
    CORDON_FIELDS(reason)
};

// From root.
struct Resume {
    static constexpr MessageKind kind = 521;
    using Reply = Drains;
    std::string reason;  // empty for all
    CORDON_FIELDS(reason)
};

}  // namespace cordon
