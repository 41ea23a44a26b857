// Whoever looks inside a value includes <nlohmann/json.hpp> too. Few files should: it is slow to
// compile.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace cordon::mcp {

using Json = nlohmann::json;

// On one line, with U+FFFD for bytes that are not UTF-8.
std::string to_text(const Json& value);
// The same, with the `jsonrpc` member that every message has.
std::string message_line(Json message);

// Null if `object` lacks it, or is no object.
const Json& member(const Json& object, std::string_view key);
// Empty for anything but a string.
std::string_view text_of(const Json& value);

}  // namespace cordon::mcp
