// What one request means in each revision, and the answer to one that is wrong.
#include <random>

#include "common/mcp/extensions.hpp"
#include "tests/unit/broker/front.hpp"

using namespace cordon;
using namespace cordon::mcp;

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
