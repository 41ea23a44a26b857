// Measures JSON text as it streams past, and keeps its top level with every inner object and array
// emptied. So a message that is too large or too deep to parse can still be refused under its id.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace cordon::mcp {

class Outline {
public:
    void feed(std::string_view bytes);

    [[nodiscard]] const std::string& top_level() const { return top_level_; }
    [[nodiscard]] std::size_t depth() const { return deepest_; }
    [[nodiscard]] std::size_t values() const { return values_; }

private:
    std::string top_level_;
    std::size_t depth_ = 0;
    std::size_t deepest_ = 0;
    std::size_t values_ = 1;
    bool in_string_ = false;
    bool escaped_ = false;
};

}  // namespace cordon::mcp
