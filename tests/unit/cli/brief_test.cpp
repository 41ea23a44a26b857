#include "common/mcp/brief.hpp"

#include <doctest/doctest.h>

#include "common/error.hpp"
#include "common/id.hpp"
#include "common/mcp/client.hpp"
#include "common/mcp/text.hpp"

namespace cordon::mcp {
namespace {

// What a brief front makes of a tool, which `whole` plays.
Json briefly(const std::string& tool, Json arguments,
             const std::function<Json(const Json&)>& whole) {
    const Brief brief{tool, arguments};
    Json result = tool_result(to_text(whole(arguments)));
    brief.cut(result);
    CHECK(text_of(result["content"][0]["text"]).size() <= brief_size);
    return object_in(result);
}

std::string awkward_text(std::size_t repeats) {
    std::string text;
    for (std::size_t at = 0; at < repeats; ++at) text += std::to_string(at) + "売\x01\"\n";
    return text;
}

Json some_files(std::size_t count, std::size_t name_size) {
    Json files = Json::array();
    while (files.size() < count) {
        files.push_back({{"file_id", random_id_text()}, {"name", std::string(name_size, '"')}});
    }
    return files;
}

TEST_CASE("a short result is not touched") {
    const Json whole = tool_result(R"({"z":1,"a":")" + std::string(brief_size - 14, 'x') + "\"}");
    Json arguments = Json::object();
    Json result = whole;
    Brief{"run_code", arguments}.cut(result);
    CHECK(result == whole);
}

TEST_CASE("all that is cut from a job can be fetched") {
    const Json job{{"job_id", "j"},
                   {"status", "error"},
                   {"stdout", awkward_text(3000)},
                   {"stderr", awkward_text(3000) + "KeyError"},
                   {"stderr_truncated", true},
                   {"inputs", some_files(3000, 8)},
                   {"artifacts", some_files(200, 1024)},
                   {"rejected", some_files(2, brief_size)},
                   {"usage", {{"wall_ms", 1}}}};
    const auto get = [&](const Json& arguments) {
        return briefly("get_job", arguments, [&](const Json&) { return Json(job); });
    };
    const Json first = get(Json::object());
    CHECK(first.at("artifacts_count") == 200);
    CHECK(first.at("stdout_truncated") == true);
    CHECK(text_of(first.at("stderr")).ends_with("KeyError"));
    CHECK(first.at("usage") == job.at("usage"));
    CHECK(first.at("more").size() == 5);

    const auto parts_of = [&](const std::string& field, const std::string& key) {
        std::vector<Json> parts;
        for (Json part = first; part["more"].contains(field);) {
            part = get({{"cursor", part["more"][field]}});
            parts.push_back(part.at(key));
        }
        return parts;
    };
    for (const char* field : {"inputs", "artifacts"}) {
        Json all = first.at(field);
        for (const Json& part : parts_of(field, field))
            all.insert(all.end(), part.begin(), part.end());
        CHECK(all == job.at(field));
    }
    std::string text = first.at("stdout");
    text.erase(text.find("\n[... "));
    for (const Json& part : parts_of("stdout", "stdout")) text += text_of(part);
    CHECK(text == job.at("stdout").get<std::string>());
    text.clear();
    for (const Json& part : parts_of("rejected", "rejected_json")) text += text_of(part);
    CHECK(Json::parse(text) == job.at("rejected"));

    for (const char* cursor : {"x", ":", "stdout", "stdout:", "stdout:-1", "nothing:1"}) {
        CHECK_THROWS_AS(get({{"cursor", cursor}}), Refusal);
    }
    CHECK(get({{"cursor", "stdout:99999999"}}).at("stdout") == "");
}

TEST_CASE("a page of files that is cut loses none, even if those seen are deleted") {
    for (const bool deleting : {false, true}) {
        const Json all = some_files(30, 1024);
        Json left = all;
        Json seen = Json::array();
        for (Json page{{"next_cursor", ""}}; page.contains("next_cursor");) {
            page = briefly("list_files", {{"cursor", page["next_cursor"]}}, [&](const Json& asked) {
                CHECK(asked.at("cursor") == "");
                return Json{{"files", left}};
            });
            seen.insert(seen.end(), page["files"].begin(), page["files"].end());
            if (deleting) left.erase(left.begin(), left.begin() + std::ssize(page["files"]));
        }
        CHECK(seen == all);
    }
}

TEST_CASE("pages of a file that are cut still add up to it") {
    const std::string file = awkward_text(5000);
    for (const bool is_text : {true, false}) {
        const auto read = [&](const Json& asked) {
            const std::string rest = file.substr(asked.at("offset"));
            return Json{{"encoding", is_text ? "text" : "base64"},
                        {"size", file.size()},
                        {"content", is_text ? rest : to_base64(rest)}};
        };
        std::string joined;
        for (Json page{{"next_offset", 0}}; page.contains("next_offset");) {
            page = briefly("read_file", {{"offset", page["next_offset"]}}, read);
            const std::string content = page.at("content");
            joined += is_text ? content : from_base64(content).value_or("");
        }
        CHECK(joined == file);
    }
}

}  // namespace
}  // namespace cordon::mcp
