#pragma once

#include <doctest/doctest.h>

#include <initializer_list>

#include "common/steps.hpp"

namespace cordon::test {

inline void check_has(const std::string& text, std::initializer_list<std::string> parts) {
    for (const std::string& part : parts) {
        CHECK_MESSAGE(text.find(part) != std::string::npos, part, " is not in ", text);
    }
}

template <class Work>
std::string failure_of(Work work) {
    const auto error = attempt(work);
    return error ? message_of(error) : "no failure";
}

}  // namespace cordon::test
