#include "cli/doctor/doctor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <future>
#include <nlohmann/json.hpp>
#include <thread>

#include "cli/broker_client.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"

namespace cordon::cli {
namespace {

const char* name_of(Health health) {
    return std::array{"ok", "warning", "failed"}.at(static_cast<std::size_t>(health));
}

void show_finding(const Finding& finding) {
    print(fmt::format("{:<8} {:<16} {}\n", name_of(finding.health), finding.check,
                      safe_line(finding.detail)));
    if (!finding.remedy.empty()) print(fmt::format("{:<25} {}\n", "", finding.remedy));
}

// A daemon that is stuck must not hold up the doctor too. The thread ends with the program.
Findings check_in_time(const char* name, std::function<Findings()> check,
                       std::chrono::seconds patience) {
    std::packaged_task<Findings()> task{std::move(check)};
    std::future<Findings> findings = task.get_future();
    std::thread{std::move(task)}.detach();
    if (findings.wait_for(patience) == std::future_status::ready) return findings.get();
    return {{name, Health::failed,
             fmt::format("the check did not end within {} s", patience.count()),
             "See which daemon is down or stuck with `systemctl status 'cordon-*'`. On a slow or "
             "busy host, raise --timeout."}};
}

std::chrono::seconds patience_of(const Arguments& arguments) {
    const std::string text = arguments.value("timeout").value_or("90");
    const char* end = text.data() + text.size();
    unsigned seconds = 0;
    if (std::from_chars(text.data(), end, seconds).ptr != end || seconds == 0) {
        throw UsageError{"--timeout takes a whole number of seconds"};
    }
    return std::chrono::seconds{seconds};
}

Json as_json(const Findings& findings, bool healthy) {
    Json checks = Json::array();
    for (const Finding& finding : findings) {
        Json& check = checks.emplace_back(Json{{"check", finding.check},
                                               {"status", name_of(finding.health)},
                                               {"detail", finding.detail}});
        if (!finding.remedy.empty()) check["remedy"] = finding.remedy;
    }
    return {{"ok", healthy}, {"checks", checks}};
}

}  // namespace

int doctor_command(const Words& words) {
    const Arguments arguments = parse_arguments(
        words,
        {.usage = "doctor",
         .description = "Checks the host and the installation, then runs five jobs of yours "
                        "that try the\ncontrols. Gives the remedy for each failure, and "
                        "exits with 1 if there is one.",
         .options = {{"timeout", "SECONDS", "give up on a check after this long (default 90)"},
                     workspace_option,
                     json_option},
         .examples = {"sudo cordon doctor"}});
    const std::string workspace = arguments.selector("workspace");
    const std::chrono::seconds patience = patience_of(arguments);

    Findings findings;
    const auto add = [&](const Findings& more) {
        findings.insert(findings.end(), more.begin(), more.end());
        if (!arguments.has("json")) std::ranges::for_each(more, show_finding);
    };
    add(check_host());
    add(check_scratch());
    add(check_installation());
    add(check_in_time("bucket", check_bucket, patience));
    add(check_in_time("store", check_store, patience));
    add(check_in_time("templates", check_pool, patience));
    add(check_in_time("gateway", check_gateway, patience));
    add(check_in_time(
        "jobs", [workspace] { return check_jobs(workspace); }, patience));

    const bool healthy = std::ranges::count(findings, Health::failed, &Finding::health) == 0;
    if (arguments.has("json")) print_json(as_json(findings, healthy));
    return healthy ? EXIT_SUCCESS : exit_failure;
}

}  // namespace cordon::cli
