#include <fmt/core.h>

#include <cstdlib>
#include <system_error>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/places.hpp"
#include "common/channel.hpp"
#include "common/protocol/batch.hpp"

namespace cordon::cli {
namespace {

Fd connect_for_batch() try {
    return connect_to_daemon(socket_path("batch"));
} catch (const std::system_error& error) {
    throw std::runtime_error{
        fmt::format("{}; {}", error.what(),
                    error.code() == std::errc::permission_denied
                        ? "only the user cordon-bucket may, as whom Slurm runs Cordon's jobs"
                        : "install cordon-bucket on this node, and restart cordon-collectd")};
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
        const JobStatus status = ask(connect_for_batch(), RunBatchJob{*job}).status;
        print(fmt::format("{}\n", name_of(status)));
        return status == JobStatus::sandbox_error ? exit_failure : EXIT_SUCCESS;
    } catch (const ProtocolError& error) {
        throw std::runtime_error{
            fmt::format("collectd gave no answer ({}); see `sudo journalctl -u cordon-collectd`",
                        error.what())};
    }
}

}  // namespace cordon::cli
