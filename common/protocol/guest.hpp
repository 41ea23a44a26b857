// All that crosses the one channel between a guest's agent and its shim, in the order of a job.
// The agent believes the shim. The shim believes nothing.
#pragma once

#include "common/protocol/shim.hpp"

namespace cordon::microvm {

// The most bytes of a stream, a file or a script in one message.
inline constexpr std::size_t max_chunk = std::size_t{128} << 10;

// More than the runner of any language keeps of a value.
inline constexpr std::size_t max_value = std::size_t{8} << 20;

// From the guest: its kernel runs.
struct Hello {
    static constexpr MessageKind kind = 800;
    static CORDON_FIELDS()
};

// To the guest: make a sandbox like the one that the shim is in.
struct Furnish {
    static constexpr MessageKind kind = 801;
    GuestPlan plan;
    bool proxy = false;
    std::uint32_t job_uid = 0;
    CORDON_FIELDS(plan, proxy, job_uid)
};

// From the guest: it waits for a job, or `fault` says why not.
struct Furnished {
    static constexpr MessageKind kind = 802;
    std::string fault;
    CORDON_FIELDS(fault)
};

// To the guest, for each file and folder below /work/input. They are numbered from 0.
struct Input {
    static constexpr MessageKind kind = 803;
    std::string path;  // such as "tables/a.csv"
    std::uint64_t size = 0;
    std::uint32_t mode = 0;
    std::int64_t modified = 0;
    CORDON_FIELDS(path, size, mode, modified)
};

// To the guest: more of the program, laid out as in RunJob.
struct ProgramPart {
    static constexpr MessageKind kind = 804;
    std::string bytes;
    CORDON_FIELDS(bytes)
};

struct Start {
    static constexpr MessageKind kind = 805;
    std::int64_t unix_time_ns = 0;
    CORDON_FIELDS(unix_time_ns)
};

// From the guest. It is answered by an InputBytes with the same ticket.
struct ReadInput {
    static constexpr MessageKind kind = 806;
    std::uint64_t ticket = 0;
    std::uint32_t input = 0;
    std::uint64_t offset = 0;
    std::uint32_t size = 0;
    CORDON_FIELDS(ticket, input, offset, size)
};

struct InputBytes {
    static constexpr MessageKind kind = 807;
    std::uint64_t ticket = 0;
    std::string bytes;
    CORDON_FIELDS(ticket, bytes)
};

enum class Stream : std::uint8_t { output, error, value, last = value };

// From the guest.
struct StreamBytes {
    static constexpr MessageKind kind = 808;
    Stream stream = Stream::output;
    std::string bytes;
    CORDON_FIELDS(stream, bytes)
};

// From the guest.
struct LimitsHit {
    static constexpr MessageKind kind = 809;
    std::uint8_t gauges = 0;  // see Gauge
    CORDON_FIELDS(gauges)
};

// From the guest: the job has connected to its proxy.
struct TunnelOpened {
    static constexpr MessageKind kind = 810;
    std::uint64_t tunnel = 0;
    CORDON_FIELDS(tunnel)
};

// Either way. No bytes mean the end of this direction; any others must be Taken before more come.
struct TunnelBytes {
    static constexpr MessageKind kind = 811;
    std::uint64_t tunnel = 0;
    std::string bytes;
    CORDON_FIELDS(tunnel, bytes)
};

struct TunnelTaken {
    static constexpr MessageKind kind = 812;
    std::uint64_t tunnel = 0;
    CORDON_FIELDS(tunnel)
};

struct TunnelBroken {
    static constexpr MessageKind kind = 813;
    std::uint64_t tunnel = 0;
    CORDON_FIELDS(tunnel)
};

enum class EntryKind : std::uint8_t { file, directory, link, pipe, socket, last = socket };

// Deeper than collectd looks.
inline constexpr std::uint32_t max_output_depth = 64;

// From the guest, for each entry below /work/output, depth first.
struct OutputEntry {
    static constexpr MessageKind kind = 814;
    std::uint32_t depth = 0;
    std::string name;
    EntryKind entry_kind = EntryKind::file;
    std::uint64_t size = 0;
    std::uint64_t shared_inode = 0;  // of a file with several names; only the first has bytes
    CORDON_FIELDS(depth, name, entry_kind, size, shared_inode)
};

// From the guest: part of the latest entry. What is never sent is a hole.
struct OutputBytes {
    static constexpr MessageKind kind = 815;
    std::uint64_t offset = 0;
    std::string bytes;
    CORDON_FIELDS(offset, bytes)
};

// From the guest, in a session: the entries that follow are those of step_folders::after.
struct StepFolderFollows {
    static constexpr MessageKind kind = 817;
    static CORDON_FIELDS()
};

// The guest's last message.
struct Exited {
    static constexpr MessageKind kind = 816;
    std::uint8_t exit_code = 0;
    std::uint8_t signal = 0;
    bool writer_killed = false;
    CORDON_FIELDS(exit_code, signal, writer_killed)
};

}  // namespace cordon::microvm
