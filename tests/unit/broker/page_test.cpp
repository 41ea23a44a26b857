#include "brokerd/page.hpp"

#include <doctest/doctest.h>

#include <random>

#include "common/io.hpp"
#include "common/mcp/text.hpp"
#include "common/policy/policy.hpp"

using namespace cordon;
using namespace cordon::broker;

namespace {

OpenedFile stored(const std::string& bytes, const std::string& type = "text/plain") {
    return {{.media_type = type, .size = bytes.size()}, sealed_file(bytes)};
}

std::string repeated(const std::string& text, std::size_t times) {
    std::string all;
    while (times-- > 0) all += text;
    return all;
}

}  // namespace

TEST_CASE("pages add up to the file from any offset, at any length") {
    const std::vector<std::string> pieces{"a",    "\n",   "é",    "売",  "😀",
                                          "\xff", "\x80", "\xe5", {'\0'}};
    std::mt19937 random{2};  // NOLINT(cert-msc*): the same run every time
    for (int round = 0; round < 400; ++round) {
        const std::size_t kinds = round % 2 == 0 ? 5 : pieces.size();
        std::string bytes;
        for (int piece = 0; piece < 60; ++piece) bytes += pieces[random() % kinds];
        const OpenedFile file = stored(bytes, round % 3 == 0 ? "image/png" : "text/plain");
        const std::size_t length = 1 + random() % 12;
        std::string joined = bytes.substr(0, random() % 8);
        while (joined.size() < bytes.size()) {
            const Page page = read_page(file, joined.size(), length);
            REQUIRE_FALSE(page.bytes.empty());
            REQUIRE(page.bytes.size() <= std::max<std::size_t>(length, 4));
            REQUIRE((!page.is_text || is_text(page.bytes)));
            joined += page.bytes;
        }
        REQUIRE(joined == bytes);
    }
}

TEST_CASE("text stays text, and is cut between characters") {
    const OpenedFile file = stored(repeated("売", 5000));
    CHECK(read_page(file, 0, 7).bytes == "売売");
    CHECK(read_page(file, 0, 1).bytes == "売");
    CHECK(read_page(file, 0, {}).bytes.size() == 7998);
    CHECK(read_page(file, 7998, {}).is_text);
    CHECK_FALSE(read_page(file, 1, 7).is_text);
    CHECK(read_page(file, 15000, {}).bytes.empty());
    CHECK(read_page(stored(""), 0, {}).is_text);
}

TEST_CASE("a default page is small even when it must be escaped, and any page is bounded") {
    CHECK(read_page(stored(std::string(9000, '\x01')), 0, {}).bytes.size() == 8000 / 6);
    CHECK(read_page(stored(std::string(9000, '\xff')), 0, {}).bytes.size() == 6000);
    CHECK(read_page(stored(std::string(2 * mib, 'a')), 0, gib).bytes.size() == max_page);
}

TEST_CASE("base64 is taken as programs write it, and nothing else is") {
    CHECK(mcp::to_base64("ab") == "YWI=");
    CHECK(mcp::from_base64("YW\r\nI=\n") == "ab");
    CHECK(mcp::from_base64("YWI") == "ab");
    CHECK(mcp::from_base64("") == "");
    for (const char* bad : {"a,b", "YWI=YWI=", "Y", "é"}) CHECK_FALSE(mcp::from_base64(bad));
}
