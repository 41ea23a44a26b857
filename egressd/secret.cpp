#include "egressd/secret.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <re2/re2.h>
#include <sodium.h>

#include <map>
#include <stdexcept>

#include "common/egress/origin.hpp"
#include "common/io.hpp"

namespace cordon::egress {
namespace {

constexpr std::string_view replacement = "[REDACTED]";

// What may stand between two characters: a wrapped line, also inside JSON, or half of UTF-16.
constexpr std::string_view gap = R"((?:\r?\n|(?:\\r)?\\n|\x00)?)";
// No spelling is longer than 8 bytes and no gap than 4; base64 makes 4 characters of 3.
constexpr std::size_t longest_per_byte = 16;
// A shorter piece of base64 or hexadecimal would be found in honest data.
constexpr std::size_t shortest_encoded = 6;

// One character: itself, percent-encoded once or twice, or escaped for JSON, C or HTML.
std::string spellings(char c) {
    static const std::map<char, std::string_view> special{{' ', R"(|\+)"}, {'"', "|&quot;"},
                                                          {'&', "|&amp;"}, {'\'', "|&apos;"},
                                                          {'<', "|&lt;"},  {'>', "|&gt;"}};
    const auto code = static_cast<unsigned char>(c);
    const auto other = special.find(c);
    return fmt::format(R"({1}\x{0:02x}|(?i:(?:%|%25|\\u00|\\x){0:02x}|&#x{0:02x};)|&#0?{0:d};{2})",
                       code, std::isalnum(code) != 0 ? "" : R"(\\{0,3})",
                       other == special.end() ? "" : other->second);
}

std::string text_pattern(std::string_view text) {
    std::vector<std::string> characters;
    for (const char c : text) characters.push_back("(?:" + spellings(c) + ')');
    return fmt::to_string(fmt::join(characters, gap));
}

// The digits that the secret alone decides, when `offset` other bytes come before it in a group.
std::string base64_core(std::string_view secret, std::size_t offset) {
    const std::string bytes = std::string(offset, '\0').append(secret);
    std::string digits(sodium_base64_encoded_len(bytes.size(), sodium_base64_VARIANT_ORIGINAL), 0);
    sodium_bin2base64(digits.data(), digits.size(),
                      reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
                      sodium_base64_VARIANT_ORIGINAL);
    return digits.substr(0, bytes.size() * 8 / 6).erase(0, (offset * 8 + 5) / 6);
}

// In either alphabet.
std::string base64_pattern(std::string_view digits) {
    std::vector<std::string> characters;
    for (const char c : digits) {
        const bool plain = c != '+' && c != '/';
        characters.push_back(plain ? std::string{c}
                                   : fmt::format("(?:{}|{})", spellings(c), c == '+' ? '-' : '_'));
    }
    return fmt::to_string(fmt::join(characters, gap));
}

std::string pattern_for(std::string_view secret) {
    std::string pattern = text_pattern(secret);
    if (secret.size() < shortest_encoded) return pattern;
    for (const std::size_t offset : {0U, 1U, 2U}) {
        pattern += '|' + base64_pattern(base64_core(secret, offset));
    }
    const std::vector<unsigned char> codes{secret.begin(), secret.end()};
    return pattern + fmt::format("|(?i:{:02x})", fmt::join(codes, ""));
}

}  // namespace

std::string read_secret(const std::string& path) {
    const std::string content = read_whole(open_path(path, O_RDONLY | O_NONBLOCK));
    static const RE2 one_line{R"((?:\x{FEFF})?\s*([!-~](?:[ -~]*[!-~])?)\s*)"};
    std::string secret;
    if (!RE2::FullMatch(content, one_line, &secret) || secret.size() > max_secret) {
        throw std::runtime_error{fmt::format(
            "{} must hold one line of 1 to {} ASCII characters, saved as UTF-8", path, max_secret)};
    }
    return secret;
}

Redactor::Redactor(std::string_view secret) {
    if (secret.empty()) return;
    RE2::Options options{RE2::Latin1};
    options.set_log_errors(false);  // they would quote the pattern
    options.set_longest_match(true);
    options.set_max_mem(std::int64_t{64} << 20);
    pattern_ = std::make_shared<const RE2>(pattern_for(secret), options);
    if (!pattern_->ok()) throw std::runtime_error{"cannot search replies for a secret"};
    longest_match_ = secret.size() * longest_per_byte;
}

std::string Redactor::feed(std::string_view bytes) {
    if (!pattern_) return std::string{bytes};
    held_ += bytes;
    // Waiting for twice the overlap keeps the time linear when the pieces are tiny.
    return held_.size() < 2 * longest_match_ ? "" : release(held_.size() - longest_match_);
}

std::string Redactor::finish() {
    return pattern_ ? release(held_.size()) : "";
}

// A match that starts before `settled` is whole, since the longest one fits after that.
std::string Redactor::release(std::size_t settled) {
    std::string safe;
    std::size_t done = 0;
    re2::StringPiece match;
    while (pattern_->Match(held_, done, held_.size(), RE2::UNANCHORED, &match, 1)) {
        const auto start = static_cast<std::size_t>(match.data() - held_.data());
        if (start >= settled) break;
        safe.append(held_, done, start - done).append(replacement);
        done = start + match.size();
    }
    if (done < settled) safe.append(held_, done, settled - done);
    held_.erase(0, std::max(done, settled));
    return safe;
}

}  // namespace cordon::egress
