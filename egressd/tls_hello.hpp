// The first message in a tunnel, which must be a TLS ClientHello for the host that was asked for.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "common/egress/origin.hpp"

namespace cordon::egress {

// With its records' headers. Post-quantum key shares need 2 KiB.
inline constexpr std::size_t max_hello = std::size_t{96} << 10;

// Both functions throw Denied.
class HelloReader {
public:
    // Returns true once the hello is complete, over however many segments and records.
    bool read(std::string_view bytes);
    void check_server_name(const Host& host) const;

    // All that was read, to be sent on unchanged.
    std::string take_bytes() { return std::move(received_); }

private:
    std::string received_;
    std::size_t unpacked_ = 0;  // how much of that has gone into `message_`
    std::string message_;
};

}  // namespace cordon::egress
