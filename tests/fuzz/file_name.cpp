#include "common/file_name.hpp"

#include <algorithm>
#include <cstdint>

#include "common/error.hpp"
#include "tests/fuzz/property.hpp"

using namespace cordon;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string_view bytes{reinterpret_cast<const char*>(data), size};
    const std::string text = printable(bytes);
    require(valid_utf8(text) == text, "printable text is valid");
    require(std::ranges::none_of(text, [](unsigned char c) { return c < ' '; }), "no controls");
    const std::string_view start = utf8_prefix(text, size / 2);
    require(start.size() <= size / 2 && valid_utf8(start) == start, "a prefix is valid");

    std::string name;
    try {
        name = checked_name(bytes);
    } catch (const Refusal&) {
        return 0;
    }
    require(checked_name(name) == name, "a checked name stays as it is");
    require(printable(name) == name && name.size() <= max_name_size, "a name can be shown");
    for (const char* part : {"//", "/./", "/../"}) {
        require(('/' + name + '/').find(part) == std::string::npos, "a name stays in its folder");
    }
    return 0;
}
