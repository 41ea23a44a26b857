// The policy as spawnd has it: plain numbers, which cordon-read-policy has worked out.
#pragma once

#include "common/codec.hpp"

namespace cordon {

inline std::uint64_t page_size() {
    return ::sysconf(_SC_PAGESIZE);
}

// Each is the key of its name in [limits].
struct JobLimits {
    double cpus = 0;
    std::uint64_t memory = 0;
    std::uint64_t wall_time_ms = 0;
    std::uint64_t processes = 0;
    std::uint64_t io = 0;
    std::uint64_t open_files = 0;
    std::uint64_t file_size = 0;
    std::uint64_t concurrent_jobs = 0;
    bool operator==(const JobLimits&) const = default;
    CORDON_FIELDS(cpus, memory, wall_time_ms, processes, io, open_files, file_size, concurrent_jobs)
};

// A file system that a job writes to.
struct Room {
    std::uint64_t bytes = 0;
    std::uint64_t inodes = 0;
    std::uint64_t disk = 0;  // the size of the device that holds it; 0 for a tmpfs
    bool operator==(const Room&) const = default;
    CORDON_FIELDS(bytes, inodes, disk)
};

// All that shapes a sandbox. It comes from root's own files; brokerd only names tenant and size.
struct SandboxSpec {
    std::string tenant;
    std::string size;       // empty for none
    std::string image;      // its name; from spec_for(), its directory, which a promotion changes
    JobLimits limits;       // as the job is told them
    JobLimits host_limits;  // as its scope has them, which may hold a microVM's VMM and shim
    Room output;
    Room scratch;
    std::uint32_t first_uid = 0;
    bool proxy = false;
    std::string guest;   // for a microVM: a GuestPlan, which only init decodes
    bool kvm = false;    // for that guest
    std::string outage;  // why the tenant is out of service; nothing but `tenant` is set then
    bool operator==(const SandboxSpec&) const = default;
    CORDON_FIELDS(tenant, size, image, limits, host_limits, output, scratch, first_uid, proxy,
                  guest, kvm, outage)
};

// As cordon-read-policy's argument: there is no older policy to keep.
inline constexpr const char* at_start = "start";

// The numbers are the keys of [host].
struct SpawnPolicy {
    static constexpr MessageKind kind = 712;
    std::uint64_t concurrent_jobs = 0;
    std::uint64_t templates = 0;
    std::uint64_t ready_workers = 0;
    std::uint64_t template_idle_ms = 0;
    std::uint64_t sized_jobs = 0;
    std::uint64_t scratch = 0;
    std::vector<SandboxSpec> specs;  // the tenant "uid:" stands for all private ones
    CORDON_FIELDS(concurrent_jobs, templates, ready_workers, template_idle_ms, sized_jobs, scratch,
                  specs)
};

// From a spawnd to its successor: see spawnd/deposit.hpp.
struct KeptTemplate {
    static constexpr MessageKind kind = 713;
    SandboxSpec spec;
    std::uint32_t uid = 0;
    Fd init;
    Fd socket;
    Fd sender;               // Deposit's own
    std::int64_t build = 0;  // likewise
    CORDON_FIELDS(build, spec, uid, init, socket, sender)
};

}  // namespace cordon
