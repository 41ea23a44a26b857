#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "cli/admin/access_check.hpp"
#include "cli/doctor/doctor.hpp"
#include "cli/places.hpp"
#include "common/channel.hpp"
#include "common/protocol/access.hpp"

namespace cordon::cli {
namespace {

bool expects_remote_callers(const Policy& policy) {
    return !list_keys(policy_directory() + "/keys").keys.empty() ||
           std::ranges::any_of(policy.tenants,
                               [](const auto& tenant) { return !tenant.second->access.empty(); });
}

// Refused tokens are only warnings, since anyone can send one.
Findings check_rule(const RuleReport& rule, const std::string& base_url) {
    Findings findings;
    const auto add = [&](Health health, const std::string& detail, const char* remedy) {
        findings.push_back({"issuer", health,
                            fmt::format("{}: the issuer {}: {}", rule.where, rule.issuer, detail),
                            remedy});
    };
    const std::string audience = fmt::format("{}", fmt::join(rule.audience, ", "));
    if (!rule.fault.empty()) {
        add(Health::failed, rule.fault,
            rule.has_own_key ? "Give the text that `openssl pkey -in FILE -pubout` prints."
                             : "Check access.issuer, and that this host reaches it and trusts its "
                               "certificate.");
    }
    if (rule.refused_audience) {
        add(Health::warning,
            fmt::format("a token was refused for its audience, which is \"{}\" and not \"{}\"",
                        *rule.refused_audience, audience),
            "If it was meant for Cordon, correct access.audience, or have the issuer set `aud`.");
    } else if (rule.accepted == 0 && !rule.has_own_key && !base_url.empty() &&
               std::ranges::count(rule.audience, base_url + "/mcp") == 0) {
        add(Health::warning,
            fmt::format("clients ask for the audience \"{}/mcp\", and the policy has \"{}\"",
                        base_url, audience),
            "Add it to access.audience, unless the issuer puts its own name for Cordon in `aud`.");
    }
    if (!rule.rival.empty()) {
        add(Health::warning,
            fmt::format("a token was refused since the tenant {} accepts it too", rule.rival),
            "Give the two tenants claims or audiences that nobody has both of.");
    }
    if (rule.accepted == 0 && !rule.lacking_claim.empty()) {
        add(Health::warning,
            fmt::format("no token was accepted, and one was refused for its claim \"{}\"",
                        rule.lacking_claim),
            "Check access.claims, and that the issuer puts that claim in access tokens.");
    }
    if (rule.accepted == 0 && rule.wrongly_signed > 0 && rule.fault.empty()) {
        add(Health::warning, "no token was accepted, and some were not signed by its keys",
            rule.has_own_key ? "Check that public_key belongs to the key that signs them."
                             : "Check that its access tokens are signed with a published key.");
    }
    if (findings.empty()) {
        add(Health::ok, fmt::format("keys: {}; tokens accepted: {}", rule.keys, rule.accepted), "");
    }
    return findings;
}

Findings check_running_gateway(const GatewayPolicy& gateway) try {
    const AccessReport report = ask(connect_to_daemon(socket_path("gateway")), GetAccessReport{});
    Findings findings{
        {"gateway", Health::ok, fmt::format("listens on {}", fmt::join(report.listen, ", "))}};
    if (!std::ranges::equal(report.listen, gateway.listen, {}, {}, &Setting::text)) {
        findings.front() = {"gateway", Health::failed,
                            findings.front().detail + ", which is not what gateway.listen says now",
                            "Run `sudo cordon policy reload`."};
    }
    for (const RuleReport& rule : report.rules) {
        std::ranges::move(check_rule(rule, gateway.url.text), std::back_inserter(findings));
    }
    if (!report.unknown_issuer.empty()) {
        findings.push_back(
            {"issuer", Health::warning,
             fmt::format("a token was refused, since no tenant has its issuer \"{}\"",
                         report.unknown_issuer),
             "If you know that issuer to be yours, write access.issuer exactly so. Anyone can send "
             "such a token."});
    }
    return findings;
} catch (const std::exception& error) {
    return {{"gateway", Health::failed,
             fmt::format("it does not answer, and so is not listening: {}", error.what()),
             "See why with `sudo journalctl -u cordon-gatewayd`."}};
}

}  // namespace

Findings check_gateway() try {
    if (::geteuid() != 0) return {};
    const Policy policy = salvage_policy(policy_directory());
    if (!has_gateway()) {
        if (!expects_remote_callers(policy)) return {};
        return {{"gateway", Health::warning,
                 "there are keys or [access], but no gateway is listening",
                 "Install cordon-gateway, and run `sudo systemctl enable --now cordon-gatewayd`."}};
    }
    Findings findings = check_running_gateway(policy.gateway);
    const std::string link_key = policy_directory() + "/link.key";
    if (!policy.bucket.name.empty() && ::access(link_key.c_str(), F_OK) != 0) {
        findings.push_back(
            {"gateway", Health::warning, "its links work on this host alone, which has its own key",
             "Run `openssl rand -hex 32 | sudo install -m 640 -g cordon-gateway /dev/stdin "
             "/etc/cordon/link.key`, copy that file to every host, and reload the policy."});
    }
    if (!policy.gateway.certificate.text.empty()) {
        findings.push_back(check_certificate(policy.gateway));
    }
    return findings;
} catch (const PolicyError&) {
    return {};  // the policy's own check has reported it
}

}  // namespace cordon::cli
