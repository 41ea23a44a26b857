#include "bucketd/slurm.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "common/io.hpp"
#include "tests/unit/bucketd/checks.hpp"
#include "tests/unit/scratch_tree.hpp"

namespace cordon::bucket {
namespace {

using test::check_has;
using test::failure_of;

// While it lasts, the PATH has only timeout(1) and what add() puts there.
class SlurmCommands {
public:
    SlurmCommands() {
        std::filesystem::create_directories(tree_.top);
        std::filesystem::create_symlink("/usr/bin/timeout", tree_.top / "timeout");
        ::setenv("PATH", tree_.top.c_str(), 1);
    }
    SlurmCommands(const SlurmCommands&) = delete;
    SlurmCommands& operator=(const SlurmCommands&) = delete;
    ~SlurmCommands() { ::setenv("PATH", "/usr/bin:/bin", 1); }

    void add(const std::string& name, const std::string& script = {}) const {
        tree_.write(name, "#!/bin/sh\nprintf '%s|' \"$@\" >\"$PATH/words\"\n" + script);
        std::filesystem::permissions(tree_.top / name, std::filesystem::perms{0700});
    }
    [[nodiscard]] std::string words() const {
        return read_whole(open_path(tree_.top / "words", O_RDONLY));
    }

private:
    test::ScratchTree tree_;
};

TEST_CASE("Slurm is told a job's id and what to book") {
    const SlurmCommands commands;
    const JobId job = JobId::random();
    ::setenv("SBATCH_ARRAY_INX", "1-9", 1);
    commands.add("sbatch", "[ -z \"$SBATCH_ARRAY_INX\" ]");
    submit({job, 4, gib + 1, 70}, {.options = {{"--comment=a b; $(c)"}}});
    check_has(commands.words(),
              {"--no-requeue|--job-name=cordon-" + job.str() +
                   "|--cpus-per-task=4|--mem=1025M|--time=70|",
               "|--comment=a b; $(c)|--wrap=exec cordon batch " + job.str() + '|'});
    commands.add("scancel");
    cancel({job});
    CHECK(commands.words() == fmt::format("--user={}|--name=cordon-{}|", ::geteuid(), job.str()));
}

TEST_CASE("a failure of squeue is no empty queue") {
    const SlurmCommands commands;
    check_has(failure_of(read_queue), {"install slurm-client"});
    commands.add("squeue", "printf 'no\\ncontroller\\n' >&2; exit 1");
    check_has(failure_of(read_queue), {"squeue failed (no controller)"});
    commands.add("squeue", "echo cordon-" + JobId{}.str() + " PENDING");
    CHECK(read_queue().jobs.size() == 1);
}

TEST_CASE("a job has ended only if Slurm says so of every submission") {
    using State = SlurmJob::State;
    for (const auto& [words, state] : std::map<std::vector<std::string>, State>{
             {{"PENDING"}, State::unfinished},
             {{"COMPLETING"}, State::unfinished},
             {{"UNHEARD_OF"}, State::unfinished},
             {{"CANCELLED"}, State::cancelled},
             {{"NODE_FAIL"}, State::ended},
             {{"FAILED", "RUNNING", "CANCELLED"}, State::unfinished}}) {
        std::string lines = "another job RUNNING\ncordon-x RUNNING\n\n";
        for (const std::string& word : words) {
            lines += fmt::format("cordon-{} {}\n", JobId{}.str(), word);
        }
        const SlurmQueue queue = queue_in(lines);
        REQUIRE(queue.jobs.size() == 1);
        CHECK(queue.jobs[0].state == state);
        CHECK(queue.jobs[0].word == words[words.size() / 2]);
    }
}

}  // namespace
}  // namespace cordon::bucket
