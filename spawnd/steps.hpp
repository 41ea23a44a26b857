#pragma once

#include <exception>
#include <memory>
#include <string>

#include "common/link.hpp"

namespace cordon::spawnd {

// An object whose work is a chain of callbacks. Each step either succeeds or throws.
template <class Self>
class Steps : public std::enable_shared_from_this<Self> {
protected:
    // A callback that runs `method` if the object still exists, and its fail() if that throws.
    template <class Method>
    auto step(Method method) {
        return [weak = this->weak_from_this(), method](auto... arguments) {
            const std::shared_ptr<Self> self = weak.lock();
            try {
                if (self) std::invoke(method, *self, std::move(arguments)...);
            } catch (const std::exception& error) {
                self->fail(error.what());
            }
        };
    }
};

template <class Reply>
Reply reply_of(Result<Reply> result) {
    if (!result.reply) throw std::runtime_error{result.failure.message};
    return std::move(*result.reply);
}

}  // namespace cordon::spawnd
