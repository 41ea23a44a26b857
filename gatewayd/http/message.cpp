#include "gatewayd/http/message.hpp"

#include <fmt/chrono.h>
#include <strings.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <nlohmann/json.hpp>

#include "common/mcp/json.hpp"

namespace cordon::gateway {
namespace {

bool is_same_name(std::string_view one, std::string_view other) {
    return one.size() == other.size() && ::strncasecmp(one.data(), other.data(), one.size()) == 0;
}

[[noreturn]] void refuse_repeat(std::string_view name) {
    throw HttpError{400, "invalid_argument", fmt::format("Give {} only once.", name)};
}

std::string form_decoded(std::string_view text) {
    std::string decoded;
    for (std::size_t at = 0; at < text.size(); ++at) {
        unsigned char byte = text[at] == '+' ? ' ' : text[at];
        if (byte == '%') {
            const std::string_view digits = text.substr(at + 1, 2);
            const char* const end = digits.data() + digits.size();
            if (digits.size() < 2 || std::from_chars(digits.data(), end, byte, 16).ptr != end) {
                throw HttpError{400, "invalid_argument", "In a URL, write a percent sign as %25."};
            }
            at += 2;
        }
        decoded += static_cast<char>(byte);
    }
    return decoded;
}

std::string_view reason_for(int status) {
    static const std::map<int, std::string_view> reasons{{200, "OK"},
                                                         {201, "Created"},
                                                         {202, "Accepted"},
                                                         {204, "No Content"},
                                                         {206, "Partial Content"},
                                                         {400, "Bad Request"},
                                                         {401, "Unauthorized"},
                                                         {403, "Forbidden"},
                                                         {404, "Not Found"},
                                                         {405, "Method Not Allowed"},
                                                         {408, "Request Timeout"},
                                                         {409, "Conflict"},
                                                         {413, "Content Too Large"},
                                                         {415, "Unsupported Media Type"},
                                                         {416, "Range Not Satisfiable"},
                                                         {429, "Too Many Requests"},
                                                         {431, "Request Header Fields Too Large"},
                                                         {500, "Internal Server Error"},
                                                         {503, "Service Unavailable"},
                                                         {507, "Insufficient Storage"}};
    const auto found = reasons.find(status);
    return found == reasons.end() ? "" : found->second;
}

// A target may be a whole URL. Its host is then in the field Host too.
std::string_view path_and_query(std::string_view target) {
    if (!target.starts_with("http://") && !target.starts_with("https://")) return target;
    return target.substr(
        std::min(target.find_first_of("/?", target.find("//") + 2), target.size()));
}

}  // namespace

std::string_view Request::path() const {
    const std::string_view local = path_and_query(target);
    return local.substr(0, local.find('?'));
}

std::optional<std::string_view> Request::field(std::string_view name) const {
    std::optional<std::string_view> found;
    for (const auto& [key, value] : fields) {
        if (!is_same_name(key, name)) continue;
        if (found) refuse_repeat(name);
        found = value;
    }
    return found;
}

std::optional<std::string> Request::parameter(std::string_view name) const {
    std::optional<std::string> found;
    for (std::string_view rest = path_and_query(target).substr(path().size()); !rest.empty();) {
        rest.remove_prefix(1);
        std::string_view pair = rest.substr(0, rest.find('&'));
        rest.remove_prefix(pair.size());
        if (pair.substr(0, pair.find('=')) != name) continue;
        if (found) refuse_repeat(name);
        pair.remove_prefix(std::min(name.size() + 1, pair.size()));
        found = form_decoded(pair);
    }
    return found;
}

bool Request::accepts(std::string_view media_type) const {
    return std::ranges::any_of(fields, [&](const auto& entry) {
        return is_same_name(entry.first, "Accept") &&
               in_lower_case(entry.second).find(media_type) != std::string::npos;
    });
}

Response Response::json(int status, std::string text) {
    return {status, {{"Content-Type", "application/json"}}, std::move(text)};
}

Response Response::error(const HttpError& error) {
    return json(error.status,
                mcp::to_text({{"error", {{"code", error.code()}, {"message", error.what()}}}}));
}

std::string head_text(int status, const HttpFields& fields) {
    std::string head = fmt::format("HTTP/1.1 {} {}\r\nDate: {:%a, %d %b %Y %H:%M:%S} GMT\r\n",
                                   status, reason_for(status), fmt::gmtime(std::time(nullptr)));
    for (const auto& [name, value] : fields) {
        if (value.find_first_of(std::string_view{"\r\n\0", 3}) != std::string::npos) {
            throw std::logic_error{"the value of " + name + " has a line break"};
        }
        head.append(name).append(": ").append(value).append("\r\n");
    }
    return head + "\r\n";
}

std::string in_lower_case(std::string_view text) {
    std::string lower;
    for (const unsigned char byte : text) lower += static_cast<char>(std::tolower(byte));
    return lower;
}

std::string percent_encoded(std::string_view text) {
    std::string encoded;
    for (const char c : text) {
        const auto byte = static_cast<unsigned char>(c);
        const bool is_plain =
            std::isalnum(byte) != 0 || c == '-' || c == '.' || c == '_' || c == '~';
        encoded += is_plain ? std::string{c} : fmt::format("%{:02X}", byte);
    }
    return encoded;
}

}  // namespace cordon::gateway
