// What a job has used, from the files of its cgroup, which spawnd passes on unread.
#pragma once

#include <cstdint>
#include <string>

namespace cordon::collect {

struct CgroupUsage {
    std::uint64_t cpu_us = 0;
    std::uint64_t throttled_periods = 0;
    std::uint64_t peak_memory = 0;
    bool met_memory_limit = false;  // its own
    std::uint64_t peak_tasks = 0;
    std::uint64_t task_limit = 0;
    std::uint64_t refused_forks = 0;    // by its own limit; on some kernels by any
    std::uint64_t slices_refusals = 0;  // of any job's forks, on the other kernels
    std::uint64_t bytes_read = 0;       // only under an `io` limit
};

// Takes Counters::statistics, of cgroup v1 or v2. What a kernel does not count is 0.
CgroupUsage usage_from(const std::string& statistics);

}  // namespace cordon::collect
