// Exceptions as values, for work that ends later or on another thread.
#pragma once

#include <exception>
#include <functional>
#include <string>

#include "common/codec.hpp"

namespace cordon::collect {

// Returns what `work` threw, or null.
std::exception_ptr attempt(const std::function<void()>& work);

// What a caller is told. Anything but a Refusal is also logged.
Failure failure_of(const std::exception_ptr& error);

// Logs "cannot ACTION: cause", unless `error` is null.
void report(const std::string& action, const std::exception_ptr& error);

}  // namespace cordon::collect
