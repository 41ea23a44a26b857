#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace cordon {

// Throws std::system_error for errno: "ACTION SUBJECT: reason".
[[noreturn]] void throw_errno(std::string_view action, std::string_view subject = {});

// For calls that return -1 and set errno.
template <class Number>
Number check(Number result, std::string_view action, std::string_view subject = {}) {
    if (result < 0) throw_errno(action, subject);
    return result;
}

// For libsystemd's calls, which return a negated errno.
int check_sd(int result, std::string_view action);

// A "no" that is meant for the caller: a public code, and a message with the cause and the remedy.
class Refusal : public std::runtime_error {
public:
    Refusal(std::string code, const std::string& message)
        : std::runtime_error{message}, code_{std::move(code)} {}
    [[nodiscard]] const std::string& code() const noexcept { return code_; }

private:
    std::string code_;
};

// The peer broke the protocol; its connection ends.
class ProtocolError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

}  // namespace cordon
