#include <doctest/doctest.h>

#include "egressd/denied.hpp"
#include "egressd/request.hpp"
#include "egressd/tls_hello.hpp"

namespace cordon::egress {
namespace {

using namespace std::string_literals;

std::string counted(std::size_t width, const std::string& bytes) {
    std::string count;
    while (width-- > 0) count += static_cast<char>(bytes.size() >> (8 * width));
    return count + bytes;
}

std::string name_entry(const std::string& name) {
    return '\0' + counted(2, name);
}

std::string names(const std::string& entries) {
    return "\0\0"s + counted(2, counted(2, entries));
}

std::string hello(const std::string& extensions) {
    return '\1' + counted(3, "\3\3" + std::string(32, 'r') + counted(1, "") + counted(2, "\x13\1") +
                                 counted(1, "\0"s) + counted(2, extensions));
}

std::string in_records(const std::string& message, std::size_t size = 16384) {
    std::string records;
    for (std::size_t at = 0; at < message.size(); at += size) {
        records += "\x16\3\1" + counted(2, message.substr(at, size));
    }
    return records;
}

std::string judge(const std::string& bytes, const std::string& host = "a.org") try {
    HelloReader reader;
    for (const char byte : bytes) {
        if (!reader.read({&byte, 1})) continue;
        reader.check_server_name(Host::parse(host));
        return reader.take_bytes() == bytes ? "passed" : "passed early";
    }
    return "waiting";
} catch (const Denied&) {
    return "denied";
}

// The body, from a request that arrives in pieces of that size.
std::string body_of(std::string_view bytes, std::size_t piece) try {
    RequestReader reader;
    std::string body;
    bool has_head = false;
    for (std::size_t at = 0; at < bytes.size(); at += piece) {
        const std::string_view next = bytes.substr(at, piece);
        if (has_head) {
            body += reader.read_body(next);
        } else if (has_head = reader.read_head(next); has_head) {
            body += reader.read_body({});
        }
    }
    return reader.is_done() ? body : "waiting";
} catch (const Denied&) {
    return "denied";
}

TEST_CASE("a hello for the host passes, in any number of records and however large") {
    const std::string padding = "\0\x15"s + counted(2, std::string(60'000, '\0'));
    CHECK(judge(in_records(hello(names(name_entry("A.org."))), 1)) == "passed");
    CHECK(judge(in_records(hello(padding + names(name_entry("a.org"))))) == "passed");
    CHECK(judge(in_records(hello(padding), 1)) == "denied");  // six times its size
}

TEST_CASE("a hello that could name another host is denied") {
    const std::string good = name_entry("a.org");
    const std::string evil = name_entry("b.org");
    for (const std::string& extensions :
         {""s, names(evil), names(good + evil), names(evil + good), names(good) + names(evil),
          names(evil) + names(good), names(name_entry("a.org\0.b.org"s)), names(name_entry("")),
          names('\1' + counted(2, "a.org")), names(good) + "\xfe\x0d" + counted(2, "x"),
          names(good) + "\0"s}) {
        CHECK(judge(in_records(hello(extensions))) == "denied");
    }
    CHECK(judge(in_records(hello(names(good)) + hello(names(evil)))) == "denied");
    CHECK(judge("\x16\3\1\0\0"s) == "denied");
    CHECK(judge(in_records("\1\xff\xff\xff")) == "denied");
}

TEST_CASE("a hello to an address has no name") {
    CHECK(judge(in_records(hello("")), "[fd00::1]") == "passed");
    CHECK(judge(in_records(hello(names(name_entry("a.org")))), "10.0.0.1") == "denied");
}

TEST_CASE("a body ends where its framing says, wherever the pieces are cut") {
    const std::string post = "POST http://a/ HTTP/1.1\r\n";
    const std::string next = "GET /next HTTP/1.1\r\n\r\n";
    const std::string sized = post + "Content-Length: 5\r\n\r\nhello" + next;
    const std::string chunked = post + "Transfer-Encoding: Chunked\r\n\r\n" +
                                "2;x=y\r\nhe\r\n03\r\nllo\r\n0\r\nA: b\r\n\r\n" + next;
    for (std::size_t piece = 1; piece <= chunked.size(); ++piece) {
        CHECK(body_of(sized, piece) == "hello");
        CHECK(body_of(chunked, piece) == "hello");
        CHECK(body_of(post + "Transfer-Encoding: chunked\r\n\r\n0\r\n\r\n", piece).empty());
        CHECK(body_of(next + next, piece).empty());
    }
}

TEST_CASE("doubtful framing is refused") {
    for (const std::string& rest :
         {"Content-Length: 1\r\nContent-Length: 2\r\n\r\n"s, "Content-Length: -1\r\n\r\n"s,
          "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n"s, "Host : b\r\n\r\n"s,
          "Transfer-Encoding: gzip, chunked\r\n\r\n"s, "Transfer-Encoding: identity\r\n\r\n"s,
          "A: b\nHost: c\r\n\r\n"s, "A: b\rHost: c\r\n\r\n"s, "A: \0\r\n\r\n"s, "A: b\n\n"s,
          "Transfer-Encoding: chunked\r\n\r\nzz\r\n"s, "A: " + std::string(max_head, 'b'),
          "Transfer-Encoding: chunked\r\n\r\n1;" + std::string(2 * max_head, 'x')}) {
        CHECK_MESSAGE(body_of("POST http://a/ HTTP/1.1\r\n" + rest, 50) == "denied",
                      rest.substr(0, 60));
    }
}

}  // namespace
}  // namespace cordon::egress
