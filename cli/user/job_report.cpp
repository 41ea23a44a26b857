#include "cli/user/job_report.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <csignal>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "cli/output.hpp"
#include "cli/transfer.hpp"
#include "common/mcp/extensions.hpp"

namespace cordon::cli {
namespace {

bool is_regular_file(int descriptor) {
    struct stat status {};
    return ::fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
}

// One line each, so that a job's words cannot pose as a line of ours.
void say(const std::string& line) {
    complain(safe_line(line));
}

void list_artifacts(const Json& artifacts) {
    if (artifacts.empty()) return;
    Table table{{"ARTIFACT", "SIZE", "NAME"}};
    for (const Json& file : artifacts) {
        table.push_back({file.at("file_id"), format_size(file.at("size")),
                         file.value("saved_as", file.value("name", ""))});
        if (file.value("active_content", false)) table.back().emplace_back("(active content)");
        if (file.value("maybe_incomplete", false)) table.back().emplace_back("(maybe incomplete)");
    }
    print_error(format_table(table));
}

}  // namespace

int exit_status_of(const Json& job) {
    const std::string status = job.at("status");
    if (status == "ok") return EXIT_SUCCESS;
    if (status == "error") {
        const int own = job.value("exit_code", exit_failure);
        return own >= exit_output_rejected && own <= exit_not_run ? exit_failure : own;
    }
    if (status == "signaled") return exit_signal_base + job.value("signal", SIGKILL);
    if (status == "cancelled") return exit_signal_base + SIGINT;
    if (status == "artifact_rejected") return exit_output_rejected;
    return status == "timeout" || status.ends_with("_limit") ? exit_limit : exit_not_run;
}

StreamEcho::StreamEcho(int descriptor)
    : descriptor_{descriptor},
      field_{descriptor == STDOUT_FILENO ? "stdout" : "stderr"},
      unchanged_{is_regular_file(descriptor)} {}

void StreamEcho::show(std::string_view text) {
    if (text.empty()) return;
    shown_ += text.size();
    (descriptor_ == STDOUT_FILENO ? print : print_error)(unchanged_ ? text : safe_text(text));
}

void StreamEcho::update(BrokerClient& broker, const Json& running_job) {
    if (running_job.value(field_, "").empty()) return;
    const Json part = broker.call(
        mcp::read_output,
        {{"job_id", running_job.at("job_id")}, {"stream", field_}, {"offset", offset_}});
    offset_ = part.at("next_offset");
    show(part.value("text", ""));
}

void StreamEcho::finish(BrokerClient& broker, const Json& job) {
    const std::string whole = whole_text(broker, job, field_);
    show(std::string_view{whole}.substr(std::min(shown_, whole.size())));
}

std::string whole_text(BrokerClient& broker, const Json& job, const std::string& field) {
    const auto file_id = job.find(field + "_file_id");
    if (file_id == job.end()) return job.value(field, "");
    std::string whole;
    Download{broker, *file_id}.read([&](std::string_view block) { whole += block; });
    return whole;
}

void report_outcome(const Json& job) {
    list_artifacts(job.value("artifacts", Json::array()));
    for (const Json& output : job.value("rejected", Json::array())) {
        say(fmt::format("{} was not returned ({}): {}", output.value("name", ""),
                        output.value("reason", ""), output.value("detail", "")));
    }
    for (const Json& denial : job.value("egress_denied", Json::array())) {
        say(fmt::format("access to {} was denied: {}", denial.value("host", ""),
                        denial.value("reason", "")));
    }
    for (const Json& hit : job.value("limits_hit", Json::array())) {
        say(fmt::format("the job reached its limit {} = {}", hit.value("limit", ""),
                        hit.at("value").dump()));
    }
    if (std::string status = job.at("status"); status != "ok") {
        if (status == "error") status += ", exit code " + job.at("exit_code").dump();
        if (status == "signaled") status += ", signal " + job.at("signal").dump();
        say(fmt::format("job {} ended: {}", job.value("job_id", ""), status));
    }
    const Json session = job.value("session", Json::object());
    const Json not_kept = session.value("not_kept", Json::array());
    for (const Json& name : not_kept) {
        say(fmt::format("the session has not kept {}", name.get<std::string>()));
    }
    // Otherwise the hint tells an agent how to page through long output, which we have printed.
    const bool has_trouble = job.at("status") != "ok" || !session.value("saved", true) ||
                             !not_kept.empty() || job.contains("limits_hit") ||
                             job.contains("egress_denied");
    if (has_trouble && job.contains("hint")) say("hint: " + job.value("hint", ""));
}

}  // namespace cordon::cli
