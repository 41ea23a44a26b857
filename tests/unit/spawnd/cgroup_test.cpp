// Kernels that the machine of the tests may not run, as trees of their files.
#include "spawnd/cgroup.hpp"

#include <doctest/doctest.h>

#include "collectd/jobs/usage.hpp"
#include "tests/unit/scratch_tree.hpp"

using namespace cordon;
using namespace cordon::spawnd;

namespace {

struct UnifiedHost {
    UnifiedHost() {
        tree.write("sys/fs/cgroup/cgroup.controllers", "cpu io memory pids\n");
        write("pids.max", "128\n");
        write("pids.current", "2\n");
        write("pids.peak", "7\n");
        write("pids.events", "max 0\n");
        write("memory.max", "1048576\n");
        write("memory.peak", "4096\n");
        write("memory.events", "low 0\nhigh 0\nmax 0\noom 0\noom_kill 0\noom_group_kill 0\n");
        write("cpu.max", "200000 100000\n");
        write("cpu.stat", "usage_usec 5\nnr_throttled 0\n");
    }
    void write(const std::string& file, const std::string& text) const {
        tree.write("sys/fs/cgroup" + place + "/" + file, text);
    }
    [[nodiscard]] Counters counters() const {
        return Cgroup{scope, "0::" + place + "\n", tree.top}.counters();
    }
    [[nodiscard]] collect::CgroupUsage usage() const {
        return collect::usage_from(counters().statistics);
    }

    test::ScratchTree tree;
    std::string place = "/cordon.slice/cordon-jobs.slice/cordon-jobs-a.slice/job.scope";
    Scope scope{"job.scope", {.host_limits = {.cpus = 2, .memory = 1 << 20, .processes = 128}}};
};

}  // namespace

TEST_CASE_FIXTURE(UnifiedHost, "the limit on swap is needed exactly if the kernel can swap") {
    CHECK(counters().tasks == 2);
    tree.write("proc/swaps", "Filename Type Size Used Priority\n");
    CHECK_THROWS_WITH((void)counters(), doctest::Contains("memory.swap.max"));
    write("memory.swap.max", "max\n");
    CHECK_THROWS_WITH((void)counters(), doctest::Contains("memory.swap.max"));
    write("memory.swap.max", "0\n");
    CHECK(counters().tasks == 2);
}

TEST_CASE_FIXTURE(UnifiedHost, "reads from each limited device count, and count once") {
    scope.spec.host_limits.io = 1000;
    write("io.max", "8:0 rbps=1000 wbps=max\n8:16 rbps=1000 wbps=max\n");
    write("io.stat", "");
    CHECK(usage().bytes_read == 0);
    write("io.stat",
          "258:0 rbytes=4000 wbytes=1\n8:16 rbytes=300 wbytes=1\n7:0 8:0 rbytes=20 wbytes=1\n");
    CHECK(usage().bytes_read == 320);
}

TEST_CASE_FIXTURE(UnifiedHost, "a kill is for the scope's own limit only if that ran out") {
    write("memory.events", "low 0\nhigh 0\nmax 90\noom 0\noom_kill 1\noom_group_kill 0\n");
    CHECK(counters().oom_kills == 1);
    CHECK_FALSE(usage().met_memory_limit);
    write("memory.events", "low 0\nhigh 0\nmax 90\noom 1\noom_kill 1\noom_group_kill 0\n");
    CHECK(usage().met_memory_limit);
}

TEST_CASE_FIXTURE(UnifiedHost, "time and memory are read, and a cgroup that has gone is not") {
    write("cpu.stat", "usage_usec 5\nuser_usec 4\nnr_periods 9\nnr_throttled 2\n");
    CHECK(usage().cpu_us == 5);
    CHECK(usage().throttled_periods == 2);
    CHECK(usage().peak_memory == 4096);
    std::filesystem::remove(tree.top / ("sys/fs/cgroup" + place) / "pids.current");
    CHECK_THROWS((void)counters());
}

TEST_CASE_FIXTURE(UnifiedHost, "forks that only the slice counts are seen") {
    CHECK(usage().slices_refusals == 0);
    write("../../pids.events.local", "max 3\n");
    CHECK(usage().slices_refusals == 3);
    CHECK(usage().refused_forks == 0);
    CHECK(usage().peak_tasks == 7);
    CHECK(usage().task_limit == 128);
}
