#include "egressd/arguments.hpp"

#include <curl/curl.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <nlohmann/json.hpp>

#include "common/file_name.hpp"
#include "egressd/denied.hpp"

namespace cordon::egress {
namespace {

using Place = ParamRule::Place;

[[noreturn]] void refuse(const std::string& reason) {
    throw Denied{Status::malformed, reason};
}

// Servers decode a path before they route it, so percent-encoding alone would not confine these.
bool is_one_segment(const std::string& value) {
    static const RE2 leaves{R"(^$|^\.(;|$)|\.\.|[/\\[:cntrl:]]|%(?i:2e|2f|5c|25))"};
    return !RE2::PartialMatch(value, leaves);
}

void check_value(const OperationRule& rule, const std::string& name, const std::string& value) {
    const OperationParam& param = rule.settings.params.at(name);
    const auto require = [&](bool holds, std::string_view what) {
        if (!holds) refuse(fmt::format("the param {} must {}", name, what));
    };
    require(value.size() <= param.max_length, fmt::format("be at most {} bytes", param.max_length));
    require(valid_utf8(value) == value, "be UTF-8 text");
    const auto is_value = [&](const Setting& choice) { return choice.text == value; };
    require(
        param.choices.empty() || std::any_of(param.choices.begin(), param.choices.end(), is_value),
        "be one of its choices, which describe_environment lists");
    const auto& pattern = rule.params.at(name).pattern;
    require(!pattern || RE2::FullMatch(value, *pattern),
            "match its pattern, which describe_environment shows");
    for (const Piece& piece : rule.target) {
        require(piece.slot != name || !piece.in_path || is_one_segment(value),
                "be one segment of a path: not empty, and without a slash or \"..\"");
    }
}

std::string percent_encoded(std::string_view text) {
    if (text.empty()) return {};  // to libcurl a size of 0 means strlen()
    const std::unique_ptr<char, void (*)(void*)> encoded{
        curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free};
    if (!encoded) throw std::bad_alloc{};
    return encoded.get();
}

}  // namespace

Arguments checked_arguments(const OperationRule& rule, std::string_view bytes) {
    Arguments arguments;
    while (!bytes.empty()) {
        const std::size_t end = bytes.find('\0');
        const std::size_t equals = bytes.find('=');
        if (end == std::string_view::npos || equals > end) refuse("arguments are name=value");
        const std::string name{bytes.substr(0, equals)};
        const std::string value{bytes.substr(equals + 1, end - equals - 1)};
        bytes.remove_prefix(end + 1);

        if (!rule.params.contains(name)) {
            std::string names;
            for (const auto& entry : rule.params) names += ' ' + entry.first;
            refuse("an unknown param; this operation takes:" + (names.empty() ? " none" : names));
        }
        check_value(rule, name, value);
        if (!arguments.emplace(name, value).second) refuse("the param " + name + " is given twice");
    }
    for (const auto& [name, param] : rule.params) {
        if (rule.settings.needs(name) && !arguments.contains(name)) {
            refuse(fmt::format("the param {0} is missing; add {0}=VALUE", name));
        }
    }
    return arguments;
}

std::string url_for(const OperationRule& rule, const Arguments& arguments,
                    std::string_view secret) {
    std::string url = rule.origin.text();
    for (const Piece& piece : rule.target) {
        url += piece.text;
        if (piece.slot == secret_slot) {
            std::string encoded = percent_encoded(secret);
            // A webhook's secret is often several segments.
            if (piece.in_path) RE2::GlobalReplace(&encoded, "%2F", "/");
            url += encoded;
        } else if (!piece.slot.empty()) {
            url += percent_encoded(arguments.at(piece.slot));
        }
    }
    for (const auto& [name, value] : arguments) {
        if (rule.params.at(name).place != Place::query) continue;
        url += url.find('?') == std::string::npos ? '?' : '&';
        url += percent_encoded(name) + '=' + percent_encoded(value);
    }
    return url;
}

std::string header_for(const OperationRule& rule, std::string_view secret) {
    return boost::replace_all_copy(rule.settings.header.text, "{secret}", secret);
}

std::optional<std::string> body_for(const OperationRule& rule, const Arguments& arguments) {
    nlohmann::json body;
    for (const auto& [name, param] : rule.params) {
        if (param.place != Place::body) continue;
        if (body.is_null()) body = nlohmann::json::object();
        if (arguments.contains(name)) body[name] = arguments.at(name);
    }
    if (body.is_null()) return std::nullopt;
    return body.dump();
}

}  // namespace cordon::egress
