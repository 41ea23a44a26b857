// How work that ends later is chained. Every such operation takes a Then, and calls it once. A step
// is a function that succeeds or throws; step() makes it a Then, and sends its errors, and those
// that came before it, to one place.
#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <tuple>

#include "common/codec.hpp"

namespace cordon {

template <class Value>
class Result {
public:
    Result(Value value) : value_{std::move(value)} {}
    Result(std::exception_ptr error) : error_{std::move(error)} {}

    // Null after a success.
    [[nodiscard]] const std::exception_ptr& error() const { return error_; }
    // Throws the error, if there is one.
    Value take() {
        if (error_) std::rethrow_exception(error_);
        return std::move(*value_);
    }

private:
    std::optional<Value> value_;
    std::exception_ptr error_;
};

template <class Value = Done>
using Then = std::function<void(Result<Value>)>;

// Returns what `work` threw, or null.
template <class Work>
std::exception_ptr attempt(Work&& work) try {
    work();
    return nullptr;
} catch (const std::exception&) {
    return std::current_exception();
}

// What a step is given: a Result's value, nothing for Done, and anything else as it is.
template <class Value>
auto step_arguments(Value value) {
    return std::tuple<Value>{std::move(value)};
}
template <class Value>
auto step_arguments(Result<Value> result) {
    return std::tuple<Value>{result.take()};
}
inline std::tuple<> step_arguments(Result<Done> result) {
    result.take();
    return {};
}

// `fail` takes the exception, as any Then does.
template <class Fail, class Next>
auto step(Fail fail, Next next) {
    return [fail, next](auto... given) {
        const auto error =
            attempt([&] { std::apply(next, std::tuple_cat(step_arguments(std::move(given))...)); });
        if (error) fail(error);
    };
}

// An object whose methods are steps, with fail() for their errors.
template <class Self>
class Steps : public std::enable_shared_from_this<Self> {
protected:
    // It runs only if the object still exists.
    template <class Method>
    auto step(Method method) {
        return [weak = this->weak_from_this(), method](auto... given) {
            if (const std::shared_ptr<Self> self = weak.lock()) {
                cordon::step([&self](const std::exception_ptr& error) { self->fail(error); },
                             std::bind_front(method, std::ref(*self)))(std::move(given)...);
            }
        };
    }
};

}  // namespace cordon
