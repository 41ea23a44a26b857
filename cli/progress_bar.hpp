#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace cordon::cli {

// One line on stderr if that is a terminal, wiped at the end.
class ProgressBar {
public:
    explicit ProgressBar(std::optional<std::uint64_t> total_bytes);
    ProgressBar(const ProgressBar&) = delete;
    ProgressBar& operator=(const ProgressBar&) = delete;
    ~ProgressBar();

    void advance(std::uint64_t bytes);

private:
    std::optional<std::uint64_t> total_;
    std::uint64_t done_ = 0;
    bool visible_;
    std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace cordon::cli
