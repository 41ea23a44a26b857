#include "collectd/jobs/outcome.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "collectd/jobs/limit_hits.hpp"
#include "collectd/jobs/usage.hpp"
#include "common/protocol/sandbox.hpp"

namespace cordon::collect {
namespace {

// A job with as many threads as its quota is held back for a period now and then.
constexpr std::uint64_t throttled_periods_to_report = 3;

void lower_status(Outcome& outcome, JobStatus status) {
    outcome.status = std::min(outcome.status, status);
}

void note_usage(Outcome& outcome, const Ending& ending, const Limits& limits) {
    const CgroupUsage before = usage_from(ending.before->statistics);
    const CgroupUsage latest = usage_from(ending.latest.statistics);
    outcome.usage = {ending.wall_us, latest.cpu_us - before.cpu_us, latest.peak_memory};

    const auto is_set = [&](Gauge gauge) { return (ending.gauges & gauge) != 0; };
    const auto note = [&](bool hit, const char* limit, auto value,
                          JobStatus status = JobStatus::ok) {
        if (!hit) return;
        note_limit(outcome.limits_hit, {limit, static_cast<double>(value)});
        lower_status(outcome, status);
    };
    note(is_set(gauge_output), "output", limits.output, JobStatus::output_limit);
    note(is_set(gauge_output_files), "output_files", limits.output_files, JobStatus::output_limit);
    note(is_set(gauge_scratch), "scratch", limits.scratch);
    note(is_set(gauge_scratch_files), "scratch_files", limits.scratch_files);

    const bool met_memory_limit =
        (ending.latest.oom_kills > 0 && latest.met_memory_limit) || is_set(gauge_memory);
    note(met_memory_limit, "memory", limits.memory, JobStatus::memory_limit);
    if (ending.latest.oom_kills > 0 && !met_memory_limit) {
        outcome.status = JobStatus::sandbox_error;
        outcome.fault = host_out_of_memory;
    }

    const bool met_task_limit = latest.peak_tasks >= latest.task_limit;
    note((latest.refused_forks > 0 && met_task_limit) || is_set(gauge_processes), "processes",
         limits.processes);
    note((latest.refused_forks > 0 && !met_task_limit) ||
             latest.slices_refusals > before.slices_refusals,
         "host_tasks", latest.peak_tasks);
    note(latest.throttled_periods - before.throttled_periods >= throttled_periods_to_report, "cpus",
         limits.cpus);
    // The kernel does not count the time that it held reads back; a second's worth suggests it did.
    note(limits.io != 0 && latest.bytes_read - before.bytes_read >= limits.io, "io", limits.io);
}

void note_exit(Outcome& outcome, int wait_status, const Limits& limits) {
    if (WIFSIGNALED(wait_status)) {
        outcome.signal = WTERMSIG(wait_status);
        lower_status(outcome, JobStatus::signaled);
    } else {
        outcome.exit_code = WEXITSTATUS(wait_status);
        if (outcome.exit_code != 0) lower_status(outcome, JobStatus::error);
    }
    if (outcome.signal == SIGXFSZ)
        note_limit(outcome.limits_hit, {"file_size", static_cast<double>(limits.file_size)});
}

}  // namespace

Outcome outcome_before_start(const Ending& ending) {
    if (ending.stop == Stop::cancellation) return {.status = JobStatus::cancelled};
    return {.status = JobStatus::sandbox_error, .fault = ending.fault};
}

Outcome outcome_of(const Ending& ending, const Limits& limits, std::uint64_t timeout_ms) {
    if (!ending.before) return outcome_before_start(ending);
    Outcome outcome{.status = JobStatus::ok,
                    .fault = ending.fault,
                    .start_us = ending.start_us,
                    .teardown_us = ending.teardown_us};
    note_usage(outcome, ending, limits);
    if (ending.wait_status) {
        note_exit(outcome, *ending.wait_status, limits);
    } else {
        outcome.signal = SIGKILL;
    }
    if (ending.stop == Stop::fault) lower_status(outcome, JobStatus::sandbox_error);
    if (ending.stop == Stop::cancellation) lower_status(outcome, JobStatus::cancelled);
    if (ending.stop == Stop::time) {
        lower_status(outcome, JobStatus::timeout);
        const auto allowed_ms = std::min<std::uint64_t>(timeout_ms, limits.wall_time.count());
        note_limit(outcome.limits_hit, {"wall_time", static_cast<double>(allowed_ms) / 1000});
    }
    return outcome;
}

}  // namespace cordon::collect
