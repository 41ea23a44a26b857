// Times the inspection of files, each as the only output of a job, by the inspector that was built:
//   ninja -C build collectd/inspection/bench-inspect
//   build/collectd/inspection/bench-inspect ROUNDS [--upload] FILE...
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/resource.h>
#include <systemd/sd-event.h>

#include <algorithm>
#include <filesystem>

#include "collectd/inspection/client.hpp"
#include "common/io.hpp"

namespace cordon {
namespace {

using Milliseconds = std::chrono::duration<double, std::milli>;

void run_until(const bool& done) {
    while (!done) check_sd(sd_event_run(event_loop(), UINT64_MAX), "run the loop");
}

// Long enough for the last inspector to be reaped and the next to get ready.
void pause() {
    bool over = false;
    const Source timer = Source::after(std::chrono::milliseconds{60}, [&] { over = true; });
    run_until(over);
}

Milliseconds cpu_of_children() {
    rusage usage{};
    ::getrusage(RUSAGE_CHILDREN, &usage);
    return std::chrono::seconds{usage.ru_utime.tv_sec + usage.ru_stime.tv_sec} +
           std::chrono::microseconds{usage.ru_utime.tv_usec + usage.ru_stime.tv_usec};
}

void measure(Inspectors& inspectors, const Inspection& inspection, std::size_t rounds) {
    std::vector<double> waits;
    Verdict verdict;
    const Milliseconds cpu_before = cpu_of_children();
    while (waits.size() < rounds) {
        bool done = false;
        const Clock::time_point start = Clock::now();
        inspectors.inspect(inspection, [&](std::vector<Verdict> verdicts) {
            waits.push_back(Milliseconds{Clock::now() - start}.count());
            verdict = std::move(verdicts.front());
            done = true;
        });
        run_until(done);
        pause();
    }
    std::ranges::sort(waits);
    fmt::print("{}: median wait {:.2f} ms, CPU with start {:.2f} ms; {}{}, preview {} bytes\n",
               inspection.files.front().name, waits.at(rounds / 2),
               (cpu_of_children() - cpu_before).count() / static_cast<double>(rounds),
               verdict.rejection ? verdict.rejection->detail : verdict.media_type,
               verdict.active_content ? " (active)" : "",
               verdict.picture ? verdict.picture->bytes.size() : verdict.table_preview.size());
}

void measure_all(const std::vector<std::string>& words) {
    Inspectors inspectors{{.program = INSPECTOR_PROGRAM, .shipped_rules = SHIPPED_RULES}};
    const Policy policy{.defaults = std::make_shared<TenantPolicy>()};
    inspectors.adopt(policy);
    pause();
    Inspection inspection{.policy = policy.defaults};
    const std::size_t rounds = std::stoul(words.at(0));
    for (const std::string& word : std::vector(words.begin() + 1, words.end())) {
        if (word == "--upload") {
            inspection.mode = InspectionMode::upload;
            continue;
        }
        const std::string name = std::filesystem::path{word}.filename();
        inspection.files = {{name, [&] { return open_path(word, O_RDONLY); }}};
        measure(inspectors, inspection, rounds);
    }
}

}  // namespace
}  // namespace cordon

int main(int count, char** words) try {
    cordon::measure_all({words + 1, words + count});
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\nusage: bench-inspect ROUNDS [--upload] FILE...\n", error.what());
    return 1;
}
