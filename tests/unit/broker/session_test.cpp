// The MCP front, over a real socket, with a back end that the test plays.
#include "common/mcp/session.hpp"

#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <systemd/sd-event.h>

#include <array>
#include <csignal>
#include <nlohmann/json.hpp>
#include <random>

#include "common/error.hpp"
#include "common/io.hpp"
#include "common/mcp/extensions.hpp"

using namespace cordon;
using namespace cordon::mcp;

namespace {

void run_until(const std::function<bool()>& condition) {
    const auto deadline = Clock::now() + std::chrono::seconds{60};
    while (!condition()) {
        REQUIRE(Clock::now() < deadline);
        sd_event_run(event_loop(), 10'000);
    }
}

std::string message(const Json& id, const std::string& method, const Json& params = {}) {
    return to_text({{"jsonrpc", "2.0"}, {"id", id}, {"method", method}, {"params", params}});
}

std::string tool_call(const Json& id, const std::string& tool, const Json& arguments = {}) {
    return message(id, "tools/call", {{"name", tool}, {"arguments", arguments}});
}

Json refusal_in(const Json& answer) {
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

}  // namespace

TEST_CASE_FIXTURE(Front, "both eras are served on one connection, in any order") {
    CHECK(ask(message(1, "tools/list")).at("error").at("code") == -32602);
    CHECK(ask(message(1, "ping")).at("result") == Json::object());
    CHECK(ask(request_line(2, "server/discover", {}, "")).at("result").at("ttlMs") == 0);
    CHECK(greet("2026-07-28").at("protocolVersion") == "2025-11-25");
    CHECK(greet("2024-11-05").at("protocolVersion") == "2024-11-05");

    const Json old = ask(message(3, "tools/list")).at("result");
    CHECK(old.size() == 1);
    CHECK_FALSE(old.at("tools").at(0).contains("annotations"));
    const Json modern = ask(request_line(4, "tools/list", {}, "")).at("result");
    CHECK(modern.at("resultType") == "complete");
    CHECK(modern.at("tools").at(0).contains("annotations"));

    const Json future{{"_meta", {{"io.modelcontextprotocol/protocolVersion", "2099-01-01"}}}};
    CHECK(ask(message(5, "tools/list", future)).at("error").at("code") == -32022);

    pass(tool_call(6, "list_files"))->reply(modern);
    CHECK(next().at("result").size() == 1);
    pass(message(7, "resources/read", {{"uri", "x"}}))->refuse("not_found", "");
    CHECK(next().at("error").at("code") == -32002);
    pass(request_line(8, "resources/read", {{"uri", "x"}}, ""))->refuse("not_found", "");
    CHECK(next().at("error").at("code") == -32602);
}

TEST_CASE_FIXTURE(Front, "a malformed message gets its error, and the next one works") {
    greet();
    for (const auto& [line, code] : std::initializer_list<std::pair<std::string, int>>{
             {"{", -32700},
             {"\xff", -32700},
             {"7", -32600},
             {"[]", -32600},
             {"[" + message(1, "ping") + "]", -32600},
             {R"({"id":1,"method":"ping"})", -32600},
             {message(nullptr, "ping"), -32600},
             {message(1.5, "ping"), -32600},
             {message(1, "ping", 7), -32602},
             {message(1, "prompts/list"), -32601},
             {tool_call(1, "format_disk"), -32602},
             {tool_call(1, "save_file"), -32602}}) {
        CHECK(ask(line).at("error").at("code") == code);
    }
    CHECK(ask(R"({"params":{"a":"\ud83d"},"id":9})").at("id") == 9);
    client->send(
        " \r\n"
        R"({"jsonrpc":"2.0","method":"unheard/of"})");
    CHECK(ask("\xef\xbb\xbf" + message("0", "ping") + "\r").at("id") == "0");
}

TEST_CASE_FIXTURE(Front, "a request past a limit is refused under its id, and is not kept") {
    greet();
    for (const std::string& params : {R"({"a":"\\\"})" + std::string(3 << 20, 'x') + R"("})",
                                      std::string(200'000, '[') + std::string(200'000, ']'),
                                      to_text(std::vector<int>(max_values))}) {
        const Json answer = ask(R"({"method":"tools/call","params":)" + params + R"(,"id":5})");
        CHECK(answer.at("id") == 5);
        CHECK(refusal_in(answer).at("code") == "too_large");
    }
    CHECK(is_silent());
    CHECK(allowance->used == 0);
}

TEST_CASE_FIXTURE(Front, "arguments are coerced by schema, or refused by name") {
    greet();
    const Json loose{{"code", "1"},         {"inputs", R"(["a"])"},  {"outputs", "2024"},
                     {"language", nullptr}, {"wait_seconds", "2.5"}, {"timeout_seconds", ""}};
    CHECK(pass(tool_call(1, "run_code", loose))->arguments() ==
          R"({"code":"1","inputs":["a"],"outputs":["2024"],"wait_seconds":2.5})"_json);
    CHECK(pass(tool_call(2, "read_file", R"({"file_id":"a","offset":4.0})"))->arguments().dump() ==
          R"({"file_id":"a","offset":4})");
    const Json with_array{{"code", "1"}, {"inputs", {"a"}}};
    CHECK(pass(tool_call(5, "run_code", to_text(with_array)))->arguments() == with_array);
    for (const auto& [name, value] :
         std::initializer_list<std::pair<std::string, Json>>{{"offset", -1},
                                                             {"offset", 1.5},
                                                             {"offset", 1e300},
                                                             {"length", "many"},
                                                             {"length", 0},
                                                             {"file_id", 7},
                                                             {"file_id", nullptr},
                                                             {"workspace", "other"}}) {
        Json arguments{{"file_id", "a"}};
        arguments[name] = value;
        const Json refusal = refusal_in(ask(tool_call(3, "read_file", arguments)));
        CHECK(refusal.at("code") == "invalid_argument");
        CHECK(refusal.at("message").get<std::string>().find(name) != std::string::npos);
    }
    CHECK(refusal_in(ask(request_line(4, call_tool, {{"name", "list_files"}}, "a\nb"))).size() ==
          2);
}

TEST_CASE_FIXTURE(Front, "a batch is answered as one, without its cancelled members") {
    greet("2025-03-26");
    client->send("[" + tool_call(1, "list_files") + "," + message(2, "ping") + "," +
                 tool_call(3, "list_files") + ",4]");
    client->send(cancellation_line(3));
    CHECK(is_silent());
    calls.at(0)->reply(tool_result("{}"));
    const Json batch = next();
    REQUIRE(batch.size() == 3);
    CHECK(batch.at(2).at("id") == 1);
}

TEST_CASE_FIXTURE(Front, "a cancelled call gets nothing more, and a hang-up cancels the rest") {
    int cancellations = 0;
    for (const std::uint64_t id : {1, 2}) {
        pass(request_line(id, call_tool, {{"name", "list_files"}}, "w", id == 1))->on_cancel([&] {
            ++cancellations;
        });
    }
    CHECK(calls[0]->workspace() == "w");
    calls[1]->progress("unwanted");
    calls[0]->progress("queued");
    CHECK(next().at("params") == R"({"progressToken":1,"progress":1,"message":"queued"})"_json);
    CHECK(ask(message(1, "ping")).at("error").at("code") == -32600);

    client->send(cancellation_line(1));
    run_until([&] { return cancellations == 1; });
    calls[0]->progress("running");
    calls[0]->reply(tool_result("{}"));
    CHECK(is_silent());

    ::shutdown(socket.get(), SHUT_WR);
    run_until([&] { return !session; });
    CHECK(cancellations == 2);
}

TEST_CASE_FIXTURE(Front, "calls in flight are bounded for a connection and for a user") {
    greet();
    for (std::size_t id = 1; id <= max_calls_in_flight; ++id) pass(tool_call(id, "list_files"));
    CHECK(refusal_in(ask(tool_call(0, "list_files"))).at("code") == "busy");
    client->send(cancellation_line(1));
    allowance->limit = allowance->used;  // the back end still holds the cancelled call
    CHECK(refusal_in(ask(tool_call(0, "list_files"))).at("code") == "busy");
    calls.clear();
    CHECK(pass(tool_call(0, "list_files"))->is_pending());
}

TEST_CASE_FIXTURE(Front, "a client that never reads is no longer read, and loses nothing") {
    greet();
    client.reset();
    const std::string request = message(1, "tools/list") + '\n';
    std::size_t sent = 0;
    do {
        while (::write(socket.get(), request.data(), request.size()) > 0) ++sent;
        REQUIRE(allowance->used < 1 << 20);
    } while (sd_event_run(event_loop(), 20'000) > 0);
    start_reading();
    run_until([&] { return answers.size() == sent; });
    CHECK(allowance->used == 0);
}

TEST_CASE_FIXTURE(Front, "descriptors come in the order of their answers") {
    for (const std::uint64_t id : {1, 2, 3})
        pass(request_line(id, open_file, {{"file_id", ""}}, ""));
    for (const int index : {2, 0, 1}) {
        calls.at(index)->reply({{"descriptor", true}}, sealed_file(std::to_string(index + 1)));
    }
    for (int count = 0; count < 3; ++count) {
        const std::string id = next().at("id").dump();
        CHECK(read_whole(client->take_descriptor()) == id);
    }
}

TEST_CASE_FIXTURE(Front, "no mutation of a request breaks the session") {
    greet("2025-03-26");
    const std::array seeds{
        tool_call(1, "run_code", {{"code", "1"}, {"inputs", {"a:b"}}, {"wait_seconds", "1"}}),
        request_line(2, begin_upload, {{"name", "a"}, {"size", 1}}, "w", true),
        "[" + message(3, "resources/list", {{"cursor", "c"}}) + "," + cancellation_line(3) + "]"};
    constexpr std::string_view alphabet = "{}[]\",:\\0-e.\n\xff";
    std::mt19937 random{3};  // NOLINT(cert-msc*): the same run every time
    for (int round = 0; round < 3000; ++round) {
        std::string line = seeds.at(random() % seeds.size());
        line.replace(random() % line.size(), random() % 3, 1, alphabet[random() % alphabet.size()]);
        client->send(line + '\n' + message("last", "ping"));
        while (next() != R"({"jsonrpc":"2.0","id":"last","result":{}})"_json) continue;
        for (const CallPtr& call : std::exchange(calls, {})) call->reply(tool_result("{}"));
    }
    run_until([&] { return allowance->used == 0; });
    CHECK(session);
}
