#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "egressd/denied.hpp"

namespace cordon::egress {

// What is left of one of the policy's caps, for one job.
class Budget {
public:
    Budget(std::string table, std::string key, std::uint64_t cap)
        : table_{std::move(table)}, key_{std::move(key)}, cap_{cap}, left_{cap} {}

    [[nodiscard]] std::uint64_t left() const { return left_; }

    void spend(std::uint64_t amount) {
        if (amount > left_) deny();
        left_ -= amount;
    }

    [[noreturn]] void deny() const {
        throw Denied{Status::forbidden,
                     "the job went over " + table_ + '.' + key_ + " (" + std::to_string(cap_) +
                         "), a total for each job; ask for less, or an admin can raise it",
                     LimitHit{key_, static_cast<double>(cap_)}};
    }

private:
    std::string table_;
    std::string key_;
    std::uint64_t cap_;
    std::uint64_t left_;
};

}  // namespace cordon::egress
