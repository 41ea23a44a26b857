#include "common/mcp/outline.hpp"

#include <algorithm>

namespace cordon::mcp {
namespace {

constexpr std::size_t max_top_level = 2048;

}  // namespace

void Outline::feed(std::string_view bytes) {
    for (const char byte : bytes) {
        const std::size_t depth_before = depth_;
        if (in_string_) {
            in_string_ = escaped_ || byte != '"';
            escaped_ = !escaped_ && byte == '\\';
        } else if (byte == '"') {
            in_string_ = true;
        } else if (byte == '{' || byte == '[') {
            deepest_ = std::max(deepest_, ++depth_);
            ++values_;
        } else if ((byte == '}' || byte == ']') && depth_ > 0) {
            --depth_;
        } else if (byte == ',') {
            ++values_;
        } else if (byte == ' ' || byte == '\t' || byte == '\r') {
            continue;
        }
        if (std::min(depth_before, depth_) <= 1 && top_level_.size() < max_top_level) {
            top_level_ += byte;
        }
    }
}

}  // namespace cordon::mcp
