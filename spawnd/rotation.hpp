#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <stdexcept>

namespace cordon::spawnd {

// Lends the numbers below `count` in rotation, so that each rests as long as possible.
class Rotation {
public:
    // The number is free again when the last copy of its lease goes.
    using Lease = std::shared_ptr<const std::uint32_t>;

    explicit Rotation(std::uint32_t count, std::uint32_t start = 0) : count_{count}, next_{start} {}
    void turn_to(std::uint32_t number) { next_ = number; }

    Lease lend() {
        std::erase_if(lent_, [](const auto& loan) { return loan.second.expired(); });
        if (lent_.size() == count_) throw std::runtime_error{"every sandbox uid is in use"};
        while (lent_.contains(next_ % count_)) ++next_;
        Lease lease = std::make_shared<const std::uint32_t>(next_++ % count_);
        lent_[*lease] = lease;
        return lease;
    }

private:
    std::uint32_t count_;
    std::uint32_t next_;
    std::map<std::uint32_t, std::weak_ptr<const std::uint32_t>> lent_;
};

}  // namespace cordon::spawnd
