// The tables about remote callers: [access] and [gateway].
#include <sys/un.h>

#include <algorithm>
#include <optional>
#include <sstream>

#include "common/policy/section.hpp"
#include "common/policy/web_address.hpp"

namespace cordon {
namespace {

// Its depth is that of the TOML, which toml++ bounds.
// NOLINTNEXTLINE(misc-no-recursion)
void read_claims(Section& table, const std::vector<std::string>& outer, AccessRule& rule) {
    for (const std::string& name : table.keys()) {
        std::vector<std::string> path = outer;
        path.push_back(name);
        if (table.has_table(name)) {
            table.table(name, [&](Section& inner) {
                // It would ask for nothing, and so admit everyone.
                if (inner.keys().empty()) table.fail(name, "must be one value, and is empty");
                read_claims(inner, path, rule);
            });
        } else {
            std::string value;
            table.scalar(name, value);
            rule.claims[path] = value;
        }
    }
}

void read_words(Section& table, std::string_view key, std::vector<Setting>& target) {
    if (table.has_list(key)) return table.list(key, target);
    Setting one;
    table.text(key, one);
    if (!one.text.empty()) target = {one};
}

void read_rule(Section& table, AccessRule& rule) {
    table.text("issuer", rule.issuer);
    read_words(table, "audience", rule.audience);
    table.table("claims", [&](Section& claims) { read_claims(claims, {}, rule); });
    table.text("public_key", rule.public_key);
    read_words(table, "scopes", rule.scopes);
}

void check_rule(const AccessRule& rule, const Section& table) {
    const std::string& key = rule.public_key.text;
    if (rule.issuer.text.empty()) table.fail("issuer", "is needed: the `iss` of the tokens");
    if (rule.audience.empty()) {
        table.fail("audience",
                   "is needed: the `aud` of the tokens, usually the gateway's URL "
                   "with /mcp at its end");
    }
    if (table.has("public_key") && (key.find("-----BEGIN PUBLIC KEY-----") == std::string::npos ||
                                    key.find("PRIVATE KEY") != std::string::npos)) {
        table.fail("public_key",
                   "must be the text that `openssl pkey -in FILE -pubout` prints, "
                   "between \"\"\" and \"\"\"; never a private key");
    }
    if (key.empty() && (!is_trustworthy_url(rule.issuer.text) ||
                        rule.issuer.text.find_first_of("?#") != std::string::npos)) {
        table.fail("issuer",
                   "must be an https:// URL, where its keys are looked up; or else "
                   "give its public_key");
    }
    for (const Setting& scope : rule.scopes) {
        if (is_one_word(scope.text)) continue;
        throw PolicyError{scope.where, R"(each is one word, as in ["openid", "cordon"])"};
    }
}

void check_listener(const Setting& entry, const GatewayPolicy& gateway) {
    if (entry.text.starts_with('/')) {
        if (entry.text.size() < sizeof sockaddr_un::sun_path) return;
        throw PolicyError{entry.where, "a socket's path may have up to 107 bytes"};
    }
    const auto authority = parse_authority(entry.text);
    if (!authority || !authority->has_port) {
        throw PolicyError{entry.where, R"(each entry is like "0.0.0.0:443" or "[::1]:8750", or )"
                                       "is a socket's absolute path"};
    }
    if (!authority->is_loopback() && gateway.certificate.text.empty() && !gateway.behind_proxy) {
        throw PolicyError{entry.where,
                          "tokens would cross the network in the clear; set certificate and "
                          "private_key, or behind_proxy = true if a proxy in front does TLS"};
    }
}

// The lines that belong to [access], so that a mistake on any other does not hide them.
std::string access_lines(std::string_view text) {
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    std::istringstream lines{std::string{text}};
    std::string kept;
    bool is_within = false;
    for (std::string line; std::getline(lines, line);) {
        const std::size_t start = line.find_first_not_of(" \t[");
        const bool names_it = line.find("access") == start && start != std::string::npos;
        if (line.find('[') < start) is_within = names_it;
        if (is_within || names_it) kept += line + '\n';
    }
    return kept;
}

}  // namespace

bool is_trustworthy_url(std::string_view url) {
    const auto address = parse_web_address(url);
    return address && (address->is_https || address->authority.is_loopback());
}

void read_access(Section& file, std::vector<AccessRule>& rules) {
    file.tables("access", [&](Section& table) {
        read_rule(table, rules.emplace_back());
        check_rule(rules.back(), table);
    });
}

std::vector<AccessRule> salvage_access(std::string_view text) {
    std::vector<AccessRule> rules;
    try {
        Section::read(is_toml(text) ? std::string{text} : access_lines(text), {},
                      [&](Section& top) {
                          top.tables("access", [&](Section& table) {
                              table.allow_unknown_keys();
                              read_rule(table, rules.emplace_back());
                          });
                      });
    } catch (const PolicyError&) {
        return rules;  // those before the fault
    }
    return rules;
}

void read_gateway(Section& table, GatewayPolicy& gateway) {
    read_words(table, "listen", gateway.listen);
    table.text("url", gateway.url);
    table.text("certificate", gateway.certificate);
    table.text("private_key", gateway.private_key);
    table.flag("behind_proxy", gateway.behind_proxy);
    read_words(table, "allowed_origins", gateway.allowed_origins);
    table.count("max_connections", gateway.max_connections, {1, 16384});

    if (!gateway.certificate.text.empty() || !gateway.private_key.text.empty()) {
        const char* problem = "TLS needs both certificate and private_key, as absolute paths";
        if (!gateway.certificate.text.starts_with('/')) table.fail("certificate", problem);
        if (!gateway.private_key.text.starts_with('/')) table.fail("private_key", problem);
    }
    if (gateway.listen.empty()) table.fail("listen", "needs at least one entry");
    for (const Setting& entry : gateway.listen) check_listener(entry, gateway);

    std::string& url = gateway.url.text;
    drop_final_slashes(url);
    if (!url.empty() && (!parse_web_address(url) || url.ends_with("/mcp") ||
                         url.find_first_of("?#") != std::string::npos)) {
        table.fail("url", R"(must be like "https://cordon.example.org", without /mcp)");
    }
    for (Setting& origin : gateway.allowed_origins) {
        drop_final_slashes(origin.text);
        for (char& c : origin.text) c = static_cast<char>(std::tolower(c));
        if (const auto address = parse_web_address(origin.text); !address || address->has_path) {
            throw PolicyError{origin.where,
                              R"(each entry is like "https://chat.example.org", with no path)"};
        }
    }
}

}  // namespace cordon
