#include <fmt/core.h>
#include <syslog.h>

#include <cstdlib>
#include <system_error>
#include <thread>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/places.hpp"
#include "common/channel.hpp"
#include "common/protocol/batch.hpp"

namespace cordon::cli {
namespace {

constexpr std::chrono::seconds between_claims{2};
constexpr std::chrono::minutes patience_with_node{30};

Fd connect_for_batch() try {
    return connect_to_daemon(socket_path("batch"));
} catch (const std::system_error& error) {
    if (error.code() == std::errc::permission_denied) {
        throw std::runtime_error{fmt::format(
            "{}; only the user cordon-bucket may, as whom Slurm runs Cordon's jobs", error.what())};
    }
    throw Refusal{"unavailable",
                  fmt::format("{}; install cordon-bucket on this node, and restart cordon-collectd",
                              error.what())};
}

// A node that gave up at once would always be free, and so would fail all of Slurm's queue.
JobStatus run_when_able(const JobId& job) {
    const auto deadline = std::chrono::steady_clock::now() + patience_with_node;
    for (std::string said;; std::this_thread::sleep_for(between_claims)) {
        try {
            return ask(connect_for_batch(), RunBatchJob{job}).status;
        } catch (const Refusal& refusal) {
            if (refusal.code() != "unavailable" || std::chrono::steady_clock::now() > deadline)
                throw;
            if (std::exchange(said, refusal.what()) == refusal.what()) continue;
            complain("waiting: " + said);
            // Slurm throws our output away.
            ::syslog(LOG_WARNING, "job %s waits for this node: %s", job.str().c_str(),
                     safe_line(said).c_str());
        }
    }
}

}  // namespace

int batch_command(const Words& words) {
    const Arguments arguments = parse_arguments(
        words,
        {.usage = "batch JOB_ID",
         .description = "Has this host run a job that waits for Slurm, and prints its status. "
                        "Cordon submits\nthis command itself. Ending it cancels the job.",
         .min_operands = 1,
         .max_operands = 1,
         .examples = {"cordon batch 4f1c0b7e9d2a48c3b65e7a0d91f3c2e8"}});
    const auto job = JobId::parse(arguments.operands.front());
    if (!job) throw UsageError{"a job's id is 32 hexadecimal digits"};
    try {
        const JobStatus status = run_when_able(*job);
        print(fmt::format("{}\n", name_of(status)));
        return status == JobStatus::sandbox_error ? exit_failure : EXIT_SUCCESS;
    } catch (const ProtocolError& error) {
        throw std::runtime_error{
            fmt::format("collectd gave no answer ({}); see `sudo journalctl -u cordon-collectd`",
                        error.what())};
    }
}

}  // namespace cordon::cli
