#include <doctest/doctest.h>

#include <random>

#include "egressd/arguments.hpp"
#include "egressd/denied.hpp"
#include "egressd/secret.hpp"

namespace cordon::egress {
namespace {

using namespace std::string_literals;

std::string error_of(const Operation& operation) try {
    const OperationRule rule{operation};
    return "";
} catch (const PolicyError& error) {
    return error.what();
}

// The URL, or the reason why there is none.
std::string call(const Operation& operation, std::initializer_list<std::string> words) try {
    const OperationRule rule{operation};
    std::string bytes;
    for (const std::string& word : words) bytes += word + '\0';
    return url_for(rule, checked_arguments(rule, bytes), "s/1+");
} catch (const Denied& denied) {
    return denied.what();
}

std::string redacted(std::string_view secret, std::string_view text, std::size_t piece = 4096) {
    Redactor redactor{secret};
    std::string result;
    for (std::size_t at = 0; at < text.size(); at += piece) {
        result += redactor.feed(text.substr(at, piece));
    }
    return result + redactor.finish();
}

TEST_CASE("a wrong operation is refused with the cause") {
    const Setting url{"https://a.org/x?team=1"};
    const std::vector<std::pair<Operation, std::string>> cases{
        {{.url = {"https://{host}/"}, .params = {{"host", {}}}}, "the host is fixed"},
        {{.url = {"https://a.org{rest}"}, .params = {{"rest", {}}}}, "the host is fixed"},
        {{.url = {"https://u:p@a.org/"}}, "a user or a password"},
        {{.url = {"https://a.org/a b"}}, "percent-encode"},
        {{.url = {"https://a.org/{id}"}}, "add \"id\""},
        {{.url = {"https://a.org/{id"}}, "write a slot"},
        {{.url = url, .header = {"A: b\r\nC: d"}}, "one line"},
        {{.url = url, .header = {"A: {secret}"}}, "needs the key `secret`"},
        {{.url = url, .secret = {"crm"}}, "put {secret}"},
        {{.url = url, .header = {"A: {secret}"}, .secret = {"../shadow"}}, "not a path"},
        {{.url = url, .ca_file = {"ca.pem"}}, "absolute path"},
        {{.url = url, .params = {{"team", {}}}}, "would override"},
        {{.url = url, .params = {{"secret", {}}}}, "another name"},
        {{.url = url, .params = {{"a", {.in = "path"}}}}, "needs a {slot}"},
        {{.url = url, .params = {{"a", {.in = "body"}}}}, "a GET lacks"},
        {{.url = url, .params = {{"a", {.pattern = {"(a)\\1"}}}}}, "no back-references"},
    };
    for (const auto& [operation, cause] : cases) {
        const std::string error = error_of(operation);
        CHECK_MESSAGE(error.find(cause) != std::string::npos, error);
    }
}

TEST_CASE("a value cannot leave its place in the URL") {
    const Operation get{.url = {"https://a.org/{secret}/{id}?k={secret}"},
                        .secret = {"hook"},
                        .params = {{"id", {}}, {"q", {}}}};
    CHECK(call(get, {"id=v1.2 ?#", "q=a&b=\r\n"}) ==
          "https://a.org/s/1%2B/v1.2%20%3F%23?k=s%2F1%2B&q=a%26b%3D%0D%0A");
    CHECK(call(get, {"q=", "id=50%"}) == "https://a.org/s/1%2B/50%25?k=s%2F1%2B&q=");
    for (const std::string id : {"", ".", "..", "..;", "a/b", "a\\b", "%2e%2E", "a%2Fb", "a\n"}) {
        CHECK_MESSAGE(call(get, {"id=" + id}).starts_with("the param id must be one segment"), id);
    }
}

TEST_CASE("params are checked") {
    const Operation get{.url = {"https://a.org"},
                        .params = {{"day", {.required = true, .pattern = {"(\\d+)+"}}},
                                   {"kind", {.choices = {{"csv"}, {"json"}}}},
                                   {"note", {.max_length = 3}}}};
    CHECK(call(get, {"day=1", "kind=csv", "note=abc"}) == "https://a.org/?day=1&kind=csv&note=abc");
    CHECK(call(get, {}).starts_with("the param day is missing"));
    CHECK(call(get, {"day=1\n"}).starts_with("the param day must match"));
    // A matcher that backtracks would never return.
    CHECK(call(get, {"day=" + std::string(4000, '1') + "x"}).starts_with("the param day must"));
    CHECK(call(get, {"day=1", "day=2"}) == "the param day is given twice");
    CHECK(call(get, {"kind=CSV"}).starts_with("the param kind must be one of"));
    CHECK(call(get, {"note=abcd"}) == "the param note must be at most 3 bytes");
    CHECK(call(get, {"note=\xff"}) == "the param note must be UTF-8 text");
    CHECK(call(get, {"other=1"}).ends_with("takes: day kind note"));
    CHECK(call(get, {"day"}) == "arguments are name=value");
}

TEST_CASE("a secret is removed in its usual encodings") {
    const std::string secret = "k/y+\"<?>>~ 9z";
    for (const std::string& form :
         {secret, "k%2Fy%2b%22%3C%3F%3E%3E~+9z"s, "k%252Fy%252B%2522%253C?>>~%25209z"s,
          R"(k\/y\u002B\"\u003c?\u003e\u003e~ 9z)"s, R"(k\\\/y+\\\"<?>>~ 9z)"s,
          "k&#x2F;y&#43;&quot;&lt;?&gt;&gt;~ 9z"s, "k/y+\"<?\r\n>>~ 9z"s,
          "k\0/\0y\0+\0\"\0<\0?\0>\0>\0~\0 \0009\0z"s, "6B2F792B223C3F3E3E7E20397A"s}) {
        CHECK_MESSAGE(redacted(secret, "(" + form + ")") == "([REDACTED])", form);
    }
    // Base64 of the secret after no, one and two other bytes; wrapped; in the URL's alphabet.
    CHECK(redacted(secret, "ay95KyI8Pz4+fiA5eg==") == "[REDACTED]g==");
    CHECK(redacted(secret, "OmsveSsiPD8+\nPn4gOXo=") == "Om[REDACTED]o=");
    CHECK(redacted(secret, "dTprL3krIjw_Pj5-IDl6") == "dTp[REDACTED]");
}

TEST_CASE("removal does not depend on where a stream is cut, and changes nothing else") {
    std::mt19937 random{1};  // NOLINT(cert-msc*): repeatable on purpose
    const std::vector<std::pair<std::string, std::string>> parts{
        {"canary", "[REDACTED]"},
        {R"(\u0063\u0061\u006e\u0061\u0072\u0079)", "[REDACTED]"},
        {"canar", "canar"},
        {"\xff\0"s, "\xff\0"s}};
    std::string text;
    std::string expected;
    for (int count = 0; count < 500; ++count) {
        const auto& [part, result] = parts.at(random() % parts.size());
        text += part;
        expected += result;
    }
    for (std::size_t piece = 1; piece < 400; piece += 7) {
        CHECK(redacted("canary", text, piece) == expected);
    }
}

TEST_CASE("the longest secret is removed too") {
    std::mt19937 random{2};  // NOLINT(cert-msc*): repeatable on purpose
    std::string secret;
    while (secret.size() < max_secret) secret += static_cast<char>('!' + random() % 94);
    CHECK(redacted(secret, "a " + secret + " z") == "a [REDACTED] z");
}

}  // namespace
}  // namespace cordon::egress
