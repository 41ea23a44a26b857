// Builds a seccomp program with libseccomp, at build time.
#pragma once

#include <linux/filter.h>
#include <seccomp.h>

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string_view>
#include <vector>

namespace cordon::worker {

using Program = std::vector<sock_filter>;

class Filter {
public:
    explicit Filter(std::uint32_t default_action);
    // `calls` are names with spaces between them. All of `conditions` must hold.
    void add(std::uint32_t action, std::string_view calls,
             std::initializer_list<scmp_arg_cmp> conditions = {});
    [[nodiscard]] Program compile() const;

private:
    std::unique_ptr<void, decltype(&seccomp_release)> context_;
};

// Compares the low 32 bits, since the kernel ignores the rest of an `int`.
inline scmp_arg_cmp argument_is(unsigned index, std::uint32_t value, std::uint32_t mask = ~0U) {
    return {index, SCMP_CMP_MASKED_EQ, mask, value};
}

// One program that runs `second` wherever `first` would allow.
Program chain(Program first, const Program& second);

// Prints a header that defines the array `name`.
void print_header(std::string_view name, const Program& program);

}  // namespace cordon::worker
