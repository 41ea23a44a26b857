#pragma once

#include <poll.h>

#include <cerrno>
#include <chrono>
#include <functional>
#include <vector>

#include "common/error.hpp"
#include "common/fd.hpp"

namespace cordon::microvm {

// One turn of a loop: say what is of interest now, then wait for any of it.
class Poller {
public:
    static constexpr std::chrono::milliseconds forever{-1};

    void on(const Fd& descriptor, short events, std::function<void()> ready) {
        watched_.push_back({descriptor.get(), events});
        callbacks_.push_back(std::move(ready));
    }

    // Calls back in the order of on().
    void wait(std::chrono::milliseconds timeout) {
        const int limit = static_cast<int>(timeout.count());
        check(TEMP_FAILURE_RETRY(::poll(watched_.data(), watched_.size(), limit)), "wait");
        for (std::size_t at = 0; at < watched_.size(); ++at) {
            if (watched_[at].revents != 0) callbacks_[at]();
        }
    }

private:
    std::vector<pollfd> watched_;
    std::vector<std::function<void()>> callbacks_;
};

}  // namespace cordon::microvm
