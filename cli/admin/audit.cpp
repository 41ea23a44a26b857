// `cordon audit`: root reads the audit log, and checks its chains.
#include <fmt/core.h>

#include <cstdlib>
#include <ctime>
#include <nlohmann/json.hpp>
#include <sstream>

#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/places.hpp"
#include "common/channel.hpp"
#include "common/mcp/text.hpp"
#include "common/policy/quantity.hpp"
#include "common/protocol/admin.hpp"

namespace cordon::cli {
namespace {

constexpr Option host_option{"host", "ID", "that host's log, as the bucket has it"};

std::int64_t parse_since(const std::string& text) {
    for (const char* format : {"%Y-%m-%dT%T%z", "%Y-%m-%dT%T", "%Y-%m-%d %T", "%Y-%m-%dT%R",
                               "%Y-%m-%d %R", "%Y-%m-%d"}) {
        std::tm parts{.tm_isdst = -1};
        const char* const rest = ::strptime(text.c_str(), format, &parts);
        if (rest == nullptr || *rest != '\0') continue;
        if (!std::string_view{format}.ends_with("%z")) return std::mktime(&parts);
        const auto zone = parts.tm_gmtoff;
        return ::timegm(&parts) - zone;
    }
    if (const auto age = parse_duration(text)) {
        return std::time(nullptr) - *age / std::chrono::seconds{1};
    }
    throw UsageError{"--since takes an age such as 2h, or a time such as \"2026-03-01 14:00\""};
}

Report json_of(const AuditRecord& record) {
    Report json{{"time", mcp::to_timestamp(record.time)},
                {"tenant", record.tenant},
                {"number", record.number},
                {"event", record.event}};
    if (record.uid) json["uid"] = *record.uid;
    if (!record.workspace.empty()) json["workspace"] = record.workspace;
    if (!record.job.empty()) json["job_id"] = record.job;
    Report& details = json["details"] = Report::object();
    std::istringstream words{record.details};
    for (std::string word; words >> word;) {
        details[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
    }
    json["hash"] = record.hash;
    return json;
}

std::string line_of(const AuditRecord& record) {
    std::string line =
        fmt::format("{} {} {}", format_local_time(record.time), record.tenant, record.event);
    if (record.uid) line += fmt::format(" uid={}", *record.uid);
    if (!record.job.empty()) line += " job=" + record.job;
    line += ' ' + record.details;
    // Last and quoted, because a caller chose it.
    if (!record.workspace.empty()) {
        line += " workspace=" +
                Report(record.workspace).dump(-1, ' ', false, Report::error_handler_t::replace);
    }
    return safe_line(line) + '\n';
}

int verify(const Words& words) {
    const Arguments arguments = parse_arguments(
        words, {.usage = "audit verify [--host ID]",
                .description = "Checks each tenant's chain of audit records, and prints where it "
                               "ends. Exits with 1 if a\nrecord was changed or removed.",
                .options = {host_option, json_option},
                .examples = {"cordon audit verify"}});
    const VerifyAudit request{arguments.selector("host")};
    require_root("audit verify");
    const AuditChains found = ask(connect_to_daemon(socket_path("collect")), request);

    bool intact = true;
    Report chains = Report::array();
    Table table{{"TENANT", "RECORDS", "LAST", "HASH", "STATE"}};
    for (const AuditChain& chain : found.chains) {
        intact = intact && chain.problem.empty();
        chains.push_back({{"tenant", chain.tenant},
                          {"records", chain.records},
                          {"last_number", chain.last_number},
                          {"last_hash", chain.last_hash}});
        if (!chain.problem.empty()) chains.back()["problem"] = chain.problem;
        table.push_back({chain.tenant, std::to_string(chain.records),
                         std::to_string(chain.last_number), chain.last_hash,
                         chain.problem.empty() ? "intact" : chain.problem});
    }
    if (arguments.has("json")) {
        print_json({{"intact", intact}, {"chains", chains}});
    } else {
        print(chains.empty() ? "The audit log is empty.\n" : format_table(table));
    }
    if (!intact) complain("the audit log was altered; compare it with a backup");
    return intact ? EXIT_SUCCESS : exit_failure;
}

}  // namespace

int audit_command(const Words& words) {
    if (!words.empty() && words.front() == "verify")
        return verify({words.begin() + 1, words.end()});
    const Arguments arguments = parse_arguments(
        words,
        {.usage = "audit [--job ID] [--tenant NAME] [--workspace KEY] [--since TIME] [--host ID]",
         .description = "Prints the audit log, the oldest record first. `cordon audit "
                        "verify` checks it.",
         .options = {{"job", "ID", "only the records of this job"},
                     {"tenant", "NAME", "only those of this tenant"},
                     {"workspace", "KEY", "only those of this workspace"},
                     {"since", "TIME", "only from this time on; or an age, such as 2h"},
                     host_option,
                     {"json", nullptr, "print one JSON object for each record"}},
         .examples = {"cordon audit --tenant finance --since 2d",
                      "cordon audit --since 2026-03-01 --json", "cordon audit verify"}});
    ReadAudit request{arguments.selector("tenant"), arguments.selector("job"),
                      arguments.selector("workspace")};
    request.host = arguments.selector("host");
    if (const auto since = arguments.value("since")) request.since = parse_since(*since);
    require_root("audit");

    const Fd collectd = connect_to_daemon(socket_path("collect"));
    do {
        const AuditPage page = ask(collectd, request);
        for (const AuditRecord& record : page.records) {
            arguments.has("json") ? print_json(json_of(record)) : print(line_of(record));
        }
        request.after = page.next;
    } while (request.after != 0);
    return EXIT_SUCCESS;
}

}  // namespace cordon::cli
