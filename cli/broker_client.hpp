// Asking brokerd, for code that may wait: the commands, and the bridge's threads.
#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "cli/command.hpp"
#include "common/error.hpp"
#include "common/fd.hpp"
#include "common/mcp/json.hpp"

namespace cordon::cli {

using mcp::Json;

// How a client that has reached brokerd before rides out a restart.
inline constexpr std::chrono::seconds restart_patience{5};
inline constexpr std::chrono::milliseconds reconnect_pause{50};
inline constexpr int max_attempts = 3;

// Throws Refusal with the cause and the remedy. It names no path, since an agent may read it.
Fd connect_to_broker(int socket_flags = 0);
// Whether a tool or method whose answer was lost can be asked again with no second effect.
bool is_safe_to_repeat(std::string_view name);
// What to say when it is not asked again.
Refusal lost_answer(std::string_view name);
// The refusal in a JSON-RPC response, be it an error or a tool's result. A failed job is none.
std::optional<Refusal> refusal_in(const Json& response);

// Connects when first needed. Every "no" is thrown as a Refusal.
class BrokerClient {
public:
    explicit BrokerClient(std::string workspace = {}) : workspace_{std::move(workspace)} {}

    Json call(std::string_view method, const Json& params);
    // Returns the object in the result's first block.
    Json call_tool(std::string_view tool, const Json& arguments);
    // The one that came with the last answer.
    Fd take_descriptor();
    [[nodiscard]] const std::string& workspace() const { return workspace_; }

private:
    Json ask(std::string_view name, std::string_view method, const Json& params);
    void connect();
    bool send_line(std::string_view line);
    std::optional<std::string> receive_line();

    std::string workspace_;
    Fd socket_;
    std::deque<Fd> descriptors_;
    std::uint64_t last_id_ = 0;
};

}  // namespace cordon::cli
