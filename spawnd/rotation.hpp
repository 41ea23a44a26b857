#pragma once

#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <stdexcept>

namespace cordon::spawnd {

// Lends `count` blocks of `width` uids in rotation, so that each rests as long as possible.
class Rotation {
public:
    // A block's first uid. The block is free again when the last copy of its lease goes.
    using Lease = std::shared_ptr<const std::uint32_t>;

    Rotation(std::uint32_t count, std::uint32_t width) : count_{count}, width_{width} {}

    // The blocks begin at `first`. They keep clear of those lent from another `first`, too.
    Lease lend(std::uint32_t first) {
        std::erase_if(lent_, [](const auto& loan) { return loan.second.expired(); });
        for (std::uint32_t tries = 0; tries < count_; ++tries) {
            const std::uint32_t uid = first + next_++ % count_ * width_;
            if (lent_.upper_bound(uid - width_) == lent_.lower_bound(uid + width_))
                return take(uid);
        }
        throw std::runtime_error{"every sandbox uid is in use"};
    }

    Lease take(std::uint32_t uid) {
        Lease lease = std::make_shared<const std::uint32_t>(uid);
        lent_[uid] = lease;
        return lease;
    }

private:
    std::uint32_t count_;
    std::uint32_t width_;
    std::uint32_t next_ = ::arc4random();  // away from the scopes that a crashed spawnd has left
    std::map<std::uint32_t, std::weak_ptr<const std::uint32_t>> lent_;
};

}  // namespace cordon::spawnd
