#include "common/egress/operation.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

namespace cordon::egress {
namespace {

Url parse_url(const Setting& setting) {
    try {
        const std::string& text = setting.text;
        if (text.find('{') < text.find_first_of("/?", text.find("://") + 3)) {
            throw BadUrl{"the host is fixed; a {slot} can stand only in the path or the query"};
        }
        Url url = Url::parse(text);
        if (!is_printable(url.target) || url.target.find(' ') != std::string_view::npos) {
            throw BadUrl{"percent-encode spaces (%20) and whatever is not ASCII"};
        }
        return url;
    } catch (const BadUrl& error) {
        throw PolicyError{setting.where, error.what()};
    }
}

std::vector<Piece> split_at_slots(std::string_view target, const Operation& operation) {
    std::vector<Piece> pieces;
    bool in_path = true;
    re2::StringPiece rest{target.data(), target.size()};
    for (Piece piece; RE2::Consume(&rest, R"(([^{}]*)\{([^{}]+)\})", &piece.text, &piece.slot);) {
        if (piece.slot != secret_slot && !operation.params.contains(piece.slot)) {
            throw PolicyError{operation.url.where,
                              fmt::format("add \"{}\" to the operation's params", piece.slot)};
        }
        in_path = in_path && piece.text.find('?') == std::string_view::npos;
        piece.in_path = in_path;
        pieces.push_back(piece);
    }
    pieces.push_back({std::string{rest}});
    if (pieces.back().text.find_first_of("{}") != std::string_view::npos) {
        throw PolicyError{operation.url.where, "write a slot as {name}, and a brace as %7B or %7D"};
    }
    return pieces;
}

void check_credentials(const Operation& operation) {
    const Setting& header = operation.header;
    if (!header.text.empty() && !RE2::FullMatch(header.text, "[A-Za-z0-9_-]+: *[!-~][ -~]*")) {
        throw PolicyError{header.where, R"(must be one line, such as "X-Api-Key: {secret}")"};
    }
    const Setting& secret = operation.secret;
    const Setting& user =
        header.text.find("{secret}") != std::string_view::npos ? header : operation.url;
    const bool used = user.text.find("{secret}") != std::string_view::npos;
    if (secret.text.empty()) {
        if (used) throw PolicyError{user.where, "{secret} needs the key `secret`, a file's name"};
        return;
    }
    if (!RE2::FullMatch(secret.text, "[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}")) {
        throw PolicyError{secret.where, "must be the name of a file in secrets/, not a path"};
    }
    if (!used) throw PolicyError{secret.where, "put {secret} in the header or the url"};
}

std::shared_ptr<const RE2> compile(const Setting& pattern) {
    if (pattern.text.empty()) return nullptr;
    auto compiled = std::make_shared<const RE2>(pattern.text, RE2::Quiet);
    if (compiled->ok()) return compiled;
    throw PolicyError{pattern.where,
                      compiled->error() + " (patterns have no back-references or look-around)"};
}

ParamRule::Place place_of(const std::string& name, const OperationRule& rule) {
    const Operation& operation = rule.settings;
    const auto fail = [&](std::string_view problem) {
        return PolicyError{operation.url.where, fmt::format("the param \"{}\" {}", name, problem)};
    };
    if (name == secret_slot || !RE2::FullMatch(name, R"([\w.$\[\]-]{1,64})")) {
        throw fail("needs another name: letters, digits and _-.$[], and not \"secret\"");
    }
    const std::string& in = operation.params.at(name).in;
    const auto slot = std::find_if(rule.target.begin(), rule.target.end(),
                                   [&](const Piece& piece) { return piece.slot == name; });
    if (slot != rule.target.end()) {
        if (in == "auto" || in == (slot->in_path ? "path" : "query")) return ParamRule::Place::slot;
        throw fail("has a slot elsewhere in the URL; remove its `in`");
    }
    if (in == "path") throw fail("is in the path, so the URL needs a {slot} of that name");
    if (in == "body" && operation.method == "GET") throw fail("is in the body, which a GET lacks");
    const bool has_body = operation.method != "GET" && operation.method != "DELETE";
    if (in == "body" || (in == "auto" && has_body)) return ParamRule::Place::body;
    if (RE2::PartialMatch(operation.url.text, "[?&]" + RE2::QuoteMeta(name) + "=")) {
        throw fail("would override what the URL's query fixes; remove one of the two");
    }
    return ParamRule::Place::query;
}

}  // namespace

OperationRule::OperationRule(const Operation& operation) : settings{operation} {
    const Url url = parse_url(operation.url);
    origin = url.origin;
    target = split_at_slots(url.target, operation);
    check_credentials(operation);
    if (!operation.ca_file.text.empty() && !operation.ca_file.text.starts_with('/')) {
        throw PolicyError{operation.ca_file.where, "must be the absolute path of a PEM file"};
    }
    for (const auto& [name, param] : operation.params) {
        params[name] = {place_of(name, *this), compile(param.pattern)};
    }
}

}  // namespace cordon::egress
