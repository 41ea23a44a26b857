#include "common/mcp/json.hpp"

#include <nlohmann/json.hpp>

namespace cordon::mcp {

std::string to_text(const Json& value) {
    return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string message_line(Json message) {
    message["jsonrpc"] = "2.0";
    return to_text(message);
}

const Json& member(const Json& object, std::string_view key) {
    static const Json none;
    const auto found = object.find(key);
    return found == object.end() ? none : *found;
}

std::string_view text_of(const Json& value) {
    return value.is_string() ? value.get_ref<const std::string&>() : std::string_view{};
}

}  // namespace cordon::mcp
