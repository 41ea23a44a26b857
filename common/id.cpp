#include "common/id.hpp"

#include <unistd.h>

#include "common/error.hpp"

namespace cordon {

std::string random_id_text() {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string text(id_length, '\0');
    check(::getentropy(text.data(), text.size()), "draw random bytes");
    for (char& digit : text) digit = digits[static_cast<unsigned char>(digit) % digits.size()];
    return text;
}

}  // namespace cordon
