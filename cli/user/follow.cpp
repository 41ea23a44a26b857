#include "cli/user/follow.hpp"

#include <fmt/core.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "cli/stop_signals.hpp"
#include "common/mcp/client.hpp"

namespace cordon::cli {
namespace {

// Empty if there is nothing to say.
std::string why_it_waits(const Json& job) {
    if (job.value("waiting_for", "") == "resume")
        return "waiting until an admin runs `cordon resume`";
    if (job.value("waiting_for", "") == "bucket")
        return "waiting until this host can reach its bucket again";
    if (!job.contains("size") || !job.contains("queue_position")) return {};
    return fmt::format("job {} is number {} in the queue; Ctrl-\\ leaves it there",
                       job.value("job_id", ""), job.value("queue_position", 0));
}

}  // namespace

Json follow(BrokerClient& broker, Json job, bool is_borrowed,
            const std::function<void(const Json&)>& show) {
    const std::string id = job.at("job_id");
    const bool outlasts_us = is_borrowed || job.contains("size");
    for (std::string said; !mcp::has_ended(job);) {
        if (job.value("waiting_for", "") == "spawnd" && !outlasts_us) {
            broker.call_tool("cancel_job", {{"job_id", id}});
            throw std::runtime_error{
                "cordon-spawnd is not running, so the job was cancelled; an admin can run `cordon "
                "doctor`"};
        }
        try {
            const std::string reason = why_it_waits(job);
            if (std::exchange(said, reason) != reason && !reason.empty()) complain(reason);
            show(job);
        } catch (const std::system_error&) {
            note_signal(SIGPIPE);
        }
        const int stopped_by = caught_signal();
        const bool is_cut_off = stopped_by == SIGHUP || stopped_by == SIGPIPE;
        if (stopped_by == SIGQUIT || (is_cut_off && outlasts_us)) break;
        if (stopped_by != 0) broker.call_tool("cancel_job", {{"job_id", id}});
        job = broker.call_tool("get_job", {{"job_id", id}, {"wait_seconds", poll_seconds}});
    }
    return job;
}

}  // namespace cordon::cli
