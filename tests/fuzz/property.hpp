#pragma once

#include <cstdio>
#include <cstdlib>

namespace cordon {

inline void require(bool holds, const char* property) {
    if (holds) return;
    std::fprintf(stderr, "untrue: %s\n", property);
    std::abort();
}

}  // namespace cordon
