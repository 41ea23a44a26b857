// `cordon store`: root looks after the store as a whole.
#include <fmt/core.h>

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "cli/admin/store_report.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/places.hpp"
#include "cli/progress_bar.hpp"
#include "common/channel.hpp"
#include "common/protocol/hosts.hpp"

namespace cordon::cli {
namespace {

Report json_of(const StoreReport& report) {
    Report damaged = Report::array();
    for (const DamagedFile& file : report.damaged) {
        damaged.push_back({{file.key, file.id},
                           {"tenant", file.tenant},
                           {"workspace", file.workspace},
                           {"path", file.path},
                           {"problem", file.problem}});
    }
    return {{"intact", damaged.empty()},
            {"blobs", report.blobs},
            {"bytes", report.bytes},
            {"set_aside", report.state.set_aside},
            {"damaged", damaged}};
}

std::string text_of(const StoreReport& report) {
    if (report.damaged.empty()) {
        return fmt::format("The database and {} stored contents ({}) are intact.\n", report.blobs,
                           format_size(report.bytes));
    }
    Table table{{"ID", "TENANT", "WORKSPACE", "CONTENT"}};
    for (const DamagedFile& file : report.damaged) {
        table.push_back({file.id, file.tenant, file.workspace.empty() ? "-" : file.workspace,
                         file.path + ' ' + file.problem});
    }
    return format_table(table);
}

int verify_command(const Words& words) {
    const Arguments arguments = parse_arguments(
        words,
        {.usage = "store verify",
         .description = "Checks the database, and reads every stored file to check its hash, "
                        "while Cordon serves.\nNames each damaged file, and then exits with 1.",
         .options = {json_option},
         .examples = {"sudo cordon store verify"}});
    require_root("store verify");
    const StoreReport report = verify_store(true);
    arguments.has("json") ? print_json(json_of(report)) : print(text_of(report));
    if (report.state.set_aside > 0) {
        complain(fmt::format("warning: {}. {}", describe_set_aside(report), set_aside_remedy));
    }
    if (report.damaged.empty()) return EXIT_SUCCESS;
    complain(fmt::format("damaged files: {}. {}", report.damaged.size(), damage_remedy));
    return exit_failure;
}

int move_command(const Words& words) {
    parse_arguments(
        words,
        {.usage = "store move",
         .description = "Moves what this host stored before it had a bucket into the bucket, with "
                        "its ids, while\nCordon serves. If it is cut off, run it again.",
         .examples = {"sudo cordon store move"}});
    require_root("store move");
    const Fd collectd = connect_to_daemon(socket_path("collect"));
    MoveProgress progress = ask(collectd, MoveStore{});
    for (ProgressBar bar{progress.bytes_left}; !progress.is_done;) {
        const std::uint64_t before = std::exchange(progress, ask(collectd, MoveStore{})).bytes_left;
        bar.advance(before - std::min(before, progress.bytes_left));
    }
    print("The whole store is in the bucket. Other hosts can join it.\n");
    return EXIT_SUCCESS;
}

}  // namespace

int store_command(const Words& words) {
    return dispatch("cordon store",
                    {{"verify", "check the database and every file's hash", verify_command},
                     {"backup", "copy the store to a folder, while Cordon serves", backup_command},
                     {"restore", "make a backup the store", restore_command},
                     {"move", "move the store into the policy's bucket", move_command}},
                    words);
}

}  // namespace cordon::cli
