#pragma once

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <vector>

namespace cordon::spawnd {

// Lends the numbers below `count` in rotation, so that each rests as long as possible.
class Rotation {
public:
    // The number is free again when the last copy of its lease goes.
    using Lease = std::shared_ptr<const std::uint32_t>;

    explicit Rotation(std::uint32_t count, std::uint32_t start = 0) : lent_(count), next_{start} {}

    Lease lend() {
        for (std::size_t tried = 0; tried < lent_.size(); ++tried) {
            const auto number = static_cast<std::uint32_t>(next_++ % lent_.size());
            if (!lent_[number].expired()) continue;
            Lease lease = std::make_shared<const std::uint32_t>(number);
            lent_[number] = lease;
            return lease;
        }
        throw std::runtime_error{"every sandbox uid is in use"};
    }

private:
    std::vector<std::weak_ptr<const std::uint32_t>> lent_;
    std::size_t next_;
};

}  // namespace cordon::spawnd
