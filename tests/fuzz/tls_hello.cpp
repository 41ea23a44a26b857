// The first bytes in a tunnel. The verdict does not depend on how they are cut, and no hello passes
// for two hosts.
#include "egressd/tls_hello.hpp"

#include <cstdint>

#include "egressd/denied.hpp"
#include "tests/fuzz/property.hpp"

namespace cordon::egress {
namespace {

bool passes(std::string_view bytes, std::size_t piece, std::string_view host) try {
    HelloReader reader;
    for (std::size_t at = 0; at < bytes.size(); at += piece) {
        if (!reader.read(bytes.substr(at, piece))) continue;
        reader.check_server_name(Host::parse(host));
        require(reader.take_bytes() == bytes.substr(0, at + piece), "it is sent on unchanged");
        return true;
    }
    return false;
} catch (const Denied&) {
    return false;
}

}  // namespace
}  // namespace cordon::egress

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using cordon::egress::passes;
    const std::string_view bytes{reinterpret_cast<const char*>(data), size};
    const bool passed = passes(bytes, size, "a.test");
    cordon::require(passed == passes(bytes, 1 + size % 7, "a.test"), "one verdict");
    const bool elsewhere = passes(bytes, size, "b.test") || passes(bytes, size, "10.0.0.1");
    cordon::require(!passed || !elsewhere, "one host");
    return 0;
}
