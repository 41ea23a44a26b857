#include <fmt/format.h>

#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "cli/admin/policy_check.hpp"
#include "cli/admin/policy_text.hpp"
#include "cli/broker_client.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cli/places.hpp"
#include "common/channel.hpp"
#include "common/mcp/extensions.hpp"
#include "common/protocol/reload.hpp"

namespace cordon::cli {
namespace {

// `done` ends the sentence that reports success.
int report(const PolicyFindings& findings, const Arguments& arguments, std::string_view done) {
    const bool ok = findings.errors.empty();
    if (arguments.has("json")) {
        print_json({{"ok", ok},
                    {"errors", findings.errors},
                    {"warnings", findings.warnings},
                    {"tenants", findings.tenants}});
    } else {
        for (const std::string& warning : findings.warnings) complain("warning: " + warning);
        for (const std::string& error : findings.errors) complain(error);
        const std::size_t count = findings.tenants.size();
        if (ok) {
            print(fmt::format("The policy, with {} tenant file{}, {}.\n", count,
                              count == 1 ? "" : "s", done));
        }
    }
    return ok ? EXIT_SUCCESS : exit_failure;
}

int check_command(const Words& words) {
    const Arguments arguments = parse_arguments(
        words, {.usage = "policy check [DIR]",
                .description = "Checks the policy in DIR, or this host's, and changes nothing.",
                .options = {json_option},
                .max_operands = 1,
                .examples = {"cordon policy check", "cordon policy check ./draft --json"}});
    const Words& given = arguments.operands;
    return report(check_policy_directory(given.empty() ? policy_directory() : given.front()),
                  arguments, "is valid");
}

int show_command(const Words& words) {
    const Arguments arguments = parse_arguments(
        words, {.usage = "policy show [TENANT]",
                .description = "Prints every key as the policy's files set it for a tenant. "
                               "Without TENANT, prints the defaults and the host's own tables.",
                .options = {json_option},
                .max_operands = 1,
                .examples = {"cordon policy show finance", "cordon policy show uid:1000 --json"}});
    const Policy policy = read_policy_directory(policy_directory());
    const std::string name = arguments.operands.empty() ? "" : arguments.operands.front();
    if (policy.is_out_of_service(name)) throw std::runtime_error{policy.outages.at(name).cause};
    TenantPolicyPtr tenant = policy.find(name);
    const Policy* whole = nullptr;
    if (!tenant && (name.empty() || name == "defaults" || name == "default")) {
        tenant = policy.defaults;
        whole = &policy;
    }
    if (!tenant) {
        std::string known;
        for (const auto& [other, unused] : policy.tenants) known += other + ", ";
        throw std::runtime_error{fmt::format(
            "there is no tenant \"{}\"; the tenants are {}uid:NUMBER for a private one, and "
            "defaults",
            name, known)};
    }
    print(arguments.has("json") ? policy_as_json(*tenant, whole) : policy_as_toml(*tenant, whole));
    return EXIT_SUCCESS;
}

// Those that can find a fault of their own go first, and one that does stops the rest.
void reload_daemons(PolicyFindings& findings) {
    std::vector<std::string_view> reloaded;
    for (const std::string_view daemon :
         {"collect", "egress", "gateway", "bucket", "spawn", "broker"}) {
        if (daemon == "gateway" && !has_gateway()) continue;
        if (daemon == "bucket" && !std::filesystem::exists(socket_path(daemon))) continue;
        try {
            if (daemon == "broker") {
                BrokerClient{}.call(mcp::reload_policy, Json::object());
            } else {
                ask(connect_to_daemon(socket_path(daemon)), ReloadPolicy{});
            }
            reloaded.push_back(daemon);
        } catch (const Refusal& refusal) {
            findings.errors.push_back(fmt::format("cordon-{}d: {}", daemon, refusal.what()));
            break;
        } catch (const std::exception& error) {
            findings.errors.push_back(fmt::format("cordon-{}d: {}", daemon, error.what()));
        }
    }
    if (findings.errors.empty() || reloaded.empty()) return;
    findings.errors.push_back(fmt::format(
        "the new policy is in force only in cordon-{}d; correct the fault and reload again",
        fmt::join(reloaded, "d, cordon-")));
}

int reload_command(const Words& words) {
    const Arguments arguments = parse_arguments(
        words, {.usage = "policy reload",
                .description = "Checks the policy, and then puts it in force in every daemon. "
                               "A running job keeps the policy that it started with.",
                .options = {json_option},
                .examples = {"sudo cordon policy reload"}});
    require_root("policy reload");
    PolicyFindings findings = check_policy_directory(policy_directory());
    if (findings.errors.empty()) {
        reload_daemons(findings);
    } else {
        findings.errors.emplace_back("nothing was reloaded; the old policy stays in force");
    }
    return report(findings, arguments, "is in force");
}

}  // namespace

int policy_command(const Words& words) {
    return dispatch("cordon policy",
                    {{"check", "find mistakes in the policy's files", check_command},
                     {"show", "print a tenant's effective policy", show_command},
                     {"reload", "check the policy and put it in force (root)", reload_command}},
                    words);
}

}  // namespace cordon::cli
