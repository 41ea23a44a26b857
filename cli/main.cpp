#include <fmt/core.h>

#include <cstdlib>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "common/paths.hpp"

namespace cordon::cli {
namespace {

constexpr std::string_view help_footer = R"(`cordon --version` prints the version.

Examples:
  cordon run analysis.py -i sales.csv -o results/
  cordon mcp --share ~/data --save-to ~/reports
)";

int run_program(const Words& words) {
    if (words == Words{"--version"}) {
        print(fmt::format("cordon {}\n", paths::version));
        return EXIT_SUCCESS;
    }
    const std::vector<Command> commands{
        {"mcp", "serve an MCP client on standard input and output", mcp_command},
        {"run", "run a script in a fresh sandbox", run_command},
        {"put", "store a file or a folder, and print its id", put_command},
        {"get", "fetch a stored file, a set, or a job's artifacts", get_command},
        {"ls", "list stored files", ls_command},
        {"rm", "delete stored files", rm_command},
        {"jobs", "list or cancel jobs", jobs_command},
        {"sessions", "list or end sessions", sessions_command},
        {"doctor", "check this host, and try the controls with real jobs", doctor_command},
        {"policy", "check, show and reload the policy", policy_command},
        {"metrics", "print figures for Prometheus (root)", metrics_command},
        {"image", "build, import and promote sandbox images (root)", image_command},
        {"quarantine", "list, export and purge outputs that were held back (root)",
         quarantine_command},
        {"key", "create, list and revoke the gateway's keys (root)", key_command},
        {"workspaces", "show use by person, and remove a leaver's data (root)", workspaces_command},
        {"audit", "read and verify the audit log (root)", audit_command},
        {"store", "verify, back up and restore the store (root)", store_command},
        {"drain", "let running jobs finish, and keep the rest queued (root)", drain_command},
        {"resume", "let queued jobs start again (root)", resume_command},
        {"batch", "run a queued job on this host (for Slurm)", batch_command},
    };
    return dispatch("cordon", commands, words, help_footer);
}

}  // namespace
}  // namespace cordon::cli

int main(int count, char** words) {
    using namespace cordon::cli;
    try {
        return run_program({words + 1, words + count});
    } catch (const UsageError& error) {
        complain(error.what());
        return exit_usage;
    } catch (const std::exception& error) {
        complain(error.what());
        return exit_failure;
    }
}
