#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/broker_client.hpp"
#include "cli/doctor/doctor.hpp"
#include "common/mcp/client.hpp"
#include "common/mcp/extensions.hpp"
#include "common/policy/policy.hpp"

namespace cordon::cli {
namespace {

constexpr const char* see_journal =
    "Mend the failures above, if any; `sudo journalctl -u 'cordon-*'` has the daemons' view.";
constexpr const char* do_not_use =
    "Run no untrusted code here. Look for changed units with `systemd-delta`, and reinstall.";

// Larger limits are not run into, since that would burden the host.
constexpr std::uint64_t most_memory_tried = 4 * gib;
constexpr std::uint64_t most_processes_tried = 2048;

// Prints each control that is not in force.
constexpr const char* confinement_probe = R"(
import ctypes, os
status = dict(line.split(":\t", 1) for line in open("/proc/self/status") if ":\t" in line)
read_only = lambda path: os.statvfs(path).f_flag & os.ST_RDONLY
controls = {
    "a uid other than root's": os.getuid() != 0,
    "no capabilities": int(status["CapPrm"], 16) == int(status["CapBnd"], 16) == 0,
    "no new privileges": int(status["NoNewPrivs"]) == 1,
    "the system call filter": int(status["Seccomp"]) == 2,
    "no new namespaces": ctypes.CDLL(None).unshare(0x10000000) != 0,
    "a read-only image": read_only("/"),
    "read-only inputs": read_only("/work/input"),
    "no network": len(open("/proc/net/route").readlines()) <= 1,  # a heading at most
    "its own processes only": sum(name.isdigit() for name in os.listdir("/proc")) <= 4,
    "none of the host's files": not any(map(os.path.exists, ["/etc/cordon", "/run/cordon"])),
}
print(", ".join(name for name, holds in controls.items() if not holds), end="")
)";

constexpr const char* output_probe = R"(
import os
open("doctor.txt", "w").write("well")
os.symlink("/etc/hosts", "link.txt")
)";

const char* why_no_job_starts(const Json& waiting_for) {
    if (waiting_for == "resume") return "no job starts until an admin runs `cordon resume`";
    if (waiting_for == "bucket") return "no job starts, since the bucket cannot be reached";
    return "no job starts, since cordon-spawnd is not running";
}

Json run_probe(BrokerClient& broker, const std::string& code, Json arguments = Json::object()) {
    arguments["code"] = code;
    const Json result = broker.call(mcp::run_probe, arguments);
    Json job = Json::parse(result.at("content").at(0).at("text").get<std::string>());
    while (!mcp::has_ended(job)) {
        if (job.contains("waiting_for")) {
            broker.call_tool("cancel_job", {{"job_id", job.at("job_id")}});
            throw std::runtime_error{why_no_job_starts(job.at("waiting_for"))};
        }
        job = broker.call_tool("get_job", {{"job_id", job.at("job_id")}, {"wait_seconds", 30}});
    }
    if (job.at("status") == "sandbox_error") throw std::runtime_error{job.value("hint", "")};
    return job;
}

Finding try_confinement(BrokerClient& broker) {
    const Json job = run_probe(broker, confinement_probe);
    if (job.at("status") != "ok") {
        throw std::runtime_error{fmt::format("the probe ended as {}: {}", job.value("status", ""),
                                             job.value("stderr", ""))};
    }
    if (const std::string missing = job.value("stdout", ""); !missing.empty()) {
        return {"sandbox", Health::failed, "a job did not have: " + missing, do_not_use};
    }
    return {"sandbox", Health::ok, "a job has no privilege, no network and nothing of the host"};
}

Finding try_outputs(BrokerClient& broker) {
    const Json job = run_probe(broker, output_probe);
    std::string published;
    for (const Json& file : job.value("artifacts", Json::array())) {
        published += file.value("name", "");
        broker.call_tool("delete_file", {{"file_id", file.at("file_id")}});
    }
    if (published == "doctor.txt") {
        return {"outputs", Health::ok, "a text file was published, and a link held back"};
    }
    if (!published.empty()) return {"outputs", Health::failed, "a link was published", do_not_use};
    return {
        "outputs", Health::failed,
        "a text file was held back: " + job.value("rejected", Json::array()).dump(),
        "Check artifacts.allow_types and scan_rules, and that clamd runs if host.clamd is set."};
}

Finding limit_finding(const std::string& limit, const Json& job) {
    for (const Json& hit : job.value("limits_hit", Json::array())) {
        if (hit.at("limit") == limit) return {limit, Health::ok, "a job was stopped at the limit"};
    }
    return {limit, Health::failed,
            fmt::format("a job that passes the limit ended as {}", job.value("status", "")),
            do_not_use};
}

void try_limits(BrokerClient& broker, Findings& findings) {
    const Json limits = broker.call_tool("describe_environment", Json::object()).at("limits");
    findings.push_back(limit_finding(
        "wall_time", run_probe(broker, "import time; time.sleep(30)", {{"timeout_seconds", 0.5}})));

    const auto pass = [&](const char* limit, std::uint64_t most, const char* program) {
        const std::uint64_t value = limits.at(limit);
        findings.push_back(
            value > most
                ? Finding{limit, Health::warning, "the limit is too large to try",
                          "To try it, run the doctor as a user whose tenant has a smaller one."}
                : limit_finding(limit,
                                run_probe(broker, fmt::format("n = {}\n{}", value, program))));
    };
    pass("memory", most_memory_tried, "kept = [b'x' * (n // 16) for _ in range(17)]");
    pass("processes", most_processes_tried,
         "import threading\nfor _ in range(n + 1):\n"
         "    threading.Thread(target=threading.Event().wait, daemon=True).start()");
}

}  // namespace

Findings check_jobs(const std::string& workspace) {
    BrokerClient broker{workspace};
    Findings findings;
    try {
        const std::string tenant = broker.call(mcp::identify, Json::object()).at("tenant");
        findings.push_back({"access", Health::ok, "you are the tenant " + tenant});
        findings.push_back(try_confinement(broker));
        findings.push_back(try_outputs(broker));
        try_limits(broker, findings);
    } catch (const std::exception& error) {
        findings.push_back(
            {findings.empty() ? "access" : "jobs", Health::failed, error.what(), see_journal});
    }
    return findings;
}

}  // namespace cordon::cli
