#include "common/mcp/extensions.hpp"

#include <nlohmann/json.hpp>

#include "common/mcp/revision.hpp"

namespace cordon::mcp {

std::string request_line(std::uint64_t id, std::string_view method, Json params,
                         const std::string& workspace, bool wants_progress) {
    Json& meta = params["_meta"];
    meta[revision_key] = stateless_revision;
    meta[capabilities_key] = Json::object();
    if (!workspace.empty()) meta[workspace_key] = workspace;
    if (wants_progress) meta["progressToken"] = id;
    return message_line({{"id", id}, {"method", method}, {"params", std::move(params)}});
}

std::string cancellation_line(std::uint64_t id) {
    return message_line({{"method", "notifications/cancelled"}, {"params", {{"requestId", id}}}});
}

}  // namespace cordon::mcp
