#include "common/policy/quantity.hpp"

#include <charconv>
#include <initializer_list>
#include <string>

namespace cordon {
namespace {

struct Unit {
    std::string_view spellings;  // each between spaces
    std::uint64_t factor;
};

std::optional<std::uint64_t> parse(std::string_view text, std::initializer_list<Unit> units) {
    double number = 0;
    const auto [rest, error] =
        std::from_chars(text.begin(), text.end(), number, std::chars_format::fixed);
    std::string spelling = " ";
    for (const char letter : std::string_view{rest, text.end()}) {
        if (letter != ' ') spelling += static_cast<char>(std::tolower(letter));
    }
    spelling += ' ';
    for (const Unit& unit : units) {
        const double value = number * static_cast<double>(unit.factor);
        const bool in_range = error == std::errc{} && value >= 0 && value < 0x1p53;
        if (in_range && unit.spellings.find(spelling) != std::string_view::npos) {
            return static_cast<std::uint64_t>(value);
        }
    }
    return std::nullopt;
}

}  // namespace

std::optional<std::uint64_t> parse_size(std::string_view text) {
    return parse(text, {{"  b byte bytes ", 1},
                        {" k kb ki kib ", kib},
                        {" m mb mi mib ", mib},
                        {" g gb gi gib ", gib},
                        {" t tb ti tib ", kib * gib}});
}

std::optional<Duration> parse_duration(std::string_view text) {
    // To systemd "6M" is months. Read as minutes, it would have files deleted early.
    if (text.substr(0, text.find_last_not_of(' ') + 1).ends_with('M')) return std::nullopt;
    const auto count = parse(text, {{" ms ", 1},
                                    {"  s sec secs second seconds ", 1'000},
                                    {" m min mins minute minutes ", 60'000},
                                    {" h hr hour hours ", 3'600'000},
                                    {" d day days ", 86'400'000},
                                    {" w week weeks ", 604'800'000},
                                    {" y year years ", 31'536'000'000}});
    return count ? std::optional{Duration{*count}} : std::nullopt;
}

}  // namespace cordon
