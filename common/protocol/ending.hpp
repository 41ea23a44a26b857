// What spawnd saw of a job. It draws no conclusions: collectd makes the job's outcome of this.
#pragma once

#include "common/codec.hpp"

namespace cordon {

// The kernel's, of a scope.
struct Counters {
    std::uint64_t oom_kills = 0;  // for any limit, or for the host
    std::uint64_t tasks = 0;
    std::string statistics;  // for each file that this kernel has: "#NAME\n" and its text
    CORDON_FIELDS(oom_kills, tasks, statistics)
};

// Why spawnd ended a job.
enum class Stop : std::uint8_t { none, fault, cancellation, time, memory, last = memory };

struct Ending {
    Stop stop = Stop::none;
    std::string fault;               // in our words
    std::optional<int> wait_status;  // if the main process ended by itself
    std::optional<Counters> before;  // if the code was released
    Counters latest;
    std::uint8_t gauges = 0;  // each Gauge that was ever set
    std::uint64_t start_us = 0;
    std::uint64_t wall_us = 0;
    std::uint64_t teardown_us = 0;
    CORDON_FIELDS(stop, fault, wait_status, before, latest, gauges, start_us, wall_us, teardown_us)
};

}  // namespace cordon
