// Reading a secret, and taking it out of a reply again.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace re2 {
class RE2;
}

namespace cordon::egress {

inline constexpr std::size_t max_secret = 4096;

// One line of ASCII, without what editors put around it. An error never quotes the content.
std::string read_secret(const std::string& path);

// Replaces a secret in a stream, as it is and in the usual encodings, wherever the pieces are cut.
class Redactor {
public:
    // With an empty secret everything passes.
    explicit Redactor(std::string_view secret);

    // Returns what is safe so far, and holds back what could be the start of a secret.
    std::string feed(std::string_view bytes);
    // Only for a complete stream: one that broke off may end in most of the secret.
    std::string finish();

private:
    std::string release(std::size_t settled);

    std::shared_ptr<const re2::RE2> pattern_;
    std::size_t longest_match_ = 0;
    std::string held_;
};

}  // namespace cordon::egress
