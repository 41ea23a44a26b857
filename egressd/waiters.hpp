#pragma once

#include <functional>
#include <memory>
#include <utility>
#include <vector>

namespace cordon::egress {

// A place in a queue of Waiters. Dropping it cancels the wait.
using Ticket = std::shared_ptr<std::function<void()>>;

class Waiters {
public:
    [[nodiscard]] Ticket add(std::function<void()> resume) {
        std::erase_if(waiting_, [](const auto& waiter) { return waiter.expired(); });
        auto ticket = std::make_shared<std::function<void()>>(std::move(resume));
        waiting_.push_back(ticket);
        return ticket;
    }

    void wake() {
        for (const auto& waiter : std::exchange(waiting_, {})) {
            if (const Ticket ticket = waiter.lock()) (*ticket)();
        }
    }

private:
    std::vector<Ticket::weak_type> waiting_;
};

}  // namespace cordon::egress
