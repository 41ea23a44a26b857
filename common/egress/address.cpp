#include "common/egress/address.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <charconv>
#include <cstring>

namespace cordon::egress {
namespace {

constexpr std::size_t ipv4_offset = 12;
constexpr std::array<std::uint8_t, ipv4_offset> ipv4_mark{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};

enum class Reach { global, if_admitted, never };

struct Block {
    Block(const char* text, Reach block_reach, std::string_view block_kind)
        : range{Range::parse(text).value()}, reach{block_reach}, kind{block_kind} {}
    Range range;
    Reach reach;
    std::string_view kind;
};

// IANA's special-purpose registries and the clouds' metadata services. The first match decides.
const std::vector<Block>& blocks() {
    static const std::vector<Block> table{
        {"100.100.100.200", Reach::never, "metadata"},     // Alibaba
        {"168.63.129.16", Reach::never, "metadata"},       // Azure
        {"192.0.0.192", Reach::never, "metadata"},         // Oracle
        {"fd00:42::42", Reach::never, "metadata"},         // Scaleway
        {"fd00:c1::a9fe:a9fe", Reach::never, "metadata"},  // Oracle
        {"fd00:ec2::/32", Reach::never, "metadata"},       // Amazon
        {"fd00:a9fe:a9fe::1", Reach::never, "metadata"},   // Akamai
        {"fd20:ce::254", Reach::never, "metadata"},        // Google

        {"169.254.0.0/16", Reach::never, "link-local"},
        {"0.0.0.0/8", Reach::never, "reserved"},
        {"10.0.0.0/8", Reach::if_admitted, "private"},
        {"100.64.0.0/10", Reach::if_admitted, "carrier-grade NAT"},
        {"127.0.0.0/8", Reach::if_admitted, "loopback"},
        {"172.16.0.0/12", Reach::if_admitted, "private"},
        {"192.0.0.0/24", Reach::never, "reserved"},
        {"192.0.2.0/24", Reach::if_admitted, "documentation"},
        {"192.88.99.0/24", Reach::never, "reserved"},
        {"192.168.0.0/16", Reach::if_admitted, "private"},
        {"198.18.0.0/15", Reach::if_admitted, "benchmarking"},
        {"198.51.100.0/24", Reach::if_admitted, "documentation"},
        {"203.0.113.0/24", Reach::if_admitted, "documentation"},
        {"224.0.0.0/4", Reach::never, "multicast"},
        {"255.255.255.255", Reach::never, "broadcast"},
        {"240.0.0.0/4", Reach::if_admitted, "reserved"},
        {"0.0.0.0/0", Reach::global, "global"},

        {"::1", Reach::if_admitted, "loopback"},
        {"2001::/23", Reach::never, "reserved"},  // with Teredo, which carries IPv4
        {"2001:db8::/32", Reach::if_admitted, "documentation"},
        {"2002::/16", Reach::never, "6to4"},
        {"3fff::/20", Reach::if_admitted, "documentation"},
        {"2000::/3", Reach::global, "global"},
        {"fc00::/7", Reach::if_admitted, "private"},
        {"fe80::/10", Reach::never, "link-local"},
        {"ff00::/8", Reach::never, "multicast"},
        {"::/0", Reach::never, "reserved"},
    };
    return table;
}

Block block_of(const Range& range) {
    return *std::find_if(blocks().begin(), blocks().end(),
                         [&](const Block& block) { return block.range.contains(range); });
}

Address from_ipv4(const void* four_bytes) {
    Address address;
    std::copy(ipv4_mark.begin(), ipv4_mark.end(), address.bytes.begin());
    std::memcpy(&address.bytes[ipv4_offset], four_bytes, sizeof(in_addr));
    return address;
}

Address masked(Address address, unsigned prefix) {
    for (std::uint8_t& byte : address.bytes) {
        const unsigned kept = std::min(prefix, 8U);
        byte &= static_cast<std::uint8_t>(0xff00U >> kept);
        prefix -= kept;
    }
    return address;
}

bool is_nat64(const Address& address) {
    static const Range well_known = Range::parse("64:ff9b::/96").value();
    return well_known.contains(address);
}

bool is_isatap(const Address& address) {
    const auto& bytes = address.bytes;
    return (bytes[8] & 0xfcU) == 0 && bytes[9] == 0 && bytes[10] == 0x5e && bytes[11] == 0xfe;
}

}  // namespace

std::optional<Address> Address::parse(std::string_view text) {
    if (text.find('\0') != std::string_view::npos) return std::nullopt;
    const std::string terminated{text};
    Address address;
    if (::inet_pton(AF_INET6, terminated.c_str(), address.bytes.data()) == 1) return address;
    in_addr ipv4{};
    if (::inet_pton(AF_INET, terminated.c_str(), &ipv4) == 1) return from_ipv4(&ipv4);
    return std::nullopt;
}

std::optional<Address> Address::of(const sockaddr* socket_address) {
    if (socket_address == nullptr) return std::nullopt;
    if (socket_address->sa_family == AF_INET) {
        return from_ipv4(&reinterpret_cast<const sockaddr_in*>(socket_address)->sin_addr);
    }
    if (socket_address->sa_family != AF_INET6) return std::nullopt;
    return Address{
        std::to_array(reinterpret_cast<const sockaddr_in6*>(socket_address)->sin6_addr.s6_addr)};
}

bool Address::is_ipv4() const {
    return std::equal(ipv4_mark.begin(), ipv4_mark.end(), bytes.begin());
}

std::string Address::text() const {
    std::array<char, INET6_ADDRSTRLEN> text{};
    return is_ipv4() ? ::inet_ntop(AF_INET, &bytes[ipv4_offset], text.data(), text.size())
                     : ::inet_ntop(AF_INET6, bytes.data(), text.data(), text.size());
}

std::optional<Range> Range::parse(std::string_view text) {
    const std::size_t slash = text.find('/');
    const auto first = Address::parse(text.substr(0, slash));
    if (!first) return std::nullopt;
    if (slash == std::string_view::npos) return Range{*first};

    std::uint8_t length = 0;
    const auto [end, error] = std::from_chars(text.begin() + slash + 1, text.end(), length);
    if (error != std::errc{} || end != text.end()) return std::nullopt;
    const unsigned prefix = length + (text.find(':') == std::string_view::npos ? 96U : 0U);
    if (prefix > 128 || masked(*first, prefix) != *first) return std::nullopt;
    return Range{*first, prefix};
}

bool Range::contains(const Address& address) const {
    return masked(address, prefix) == first;
}

bool Range::contains(const Range& other) const {
    return prefix <= other.prefix && contains(other.first);
}

std::optional<std::string_view> why_barred(const Address& address,
                                           const std::vector<Range>& admitted,
                                           const std::function<bool(const Address&)>& is_own) {
    // A gateway delivers these to the IPv4 address at their end, in a network that is not ours.
    if (is_nat64(address) || is_isatap(address)) {
        const Address carried = from_ipv4(&address.bytes[ipv4_offset]);
        const Block block = block_of({carried});
        if (block.reach != Reach::global) return block.kind;
        if (is_own(carried)) return "this host's own";
        if (is_nat64(address)) return std::nullopt;
    }
    const Block block = block_of({address});
    if (block.reach == Reach::never) return block.kind;
    const auto admits = [&](const Range& range) { return range.contains(address); };
    if (std::any_of(admitted.begin(), admitted.end(), admits)) return std::nullopt;
    if (block.reach == Reach::if_admitted) return block.kind;
    // The host's services may trust whatever comes from the host, and no outer firewall sees it.
    if (is_own(address)) return "this host's own";
    return std::nullopt;
}

std::optional<std::string_view> why_inadmissible(const Range& range) {
    for (const Block& block : blocks()) {
        // A private range may surround a metadata address, which stays barred.
        const bool surrounded = range.contains(block.range) && block.kind != "metadata";
        if (surrounded && block.reach == Reach::never) return block.kind;
    }
    const Block block = block_of(range);
    if (block.reach == Reach::never) return block.kind;
    return std::nullopt;
}

}  // namespace cordon::egress
