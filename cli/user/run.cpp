#include <fmt/core.h>

#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/stop_signals.hpp"
#include "cli/transfer.hpp"
#include "cli/user/data_set.hpp"
#include "cli/user/follow.hpp"
#include "cli/user/job_report.hpp"
#include "cli/user/script.hpp"
#include "common/mcp/client.hpp"
#include "common/mcp/line_stream.hpp"
#include "common/policy/quantity.hpp"

namespace cordon::cli {
namespace {

namespace fs = std::filesystem;

Syntax run_syntax() {
    return {.usage = "run SCRIPT|-|--attach ID [-i FILE|DIR|ID]... [-o DIR]",
            .description =
                "Runs a script in a fresh sandbox. It finds its inputs in /work/input; what it\n"
                "writes to its working directory comes back as artifacts. Ctrl-C cancels it, and\n"
                "Ctrl-\\ leaves it running.\n\n"
                "The exit status is the script's own, or 123 if an output was held back, 124 if a\n"
                "limit ended it, and 125 if Cordon could not run it or save its artifacts.",
            .options = {{"input,i", "FILE|DIR|ID", "an input; add :NAME to rename it", true},
                        {"output,o", "DIR", "save the artifacts in this folder"},
                        {"overwrite", nullptr, "let artifacts replace files in that folder"},
                        {"language,l", "NAME", "python, bash, ... (default: by extension or #!)"},
                        {"timeout,t", "TIME", "end the job sooner than the policy does: 30s, 5m"},
                        {"session", "NAME", "keep variables and files for later runs of this name"},
                        {"size", "NAME", "use this size of the policy's, for a large job"},
                        {"detach,d", nullptr, "print the job's id, and leave it running"},
                        {"attach", "ID", "follow a job that was left, or fetch its result"},
                        workspace_option,
                        json_option},
            .max_operands = 1,
            .examples = {"cordon run analysis.py -i sales.csv -o results/",
                         "cordon run sort.py --size large -i trips/ --detach",
                         "echo 'wc -l /work/input/*' | cordon run - -l bash -i \"$id:old.csv\""}};
}

// Where SOURCE ends in SOURCE[:NAME]. Both may hold colons, so the longest path that exists counts.
std::size_t end_of_source(const std::string& given) {
    std::error_code too_long;
    std::size_t end = given.size();
    while (end > given.find(':') && !fs::exists(given.substr(0, end), too_long)) {
        end = given.rfind(':', end - 1);
    }
    return end;
}

// Returns the entry for run_code's `inputs`.
std::string add_input(StoredFiles& uploads, const std::string& given) {
    const std::size_t colon = end_of_source(given);
    const std::string source = given.substr(0, colon);
    if (FileId::parse(source) && !fs::exists(source)) return given;
    const auto name = colon < given.size() ? std::optional{given.substr(colon + 1)} : std::nullopt;
    if (fs::is_directory(source)) return uploads.add_set({source}, name).at("set_id");
    return uploads.add_file(source, name).at("file_id");
}

Json request_for(const Arguments& arguments) {
    const std::string& path = arguments.operands.front();
    std::string bytes;
    for_each_block(open_operand(path), [&](std::string_view block) {
        if (bytes.append(block).size() <= mcp::longest_line) return;
        throw Refusal{"too_large", path + " is too large for a script; pass data with -i"};
    });
    const std::string code = code_of(bytes, path);
    const auto language = arguments.value("language");
    Json request{{"code", code},
                 {"language", language ? *language : language_of(path, code)},
                 {"inputs", Json::array()},
                 {"wait_seconds", arguments.has("detach") ? 0 : poll_seconds}};
    if (const auto size = arguments.selector("size"); !size.empty()) request["size"] = size;
    if (const auto session = arguments.selector("session"); !session.empty())
        request["session"] = session;
    if (const auto timeout = arguments.value("timeout")) {
        const auto duration = parse_duration(*timeout);
        if (!duration) throw UsageError{"--timeout takes a time such as 30s or 5m"};
        request["timeout_seconds"] = std::chrono::duration<double>{*duration}.count();
    }
    return request;
}

void check_combination(const Arguments& arguments) {
    if (arguments.operands.empty() != arguments.has("attach"))
        throw UsageError{"run takes either a script or --attach ID"};
    for (const char* option : {"input", "language", "timeout", "session", "size", "detach"}) {
        if (arguments.has("attach") && arguments.has(option))
            throw UsageError{fmt::format("--{} is for a new job, so not for --attach", option)};
    }
    if (arguments.has("detach") && arguments.has("output"))
        throw UsageError{"give -o later, with --attach"};
}

Json submit(BrokerClient& broker, Json request, const Arguments& arguments, StoredFiles& uploads) {
    for (const auto& given : arguments.values("input"))
        request["inputs"].push_back(add_input(uploads, given));
    catch_stop_signals();
    return broker.call_tool("run_code", request);
}

Json attach(BrokerClient& broker, const std::string& id) {
    catch_stop_signals();
    return broker.call_tool("get_job", {{"job_id", id}, {"wait_seconds", 0}});
}

int leave(const Json& job, const Arguments& arguments) {
    const std::string id = job.at("job_id");
    if (arguments.has("json")) {
        print_json(job);
    } else if (arguments.has("detach")) {
        print(safe_line(id) + '\n');
    } else {
        complain(fmt::format("the job goes on; `cordon run --attach {}` returns to it", id));
    }
    return arguments.has("detach") ? EXIT_SUCCESS : exit_signal_base + caught_signal();
}

int run_job(const Arguments& arguments) {
    check_combination(arguments);
    const std::string attached = arguments.selector("attach");
    Json request = attached.empty() ? request_for(arguments) : Json{};
    const auto folder = arguments.value("output");
    if (folder) fs::create_directories(*folder);
    BrokerClient broker{arguments.selector("workspace")};
    StoredFiles uploads{broker};
    Json job = attached.empty() ? submit(broker, std::move(request), arguments, uploads)
                                : attach(broker, attached);

    const bool for_people = !arguments.has("json");
    StreamEcho output{STDOUT_FILENO};
    StreamEcho errors{STDERR_FILENO};
    if (!arguments.has("detach")) {
        job = follow(broker, std::move(job), !attached.empty(), [&](const Json& running) {
            if (!for_people) return;
            output.update(broker, running);
            errors.update(broker, running);
        });
    }
    if (arguments.has("detach") || !mcp::has_ended(job)) {
        uploads.keep();
        return leave(job, arguments);
    }

    const bool saved = !folder || !job.contains("artifacts") ||
                       save_files(broker, job["artifacts"], *folder, arguments.has("overwrite"));
    if (for_people) {
        output.finish(broker, job);
        if (job.contains("value")) print(safe_text(whole_text(broker, job, "value")) + '\n');
        errors.finish(broker, job);
        report_outcome(job);
    } else {
        print_json(job);
    }
    if (caught_signal() != 0) return exit_signal_base + caught_signal();
    const int status = exit_status_of(job);
    return status == 0 && !saved ? exit_not_run : status;
}

}  // namespace

int run_command(const Words& words) {
    try {
        return run_job(parse_arguments(words, run_syntax()));
    } catch (const std::system_error& error) {
        if (error.code() == std::errc::broken_pipe) return exit_signal_base + SIGPIPE;
        complain(error.what());
    } catch (const std::exception& error) {
        complain(error.what());
    }
    if (caught_signal() != 0) return exit_signal_base + caught_signal();
    return exit_not_run;  // 1 and 2 could be the script's own
}

}  // namespace cordon::cli
