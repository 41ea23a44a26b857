#include "egressd/tls_hello.hpp"

#include "egressd/denied.hpp"

namespace cordon::egress {
namespace {

// RFC 8446 sections 4.1.2 and 5.1, and RFC 6066 section 3.
constexpr char handshake_record = 22;
constexpr std::size_t record_header = 5;
constexpr std::size_t client_hello = 1;
constexpr std::size_t message_header = 4;
constexpr std::size_t server_name_extension = 0;
constexpr std::size_t host_name = 0;
constexpr std::size_t encrypted_hello_extension = 0xfe0d;
constexpr std::size_t encrypted_name_extension = 0xffce;

[[noreturn]] void deny(const std::string& reason) {
    throw Denied{Status::forbidden, reason};
}

void expect(bool holds) {
    if (!holds) deny("a tunnel must start with a well-formed TLS hello");
}

class Cursor {
public:
    explicit Cursor(std::string_view bytes) : rest_{bytes} {}

    std::string_view take(std::size_t size) {
        expect(size <= rest_.size());
        const std::string_view taken = rest_.substr(0, size);
        rest_.remove_prefix(size);
        return taken;
    }
    std::size_t number(std::size_t width) {
        std::size_t value = 0;
        for (const char byte : take(width)) value = value << 8U | static_cast<unsigned char>(byte);
        return value;
    }
    // Bytes that follow their own count.
    std::string_view counted(std::size_t width) { return take(number(width)); }
    // The same, with nothing after them.
    std::string_view last_counted(std::size_t width) {
        const std::string_view taken = counted(width);
        expect(empty());
        return taken;
    }
    [[nodiscard]] bool empty() const { return rest_.empty(); }

private:
    std::string_view rest_;
};

Cursor extensions_of(std::string_view message) {
    Cursor whole{message};
    expect(whole.number(1) == client_hello);
    Cursor hello{whole.last_counted(3)};
    hello.take(2 + 32);  // version and random
    hello.counted(1);    // session
    hello.counted(2);    // ciphers
    hello.counted(1);    // compression
    return hello.empty() ? hello : Cursor{hello.last_counted(2)};
}

// A second name, in the list or in another extension, might be the one that the server reads.
std::optional<std::string_view> only_server_name(std::string_view message) {
    std::optional<std::string_view> name;
    for (Cursor extensions = extensions_of(message); !extensions.empty();) {
        const std::size_t type = extensions.number(2);
        Cursor content{extensions.counted(2)};
        if (type == encrypted_hello_extension || type == encrypted_name_extension) {
            deny("the TLS hello may hide its server name; turn Encrypted Client Hello off");
        }
        if (type != server_name_extension) continue;
        Cursor list{content.last_counted(2)};
        expect(!name && list.number(1) == host_name);
        name = list.last_counted(2);
    }
    return name;
}

}  // namespace

bool HelloReader::read(std::string_view bytes) {
    received_ += bytes;
    while (unpacked_ < received_.size()) {
        const std::string_view rest = std::string_view{received_}.substr(unpacked_);
        expect(rest.front() == handshake_record);
        if (rest.size() < record_header) break;
        const std::size_t size = Cursor{rest.substr(3)}.number(2);
        expect(size > 0 && unpacked_ + record_header + size <= max_hello);
        if (rest.size() < record_header + size) break;
        message_ += rest.substr(record_header, size);
        unpacked_ += record_header + size;

        if (message_.size() < message_header) continue;
        const std::size_t length = Cursor{std::string_view{message_}.substr(1)}.number(3);
        expect(length < max_hello);
        if (message_.size() >= message_header + length) return true;
    }
    return false;
}

void HelloReader::check_server_name(const Host& host) const {
    const auto name = only_server_name(message_);
    if (!name && host.address) return;  // TLS has no way to name an address
    if (!name) deny("the TLS hello has no server name; it must name the host of the CONNECT");
    const std::string given = lower_case(*name);
    if (given != host.name && given != host.name + '.') {
        deny("the TLS server name differs from the host of the CONNECT");
    }
}

}  // namespace cordon::egress
