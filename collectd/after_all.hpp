#pragma once

#include "common/steps.hpp"

namespace cordon::collect {

// A Then that is to be called `count` times, which must be once or more. `done` then gets the first
// error, if there was any.
inline Then<> after_all(std::size_t count, Then<> done) {
    const auto state = std::make_shared<std::pair<std::size_t, std::exception_ptr>>(count, nullptr);
    return [state, done = std::move(done)](const Result<Done>& result) {
        auto& [left, error] = *state;
        if (!error) error = result.error();
        if (--left == 0) done(error ? Result<Done>{error} : Done{});
    };
}

}  // namespace cordon::collect
