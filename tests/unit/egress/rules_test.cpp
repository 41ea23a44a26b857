// Addresses are judged here alone: no test opens a socket to one of these.
#include "common/egress/rules.hpp"

#include <doctest/doctest.h>

namespace cordon::egress {
namespace {

using Texts = std::initializer_list<std::string>;

std::string verdict(const std::string& address, Texts admitted = {}) {
    std::vector<Range> ranges;
    for (const std::string& range : admitted) ranges.push_back(Range::parse(range).value());
    const auto is_own = [](const Address& asked) { return asked.text() == "93.184.0.7"; };
    return std::string{why_barred(Address::parse(address).value(), ranges, is_own).value_or("ok")};
}

std::string canonical(const std::string& url) try {
    return Url::parse(url).origin.text();
} catch (const BadUrl&) {
    return "bad";
}

std::string error_of(const EgressPolicy& egress) try {
    const auto tenant = std::make_shared<TenantPolicy>(TenantPolicy{.egress = egress});
    check_policy({.defaults = std::make_shared<TenantPolicy>(), .tenants = {{"acme", tenant}}});
    return "";
} catch (const PolicyError& error) {
    return error.what();
}

TEST_CASE("both ends of each special-purpose block are barred") {
    for (const std::string text :
         {"0.0.0.0/8",       "10.0.0.0/8",     "100.64.0.0/10",   "127.0.0.0/8",
          "169.254.0.0/16",  "172.16.0.0/12",  "192.0.0.0/24",    "192.0.0.170/31",
          "192.0.2.0/24",    "192.88.99.0/24", "192.168.0.0/16",  "198.18.0.0/15",
          "198.51.100.0/24", "203.0.113.0/24", "224.0.0.0/4",     "240.0.0.0/4",
          "::/127",          "::/96",          "::ffff:0:0:0/96", "64:ff9b:1::/48",
          "100::/64",        "100:0:0:1::/64", "2001::/23",       "2001::/32",
          "2001:2::/48",     "2001:10::/28",   "2001:20::/28",    "2001:db8::/32",
          "2002::/16",       "3fff::/20",      "5f00::/16",       "fc00::/7",
          "fe80::/10",       "fec0::/10",      "ff00::/8"}) {
        const Range range = Range::parse(text).value();
        Address last = range.first;
        for (unsigned bit = range.prefix; bit < 128; ++bit) last.bytes[bit / 8] |= 0x80U >> bit % 8;
        CHECK_MESSAGE(verdict(range.first.text()) != "ok", text);
        CHECK_MESSAGE(verdict(last.text()) != "ok", text);
    }
}

TEST_CASE("the global neighbours of those blocks pass") {
    for (const std::string address :
         {"1.0.0.0",        "9.255.255.255",   "11.0.0.0",        "100.63.255.255",
          "100.128.0.0",    "126.255.255.255", "128.0.0.0",       "169.253.255.255",
          "169.255.0.0",    "172.15.255.255",  "172.32.0.0",      "192.0.1.0",
          "192.0.3.0",      "192.31.196.1",    "192.167.255.255", "192.169.0.0",
          "198.17.255.255", "198.20.0.0",      "223.255.255.255", "2001:200::",
          "2001:db9::",     "2003::",          "2620:4f:8000::1", "3fff:1000::"}) {
        CHECK_MESSAGE(verdict(address) == "ok", address);
    }
}

TEST_CASE("IPv4 inside IPv6 is judged as IPv4") {
    for (const std::string prefix : {"::ffff:", "64:ff9b::", "2600::5efe:", "2600::200:5efe:"}) {
        CHECK(verdict(prefix + "127.0.0.1") == "loopback");
        CHECK(verdict(prefix + "169.254.169.254") == "link-local");
        CHECK(verdict(prefix + "93.184.0.7") == "this host's own");
        CHECK(verdict(prefix + "93.184.0.8") == "ok");
    }
    CHECK(verdict("64:ff9b::10.0.0.1", {"10.0.0.0/8"}) == "private");
}

TEST_CASE("allow_private admits its ranges and no more") {
    CHECK(verdict("10.1.255.255", {"10.1.0.0/16"}) == "ok");
    CHECK(verdict("10.2.0.0", {"10.1.0.0/16"}) == "private");
    CHECK(verdict("127.0.0.1", {"127.0.0.1"}) == "ok");
    CHECK(verdict("::1", {"127.0.0.0/8"}) == "loopback");
    CHECK(verdict("93.184.0.7", {"93.184.0.7"}) == "ok");
}

TEST_CASE("nothing admits a metadata or link-local address") {
    for (const std::string address :
         {"169.254.169.254", "169.254.170.2", "100.100.100.200", "168.63.129.16", "192.0.0.192",
          "fd00:ec2::254", "fd00:ec2::23", "fd20:ce::254", "fe80::1", "0.0.0.0", "::"}) {
        CHECK_MESSAGE(verdict(address, {"::/0"}) != "ok", address);
        CHECK_MESSAGE(!error_of({.allow_private = {{address}}}).empty(), address);
    }
}

TEST_CASE("allow_private takes only proper ranges") {
    for (const std::string good : {"10.0.0.0/8", "100.64.0.0/10", "fc00::/7", "::1", "127.0.0.1"}) {
        CHECK_MESSAGE(error_of({.allow_private = {{good}}}).empty(), good);
    }
    for (const std::string bad : {"0.0.0.0/0", "::/0", "169.0.0.0/8", "10.0.0.1/8", "10.0.0.0/33",
                                  "10.0.0.0/", "10.0.0.0/-8", "10.0.0.0/264", "10/8", "intranet"}) {
        CHECK_MESSAGE(error_of({.allow_private = {{bad, "f:3"}}}).starts_with("f:3: "), bad);
    }
}

TEST_CASE("an origin has one canonical form") {
    CHECK(canonical("HTTPS://Rates.Example.ORG.:443/") == "https://rates.example.org");
    CHECK(canonical("http://a_b:443?q") == "http://a_b:443");
    CHECK(canonical("https://BÜcher.example") == "https://xn--bcher-kva.example");
    CHECK(canonical("https://faß.example") == "https://xn--fa-hia.example");
    CHECK(canonical("https://[2001:DB8:0::1]:8443") == "https://[2001:db8::1]:8443");
    CHECK(canonical("https://[::ffff:10.0.0.1]") == "https://10.0.0.1");
}

TEST_CASE("whatever two parsers could read differently is no origin") {
    for (const std::string authority :
         {"",           ".",         "a..b",        "a.b..",          "a b",
          "a\\b",       "a%2eb",     "a@b",         "a#@b",           "*.b",
          "a:",         "a:0",       "a:65536",     "a:+1",           "a:1:2",
          "2130706433", "0x7f.1",    "0x7F000001",  "0177.0.0.1",     "127.1",
          "1.2.3.4.",   "1.2.3.256", "１.２.３.４", "a.0x",           "::1",
          "[::1",       "[::1]x",    "[1.2.3.4]",   "[fe80::1%25lo]", "[]",
          "a／b",       "\xff"}) {
        CHECK_MESSAGE(canonical("https://" + authority) == "bad", authority);
    }
    CHECK(canonical(std::string{"https://a\0b", 11}) == "bad");
    CHECK(canonical("https://" + std::string(64, 'a')) == "bad");
    CHECK(canonical("ftp://a") == "bad");
}

TEST_CASE("a wrong entry of allow is named with its remedy") {
    CHECK(error_of({.allow = {{"a.org", "f:2"}}}) == "f:2: a URL starts with https:// or http://");
    CHECK(error_of({.allow = {{"https://A.org/v1"}}})
              .ends_with("write \"https://a.org\", or an operation"));
}

}  // namespace
}  // namespace cordon::egress
