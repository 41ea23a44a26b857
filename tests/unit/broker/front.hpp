// The MCP front, over a real socket, with a back end that the test plays.
#pragma once

#include <doctest/doctest.h>
#include <sys/socket.h>
#include <systemd/sd-event.h>

#include <array>
#include <csignal>
#include <nlohmann/json.hpp>

#include "common/error.hpp"
#include "common/io.hpp"
#include "common/mcp/session.hpp"

namespace cordon::mcp {

inline void run_until(const std::function<bool()>& condition) {
    const auto deadline = Clock::now() + std::chrono::seconds{60};
    while (!condition()) {
        REQUIRE(Clock::now() < deadline);
        sd_event_run(event_loop(), 10'000);
    }
}

inline std::string message(const Json& id, const std::string& method, const Json& params = {}) {
    return to_text({{"jsonrpc", "2.0"}, {"id", id}, {"method", method}, {"params", params}});
}

inline std::string tool_call(const Json& id, const std::string& tool, const Json& arguments = {}) {
    return message(id, "tools/call", {{"name", tool}, {"arguments", arguments}});
}

inline Json refusal_in(const Json& answer) {
    const std::string text = answer.at("result").at("content").at(0).at("text");
    return Json::parse(text).at("error");
}

struct Front {
    Front() {
        std::signal(SIGPIPE, SIG_IGN);
        std::array<int, 2> ends{};
        check(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), "make sockets");
        socket.reset(ends[0]);
        const Fd served{ends[1]};
        session = Session::open(duplicate(served), duplicate(served),
                                {.max_line = 1 << 20,
                                 .allowance = allowance,
                                 .offers_extensions = true,
                                 .handle = [this](const CallPtr& call) { calls.push_back(call); },
                                 .closed = [this] { session.reset(); }});
        start_reading();
    }
    void start_reading() {
        client = LineStream::open(
            duplicate(socket), duplicate(socket),
            {.is_client = true,
             .received = [this](const Line& line) { answers.push_back(Json::parse(line.text)); },
             .ended = [] {}});
    }
    Json next() {
        run_until([&] { return !answers.empty(); });
        Json answer = answers.front();
        answers.pop_front();
        return answer;
    }
    Json ask(const std::string& line) {
        client->send(line);
        return next();
    }
    Json greet(const std::string& revision = "2025-06-18") {
        return ask(message(0, "initialize", {{"protocolVersion", revision}})).at("result");
    }
    CallPtr pass(const std::string& line) {
        const std::size_t before = calls.size();
        client->send(line);
        run_until([&] { return calls.size() > before || !answers.empty(); });
        REQUIRE(answers.empty());
        return calls.back();
    }
    // Everything sent so far has been read, and nothing was answered.
    bool is_silent() { return ask(message("last", "ping")).at("id") == "last"; }

    AllowancePtr allowance = std::make_shared<Allowance>();
    Fd socket;
    std::vector<CallPtr> calls;
    std::deque<Json> answers;
    std::shared_ptr<Session> session;
    std::shared_ptr<LineStream> client;
};

}  // namespace cordon::mcp
