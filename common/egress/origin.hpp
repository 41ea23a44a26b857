// Hosts and URLs. The policy and a job's requests go through the same parser, and only its
// canonical form is compared, resolved or sent on.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "common/egress/address.hpp"

namespace cordon::egress {

// Says what is wrong without quoting the text, which may be a job's.
class BadUrl : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

struct Host {
    std::string name;  // lower-case ASCII without a final dot; an IPv6 address has its brackets
    std::optional<Address> address;  // if the name is one

    static Host parse(std::string_view text);
    static Host of(const Address& address);
    bool operator==(const Host&) const = default;
};

struct Origin {
    bool tls = true;
    Host host;
    std::uint16_t port = 0;

    // HOST or HOST:PORT.
    static Origin parse(bool tls, std::string_view authority);

    [[nodiscard]] std::string authority() const;  // without the scheme's usual port
    [[nodiscard]] std::string text() const;
    bool operator==(const Origin&) const = default;
};

struct Url {
    Origin origin;
    std::string target;  // the path and query as written; starts with '/'

    static Url parse(std::string_view text);
};

std::string lower_case(std::string_view text);

// Holds only ASCII from the space to the tilde.
bool is_printable(std::string_view text);

}  // namespace cordon::egress
