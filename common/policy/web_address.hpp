// The URLs and addresses that a policy gives for servers.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace cordon {

bool is_one_word(std::string_view text);

struct Authority {
    std::string host;
    bool has_port = false;

    [[nodiscard]] bool is_loopback() const;
};

// HOST or HOST:PORT.
std::optional<Authority> parse_authority(std::string_view text);

struct WebAddress {
    bool is_https = false;
    Authority authority;
    bool has_path = false;
};

std::optional<WebAddress> parse_web_address(std::string_view url);
void drop_final_slashes(std::string& url);

}  // namespace cordon
