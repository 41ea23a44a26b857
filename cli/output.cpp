#include "cli/output.hpp"

#include <fmt/chrono.h>
#include <unistd.h>
#include <utf8proc.h>

#include <algorithm>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "common/error.hpp"

namespace cordon::cli {
namespace {

struct Character {
    utf8proc_int32_t code = -1;  // negative for a byte that is not UTF-8
    std::string_view bytes;
};

Character take_character(std::string_view& text) {
    Character next;
    const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                         std::ssize(text), &next.code);
    next.bytes = text.substr(0, length > 0 ? static_cast<std::size_t>(length) : 1);
    text.remove_prefix(next.bytes.size());
    return next;
}

bool steers(utf8proc_int32_t code) {
    const auto category = utf8proc_category(code);
    const bool bidirectional = code == 0x61c || code == 0x200e || code == 0x200f ||
                               (code >= 0x202a && code <= 0x202e) ||
                               (code >= 0x2066 && code <= 0x2069);
    return bidirectional || category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_ZL ||
           category == UTF8PROC_CATEGORY_ZP;
}

std::string spell_out(std::string_view text, bool keep_layout) {
    std::string safe;
    safe.reserve(text.size());
    while (!text.empty()) {
        const auto [code, bytes] = take_character(text);
        const bool layout =
            code == '\t' || code == '\n' || (code == '\r' && text.starts_with('\n'));
        if (code >= 0 && (!steers(code) || (layout && keep_layout))) {
            safe += bytes;
        } else if (bytes.size() == 1) {
            safe += fmt::format("\\x{:02x}", static_cast<unsigned char>(bytes.front()));
        } else {
            safe += fmt::format("\\u{:04x}", code);
        }
    }
    return safe;
}

std::size_t columns_of(std::string_view text) {
    std::size_t columns = 0;
    while (!text.empty()) {
        columns += static_cast<std::size_t>(utf8proc_charwidth(take_character(text).code));
    }
    return columns;
}

}  // namespace

void print(std::string_view text) {
    if (std::fwrite(text.data(), 1, text.size(), stdout) < text.size() ||
        std::fflush(stdout) != 0) {
        throw_errno("write to", "standard output");
    }
}

void print_error(std::string_view text) {
    static_cast<void>(std::fwrite(text.data(), 1, text.size(), stderr));  // nowhere left to report
}

std::string safe_text(std::string_view text) {
    return spell_out(text, true);
}

std::string safe_line(std::string_view text) {
    return spell_out(text, false);
}

void print_json(const nlohmann::ordered_json& value) {
    const int indent = ::isatty(STDOUT_FILENO) != 0 ? 2 : -1;
    print(value.dump(indent, ' ', true, nlohmann::ordered_json::error_handler_t::replace) + '\n');
}

std::string format_table(const Table& rows) {
    std::vector<std::size_t> widths;
    for (const auto& row : rows) {
        widths.resize(std::max(widths.size(), row.size()));
        for (std::size_t at = 0; at < row.size(); ++at) {
            widths[at] = std::max(widths[at], columns_of(safe_line(row[at])));
        }
    }
    std::string text;
    for (const auto& row : rows) {
        for (std::size_t at = 0; at < row.size(); ++at) {
            const std::string cell = safe_line(row[at]);
            text.append(cell).append(widths[at] - columns_of(cell) + 2, ' ');
        }
        text.erase(text.find_last_not_of(' ') + 1).push_back('\n');
    }
    return text;
}

std::string format_size(std::uint64_t bytes) {
    constexpr double step = 1024;
    auto number = static_cast<double>(bytes);
    if (number < step) return fmt::format("{} B", bytes);
    for (const char* unit : {"KiB", "MiB", "GiB"}) {
        number /= step;
        if (number < step - 0.05) return fmt::format("{:.1f} {}", number, unit);
    }
    return fmt::format("{:.1f} TiB", number / step);
}

std::string format_duration(double seconds) {
    constexpr double minute = 60;
    constexpr double hour = 60 * minute;
    constexpr double day = 24 * hour;
    if (seconds < 1) return fmt::format("{:.0f} ms", seconds * 1000);
    if (seconds < 2 * minute) return fmt::format("{:.3g} s", seconds);
    if (seconds < 2 * hour) return fmt::format("{:.0f} min", seconds / minute);
    if (seconds < 2 * day) return fmt::format("{:.0f} h", seconds / hour);
    return fmt::format("{:.0f} d", seconds / day);
}

std::string format_local_time(std::int64_t since_1970) {
    return fmt::format("{:%F %T}", fmt::localtime(since_1970));
}

std::string format_utc_time(std::int64_t since_1970) {
    return fmt::format("{:%FT%TZ}", fmt::gmtime(since_1970));
}

}  // namespace cordon::cli
