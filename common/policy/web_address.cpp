#include "common/policy/web_address.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>

namespace cordon {

bool is_one_word(std::string_view text) {
    return std::ranges::all_of(text,
                               [](char c) { return c > ' ' && c <= '~' && c != '"' && c != '\\'; });
}

bool Authority::is_loopback() const {
    std::array<std::uint8_t, 4> address{};
    return host == "localhost" || host == "[::1]" ||
           (::inet_pton(AF_INET, host.c_str(), address.data()) == 1 && address[0] == 127);
}

std::optional<Authority> parse_authority(std::string_view text) {
    const bool is_bracketed = text.starts_with('[');
    const std::string_view host =
        text.substr(0, is_bracketed ? text.find(']') + 1 : text.find(':'));
    const auto fits = [&](unsigned char c) {
        return std::isalnum(c) != 0 ||
               std::string_view{is_bracketed ? "[]:." : "-._"}.find(char(c)) != std::string::npos;
    };
    if (host.empty() || !std::ranges::all_of(host, fits)) return std::nullopt;
    text.remove_prefix(host.size());
    if (text.empty()) return Authority{std::string{host}};
    std::uint16_t port = 0;
    const char* const end = text.data() + text.size();
    if (text[0] != ':' || std::from_chars(text.data() + 1, end, port).ptr != end || port == 0) {
        return std::nullopt;
    }
    return Authority{std::string{host}, true};
}

std::optional<WebAddress> parse_web_address(std::string_view url) {
    const bool is_https = url.starts_with("https://");
    if (!(is_https || url.starts_with("http://")) || !is_one_word(url)) return std::nullopt;
    url.remove_prefix(url.find("//") + 2);
    const auto authority = parse_authority(url.substr(0, url.find('/')));
    if (!authority) return std::nullopt;
    return WebAddress{is_https, *authority, url.find('/') != std::string_view::npos};
}

void drop_final_slashes(std::string& url) {
    url.erase(url.find_last_not_of('/') + 1);
}

}  // namespace cordon
