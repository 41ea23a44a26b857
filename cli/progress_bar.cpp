#include "cli/progress_bar.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <string>

#include "cli/output.hpp"

namespace cordon::cli {
namespace {

constexpr std::size_t bar_width = 24;
constexpr std::size_t line_width = 60;
constexpr std::chrono::milliseconds redraw_pause{100};

}  // namespace

ProgressBar::ProgressBar(std::optional<std::uint64_t> total_bytes)
    : total_{total_bytes}, visible_{::isatty(STDERR_FILENO) != 0} {}

ProgressBar::~ProgressBar() {
    if (visible_ && done_ > 0) print_error('\r' + std::string(line_width, ' ') + '\r');
}

void ProgressBar::advance(std::uint64_t bytes) {
    done_ += bytes;
    const auto now = std::chrono::steady_clock::now();
    if (!visible_ || done_ == 0 || (now < next_draw_ && done_ != total_)) return;
    next_draw_ = now + redraw_pause;

    std::string line = format_size(done_);
    if (total_) {
        const std::uint64_t whole = std::max(*total_, done_);
        line = fmt::format("[{:<{}}] {:3}%  {} of {}", std::string(bar_width * done_ / whole, '#'),
                           bar_width, 100 * done_ / whole, line, format_size(whole));
    }
    print_error(fmt::format("\r{:<{}}", line, line_width));
}

}  // namespace cordon::cli
