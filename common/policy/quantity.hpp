// Sizes and durations as people type them: "512M", "512 MiB", "1.5g", "90s", "7 days".
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "common/policy/policy.hpp"

namespace cordon {

// As in systemd, every multiple is a power of 1024. A bare number is bytes.
std::optional<std::uint64_t> parse_size(std::string_view text);
// A bare number is seconds.
std::optional<Duration> parse_duration(std::string_view text);

}  // namespace cordon
