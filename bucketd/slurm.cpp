#include "bucketd/slurm.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>
#include <map>
#include <set>
#include <sstream>
#include <system_error>

#include "bucketd/printable.hpp"
#include "common/channel.hpp"
#include "common/io.hpp"

namespace cordon::bucket {
namespace {

using Words = std::vector<std::string>;

constexpr std::string_view name_prefix = "cordon-";
constexpr int command_seconds = 30;
// The exit codes of timeout(1).
constexpr int timed_out = 124;
constexpr int not_installed = 127;

std::vector<char*> pointers_to(Words& words) {
    std::vector<char*> pointers(words.size() + 1);
    std::transform(words.begin(), words.end(), pointers.begin(), [](auto& w) { return w.data(); });
    return pointers;
}

// A job gets this too. Other variables could change what the commands do.
Words slurm_environment() {
    Words variables;
    for (const char* name : {"PATH", "SLURM_CONF", "SLURM_CONF_SERVER"}) {
        if (const char* value = std::getenv(name)) {
            variables.push_back(fmt::format("{}={}", name, value));
        }
    }
    return variables;
}

pid_t start_command(Words words, const Fd& output, const Fd& errors) {
    posix_spawn_file_actions_t files{};
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&files, output.get(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, errors.get(), STDERR_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
    posix_spawnattr_t attributes{};
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);  // to block none
    Words variables = slurm_environment();
    pid_t child = 0;
    const int error = ::posix_spawnp(&child, words[0].c_str(), &files, &attributes,
                                     pointers_to(words).data(), pointers_to(variables).data());
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    if (error != 0) throw std::system_error{error, std::generic_category(), "run " + words[0]};
    return child;
}

// Returns what it printed.
std::string run_command(Words words) {
    const std::string name = words[0];
    words.insert(words.begin(), {"timeout", "--kill-after=2", std::to_string(command_seconds)});
    const Fd output{check(::memfd_create("output", MFD_CLOEXEC), "make a memory file")};
    const Fd errors{check(::memfd_create("errors", MFD_CLOEXEC), "make a memory file")};
    const pid_t child = start_command(std::move(words), output, errors);
    int status = 0;
    check(TEMP_FAILURE_RETRY(::waitpid(child, &status, 0)), "wait for", name);
    if (status == 0) return read_whole(output, large_message);
    if (WEXITSTATUS(status) == not_installed) {
        throw std::runtime_error{"cannot run " + name + "; install slurm-client"};
    }
    const bool is_late = WIFSIGNALED(status) || WEXITSTATUS(status) == timed_out;
    throw std::runtime_error{
        fmt::format("{} failed ({}); check Slurm with `sudo -u cordon-bucket sinfo`, and [batch]",
                    name, printable((is_late ? "no answer in time " : "") + read_whole(errors)))};
}

std::string own_jobs() {
    return fmt::format("--user={}", ::geteuid());
}

// A word that is not known here ends nothing.
SlurmJob::State state_named(const std::string& word) {
    static const std::set<std::string> endings{"BOOT_FAIL", "COMPLETED", "DEADLINE",
                                               "FAILED",    "NODE_FAIL", "OUT_OF_MEMORY",
                                               "PREEMPTED", "TIMEOUT"};
    if (word == "CANCELLED") return SlurmJob::State::cancelled;
    return endings.contains(word) ? SlurmJob::State::ended : SlurmJob::State::unfinished;
}

}  // namespace

Done submit(const SubmitToSlurm& request, const BatchPolicy& policy) {
    // To Slurm, a memory of 0 is all of a node's.
    const std::uint64_t mebibytes = std::max<std::uint64_t>((request.memory + mib - 1) / mib, 1);
    // With --export=NONE, the node would try to log in as a user who has no shell.
    Words words{"sbatch",
                "--no-requeue",
                fmt::format("--job-name={}{}", name_prefix, request.job.str()),
                fmt::format("--cpus-per-task={}", std::max<std::uint64_t>(request.cpus, 1)),
                fmt::format("--mem={}M", mebibytes),
                fmt::format("--time={}", request.minutes),
                "--chdir=/",
                "--output=/dev/null",
                "--export=ALL",
                "--propagate=NONE"};
    for (const Setting& option : policy.options) words.push_back(option.text);
    words.push_back("--wrap=exec cordon batch " + request.job.str());
    run_command(std::move(words));
    return {};
}

SlurmQueue read_queue() {
    return queue_in(run_command(
        {"squeue", own_jobs(), "--all", "--states=all", "--noheader", "--format=%j %T"}));
}

Done cancel(const CancelInSlurm& request) {
    run_command(
        {"scancel", own_jobs(), fmt::format("--name={}{}", name_prefix, request.job.str())});
    return {};
}

SlurmQueue queue_in(std::string_view lines) {
    std::map<JobId, SlurmJob> jobs;
    std::istringstream stream{std::string{lines}};
    for (std::string line; std::getline(stream, line);) {
        std::string name;
        std::string word;
        std::istringstream{line} >> name >> word;
        if (!name.starts_with(name_prefix)) continue;
        const auto id = JobId::parse(name.substr(name_prefix.size()));
        if (!id) continue;
        const SlurmJob job{*id, state_named(word), printable(word)};
        SlurmJob& known = jobs.try_emplace(*id, job).first->second;
        if (job.state < known.state) known = job;
    }
    SlurmQueue queue;
    for (const auto& [id, job] : jobs) queue.jobs.push_back(job);
    return queue;
}

}  // namespace cordon::bucket
