// IP addresses, and the decision which of them egressd may dial.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct sockaddr;

namespace cordon::egress {

// IPv4 is held in its IPv6-mapped form, so that both spellings are one value.
struct Address {
    std::array<std::uint8_t, 16> bytes{};

    // Four decimal numbers, or IPv6 without brackets or a zone.
    static std::optional<Address> parse(std::string_view text);
    static std::optional<Address> of(const sockaddr* socket_address);

    [[nodiscard]] bool is_ipv4() const;
    [[nodiscard]] std::string text() const;
    bool operator==(const Address&) const = default;
};

struct Range {
    Address first;
    unsigned prefix = 128;  // counts the 96 bits before an IPv4 address

    // "10.1.0.0/16", or one address. No bit may be set after the prefix.
    static std::optional<Range> parse(std::string_view text);

    [[nodiscard]] bool contains(const Address& address) const;
    [[nodiscard]] bool contains(const Range& other) const;
};

// What kind of address this is ("loopback"), if it must not be dialled. `admitted` is the policy's
// allow_private, and `is_own` tells the addresses of this host.
std::optional<std::string_view> why_barred(const Address& address,
                                           const std::vector<Range>& admitted,
                                           const std::function<bool(const Address&)>& is_own);

// What kind of address in this range makes it unfit for allow_private, if any.
std::optional<std::string_view> why_inadmissible(const Range& range);

}  // namespace cordon::egress
