// The bridge's connection to brokerd, on the event loop: made when first needed, and again after
// brokerd has restarted.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "cli/broker_client.hpp"
#include "common/loop.hpp"
#include "common/mcp/call.hpp"
#include "common/mcp/line_stream.hpp"

namespace cordon::cli {

// Answers `call` as brokerd's JSON-RPC `response` does.
void relay(mcp::Call& call, Json response);

class Forwarder {
public:
    using ResponseHandler = std::function<void(Json)>;

    // Passes progress and cancellation on. If no response can be had, refuses the call itself.
    void forward(const mcp::CallPtr& call, const std::string& workspace, ResponseHandler done);

private:
    struct Request {
        mcp::CallPtr call;
        std::string workspace;
        ResponseHandler done;
        int attempts = 0;
    };

    void connect();
    void send(std::uint64_t id, Request& request);
    void received(const mcp::Line& line);
    void refuse_all(const Refusal& refusal);
    void disconnected();

    std::map<std::uint64_t, Request> requests_;  // all sent if there is a stream, else none
    std::uint64_t last_id_ = 0;
    mcp::AllowancePtr buffers_ = std::make_shared<mcp::Allowance>();
    std::shared_ptr<mcp::LineStream> stream_;
    Clock::time_point patient_until_;
    Source next_try_;
};

}  // namespace cordon::cli
