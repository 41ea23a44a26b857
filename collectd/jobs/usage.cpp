#include "collectd/jobs/usage.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <sstream>

namespace cordon::collect {
namespace {

class CgroupFiles {
public:
    // A hybrid host has a cpu.stat in each of two hierarchies. They become one.
    explicit CgroupFiles(const std::string& statistics) {
        std::istringstream files{statistics};
        files.ignore();
        for (std::string name, text; std::getline(files, name); text.clear()) {
            std::getline(files, text, '#');
            texts_[name] += text;
        }
    }

    [[nodiscard]] bool has(const std::string& name) const { return texts_.contains(name); }

    [[nodiscard]] std::string text(const std::string& name) const {
        return has(name) ? texts_.at(name) : "";
    }

    // The number after the words `label`, or the file's first.
    [[nodiscard]] std::uint64_t number(const std::string& name,
                                       const std::string& label = "") const {
        std::string words = " " + text(name);
        std::ranges::replace(words, '\n', ' ');
        const std::size_t at = words.find(" " + label);
        if (at == std::string::npos) return 0;
        return std::strtoull(&words[at + 1 + label.size()], nullptr, 10);
    }

private:
    std::map<std::string, std::string> texts_;
};

// Only from the limited devices: a read through LVM or LUKS is counted again for the disk below.
std::uint64_t bytes_read(const CgroupFiles& files) {
    std::istringstream limits{files.text("io.max") + files.text("blkio.throttle.read_bps_device")};
    std::uint64_t total = 0;
    for (std::string device, rest; std::getline(limits >> device, rest);) {
        total += files.number("io.stat", device + " rbytes=") +
                 files.number("blkio.throttle.io_service_bytes", device + " Read ");
    }
    return total;
}

}  // namespace

CgroupUsage usage_from(const std::string& statistics) {
    const CgroupFiles files{statistics};
    return {
        .cpu_us = files.number("cpu.stat", "usage_usec "),
        .throttled_periods = files.number("cpu.stat", "nr_throttled "),
        .peak_memory = files.number("memory.peak") + files.number("memory.max_usage_in_bytes"),
        // v1 does not say whose limit killed, only whether this one was ever reached.
        .met_memory_limit =
            files.number("memory.events", "oom ") + files.number("memory.failcnt") > 0,
        .peak_tasks = files.number(files.has("pids.peak") ? "pids.peak" : "pids.max"),
        .task_limit = files.number("pids.max"),
        .refused_forks = files.number("pids.events", "max "),
        // Since Linux 6.11, v2 counts a refused fork only where the limit is: cordon-jobs.slice.
        .slices_refusals = files.number("../../pids.events.local", "max "),
        .bytes_read = bytes_read(files),
    };
}

}  // namespace cordon::collect
