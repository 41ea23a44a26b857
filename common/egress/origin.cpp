#include "common/egress/origin.hpp"

#include <idn2.h>

#include <algorithm>
#include <charconv>
#include <memory>

namespace cordon::egress {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr std::size_t max_name = 253;
constexpr std::size_t max_label = 63;

std::uint16_t usual_port(bool tls) {
    return tls ? 443 : 80;
}

std::string to_ascii(std::string_view name) {
    if (is_printable(name)) return lower_case(name);
    char* converted = nullptr;
    if (name.size() > 4 * max_name || name.find('\0') != npos ||
        idn2_to_ascii_8z(std::string{name}.c_str(), &converted,
                         IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL) != IDN2_OK) {
        throw BadUrl{"the host is not a valid international name"};
    }
    return std::unique_ptr<char, void (*)(void*)>{converted, idn2_free}.get();
}

void check_labels(std::string_view name) {
    if (name.find('*') != npos) throw BadUrl{"a host cannot have a wildcard; name each one"};
    if (name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") != npos) {
        throw BadUrl{"a host has only letters, digits, '-', '_' and '.'"};
    }
    if (name.size() > max_name) throw BadUrl{"the host's name is too long"};
    for (std::size_t start = 0; start <= name.size();) {
        const std::size_t end = std::min(name.find('.', start), name.size());
        if (end == start || end - start > max_label) {
            throw BadUrl{"each part of a host's name has 1 to 63 characters"};
        }
        start = end + 1;
    }
}

// Some resolvers read 2130706433, 0x7f.1 and 0177.0.0.1 as addresses, and others as names.
bool ends_in_number(std::string_view name) {
    const std::string_view last = name.substr(name.rfind('.') + 1);
    if (last.starts_with("0x")) return last.find_first_not_of("0123456789abcdef", 2) == npos;
    return last.find_first_not_of("0123456789") == npos;
}

std::uint16_t parse_port(std::string_view text) {
    std::uint16_t port = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), port);
    if (error != std::errc{} || end != text.end() || port == 0) {
        throw BadUrl{"a port is a number from 1 to 65535, and IPv6 needs [brackets]"};
    }
    return port;
}

}  // namespace

std::string lower_case(std::string_view text) {
    std::string lower{text};
    for (char& c : lower) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    return lower;
}

bool is_printable(std::string_view text) {
    return std::all_of(text.begin(), text.end(), [](char c) { return c >= ' ' && c <= '~'; });
}

Host Host::of(const Address& address) {
    return {address.is_ipv4() ? address.text() : '[' + address.text() + ']', address};
}

Host Host::parse(std::string_view text) {
    if (text.starts_with('[')) {
        const auto address = Address::parse(text.substr(1, text.size() - 2));
        if (address && text.ends_with(']') && text.find(':') != npos) return of(*address);
        throw BadUrl{"brackets must hold an IPv6 address, without a zone"};
    }
    std::string name = to_ascii(text);
    if (name.ends_with('.')) name.pop_back();
    check_labels(name);
    if (!ends_in_number(name)) return {name, std::nullopt};
    if (const auto address = Address::parse(text)) return of(*address);
    throw BadUrl{"an IPv4 address is four decimal numbers, without leading zeros"};
}

Origin Origin::parse(bool tls, std::string_view authority) {
    if (authority.find('@') != npos) throw BadUrl{"a URL cannot hold a user or a password"};
    const std::size_t colon = authority.find(':', authority.rfind(']') + 1);
    const auto port = colon == npos ? usual_port(tls) : parse_port(authority.substr(colon + 1));
    return {tls, Host::parse(authority.substr(0, colon)), port};
}

std::string Origin::authority() const {
    return port == usual_port(tls) ? host.name : host.name + ':' + std::to_string(port);
}

std::string Origin::text() const {
    return (tls ? "https://" : "http://") + authority();
}

Url Url::parse(std::string_view text) {
    const std::size_t separator = text.find("://");
    const std::string scheme = lower_case(text.substr(0, separator));
    if (separator == npos || (scheme != "https" && scheme != "http")) {
        throw BadUrl{"a URL starts with https:// or http://"};
    }
    text.remove_prefix(separator + 3);
    if (text.find('#') != npos) throw BadUrl{"a URL cannot have a #fragment here"};
    const std::size_t end = std::min(text.find_first_of("/?"), text.size());
    const std::string target{text.substr(end)};
    return {Origin::parse(scheme == "https", text.substr(0, end)),
            target.starts_with('/') ? target : '/' + target};
}

}  // namespace cordon::egress
