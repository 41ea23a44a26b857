#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace cordon::bucket {

// The start of what another program said, as one line that is safe in a log or a terminal.
inline std::string printable(std::string_view text) {
    std::string line{text.substr(0, 300)};
    std::replace_if(
        line.begin(), line.end(), [](char c) { return c < ' ' || c > '~'; }, ' ');
    return line.erase(line.find_last_not_of(' ') + 1);
}

}  // namespace cordon::bucket
