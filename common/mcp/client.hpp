// The client of brokerd, on the event loop. It connects when first asked, and rides out a restart:
// a request whose answer was lost is sent again if that cannot do anything twice.
#pragma once

#include <functional>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "common/mcp/allowance.hpp"
#include "common/mcp/call.hpp"

namespace cordon::mcp {

// NOLINTNEXTLINE(bugprone-exception-escape): a null Json is made without throwing
struct Question {
    std::string method;
    std::string name;  // the tool's, or else the method's
    Json arguments;
    std::string workspace;
    std::function<void(const std::string&)> progress;  // optional

    static Question for_method(std::string_view method, Json params, std::string workspace = {});
    static Question for_tool(std::string_view tool, Json arguments, std::string workspace = {});
};

// NOLINTNEXTLINE(bugprone-exception-escape): as above
struct Answer {
    Json result;
    Fd descriptor;  // if the result says that one comes with it
};

// The object in the first block of a tool's result.
Json object_in(const Json& result);
// Of such an object that is a job.
bool has_ended(const Json& job);

// Destroying a client closes its connection, which cancels its requests. None of them is answered.
class Client {
public:
    struct Settings {
        std::string socket;
        AllowancePtr allowance = std::make_shared<Allowance>();
        // Asked first on every connection. The others wait for its answer, and share its refusal.
        std::optional<Question> greeting;
    };
    // Withdraws a request, whose `done` is then not called. Harmless once it or the client is over.
    using Cancel = std::function<void()>;

    static std::shared_ptr<Client> open(Settings settings);
    virtual ~Client() = default;

    // `done` is called later, and may destroy the client. Every "no" reaches it as a Refusal that
    // names no path; a job that failed is an answer. Throws Refusal `busy` if too much is unsent.
    virtual Cancel ask(Question question, Then<Answer> done) = 0;

    // Asks what `call` asks, and passes its progress and cancellation on.
    void forward(const CallPtr& call, std::string workspace, Then<Answer> done);
    // The same, and gives `call` the answer.
    void forward(const CallPtr& call, std::string workspace);
};

}  // namespace cordon::mcp
