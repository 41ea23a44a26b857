// What collectd reads from a bucket: bytes that may be anybody's, and what they decrypt to.
#include <cstdint>

#include "collectd/bucket/cipher.hpp"
#include "collectd/bucket/head.hpp"
#include "common/steps.hpp"
#include "tests/fuzz/property.hpp"

using namespace cordon;
using namespace cordon::collect;

namespace {

void try_cipher(const std::string& bytes) {
    static const Cipher cipher{std::string(64, '7')};
    const auto is_refused = [](const std::string& key, const std::string& object) {
        return attempt([&] { static_cast<void>(cipher.decrypt(key, object)); }) != nullptr;
    };
    require(is_refused("a", bytes), "nobody without the key makes an object");
    std::string object = cipher.encrypt("a", bytes);
    require(cipher.decrypt("a", object) == bytes, "an object reads back");
    require(is_refused("b", object), "an object is bound to its name");
    require(is_refused("a", object.substr(0, bytes.size())), "an object cannot be cut off");
    object[bytes.size()] ^= 1;
    require(is_refused("a", object), "an object cannot be changed");
}

template <class Stored>
void try_reading(const std::string& bytes) try {
    const std::string again = Stored::read(bytes).write();
    require(Stored::read(again).write() == again, "what was read can be written, and read again");
} catch (const BucketDamage&) {
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string bytes{data, data + size};
    try_cipher(bytes);
    try_reading<Document>(bytes);
    try_reading<Head>(bytes);
    return 0;
}
