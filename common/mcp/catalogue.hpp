// All that a model is told about Cordon, and the schemas that requests are checked against.
#pragma once

#include <string_view>

namespace cordon::mcp::catalogue {

extern const std::string_view instructions;
// JSON: the array that tools/list returns.
extern const std::string_view tools;
// JSON: the array that resources/templates/list returns.
extern const std::string_view resource_templates;
// JSON: the schema of the params of each other method that goes to a back end, by name.
extern const std::string_view methods;

}  // namespace cordon::mcp::catalogue
