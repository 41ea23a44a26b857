#include "cli/admin/drain.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <nlohmann/json.hpp>
#include <thread>

#include "cli/broker_client.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/places.hpp"
#include "common/channel.hpp"
#include "common/mcp/extensions.hpp"
#include "common/policy/quantity.hpp"
#include "common/protocol/queue.hpp"
#include "common/protocol/spawn.hpp"

namespace cordon::cli {
namespace {

constexpr std::chrono::milliseconds drain_poll{50};
constexpr std::size_t longest_reason = 64;

// brokerd knows of the jobs that are on their way to spawnd, and spawnd of trees that are not gone.
bool jobs_are_over(BrokerClient& broker) {
    const auto pool_is_idle = [] {
        return ask(connect_to_daemon(socket_path("spawn")), GetPoolStatus{}).jobs == 0;
    };
    if (!pool_is_idle())
        return false;  // which throws if spawnd is down, so that nobody waits for it
    const Json status = broker.call(mcp::queue_status, Json::object());
    if (!status.value("draining", false)) return false;
    for (const Json& figures : status.at("tenants")) {
        if (figures.at("running") != 0) return false;
    }
    return pool_is_idle();
}

std::string reason_in(const Arguments& arguments) {
    std::string reason = arguments.selector("reason");
    if (reason.size() > longest_reason || safe_line(reason) != reason) {
        throw UsageError{fmt::format("--reason takes up to {} plain characters", longest_reason)};
    }
    return reason;
}

}  // namespace

std::vector<std::string> begin_drain(const std::string& reason) {
    return ask(connect_to_daemon(socket_path("collect")), Drain{reason}).reasons;
}

void await_running_jobs(std::optional<Duration> patience) {
    const auto began = std::chrono::steady_clock::now();
    BrokerClient broker;
    while (!jobs_are_over(broker)) {
        if (patience && std::chrono::steady_clock::now() - began >= *patience) {
            throw std::runtime_error{
                "jobs are still running. No other starts until `cordon resume`"};
        }
        std::this_thread::sleep_for(drain_poll);
    }
}

int drain_command(const Words& words) {
    const Arguments arguments = parse_arguments(
        words,
        {.usage = "drain",
         .description = "Lets the running jobs finish, and keeps the others queued until `cordon "
                        "resume`, even\nthrough restarts. Returns once no job runs. Meanwhile the "
                        "gateway's /healthz "
                        "fails.",
         .options = {{"timeout", "DURATION", "exit with 1 if jobs still run after this long"},
                     {"reason", "WORD", "name this drain, so that it can be ended alone"}},
         .examples = {"sudo cordon drain --timeout 5m"}});
    std::optional<Duration> patience;
    if (const auto text = arguments.value("timeout")) {
        patience = parse_duration(*text);
        if (!patience) throw UsageError{"--timeout takes a duration, such as 90s or 5m"};
    }
    const std::string reason = reason_in(arguments);
    require_root("drain");
    begin_drain(reason.empty() ? "admin" : reason);
    await_running_jobs(patience);
    print("No job runs, and none starts until `cordon resume`.\n");
    return EXIT_SUCCESS;
}

int resume_command(const Words& words) {
    const Arguments arguments = parse_arguments(
        words, {.usage = "resume",
                .description = "Ends a drain: queued jobs start again, in their order.",
                .options = {{"reason", "WORD", "end only the drain with this name"}},
                .examples = {"sudo cordon resume"}});
    const std::string reason = reason_in(arguments);
    require_root("resume");
    const std::vector<std::string> standing =
        ask(connect_to_daemon(socket_path("collect")), Resume{reason}).reasons;
    print(standing.empty() ? "Jobs start again.\n"
                           : fmt::format("Jobs still wait, for another drain: {}.\n",
                                         safe_line(fmt::format("{}", fmt::join(standing, ", ")))));
    return EXIT_SUCCESS;
}

}  // namespace cordon::cli
