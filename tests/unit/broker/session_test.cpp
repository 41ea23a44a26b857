// The calls of one connection: their limits, their order and their end.
#include "common/mcp/extensions.hpp"
#include "tests/unit/broker/front.hpp"

using namespace cordon;
using namespace cordon::mcp;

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
