// Links for people in a chat. All that a link allows is written in it and signed, so any host that
// has the key honours it, and none keeps a list.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "common/principal.hpp"

namespace cordon::gateway {

struct Grant {
    enum class Kind : char { download = 'd', upload = 'u' };
    Kind kind = Kind::download;
    std::int64_t expires_at = 0;  // seconds since 1970
    Principal principal;
    std::string file_id;  // a download's
};

std::int64_t seconds_since_1970();

class LinkKey {
public:
    // 64 hexadecimal digits. Throws std::invalid_argument for anything else.
    explicit LinkKey(std::string_view text);
    // The one that an admin has put beside the policy, or else the gateway's own, which it makes if
    // need be. Throws PolicyError.
    static LinkKey of_this_host();

    // It needs no escaping in a URL.
    [[nodiscard]] std::string sign(const Grant& grant) const;
    // Throws Refusal `access_denied` unless we signed it, for that purpose, and it is still good.
    [[nodiscard]] Grant verify(std::string_view token, Grant::Kind kind, std::int64_t now) const;

private:
    [[nodiscard]] std::string signature_of(std::string_view text) const;

    std::array<unsigned char, 32> key_{};
};

}  // namespace cordon::gateway
