// Whoever looks inside a value includes <nlohmann/json.hpp> too. Few files should: it is slow to
// compile.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace cordon::mcp {

using Json = nlohmann::json;

// On one line, with U+FFFD for bytes that are not UTF-8.
std::string to_text(const Json& value);

}  // namespace cordon::mcp
