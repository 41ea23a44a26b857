// Turns a call's arguments into a request, in which they can only be data.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "common/egress/operation.hpp"

namespace cordon::egress {

using Arguments = std::map<std::string, std::string>;

// Reads what cordon-call sends, "name=value" with a NUL after each, and checks it against the
// operation's params. Throws Denied.
Arguments checked_arguments(const OperationRule& rule, std::string_view bytes);

std::string url_for(const OperationRule& rule, const Arguments& arguments, std::string_view secret);
std::string header_for(const OperationRule& rule, std::string_view secret);
// A JSON object, if the operation has a param in the body.
std::optional<std::string> body_for(const OperationRule& rule, const Arguments& arguments);

}  // namespace cordon::egress
