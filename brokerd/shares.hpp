// A limit that several parties draw on, and that none can use up for the others.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace cordon::broker {

class Shares {
public:
    // Anyone may take while the total stays within `limit`. As much again is kept for those who
    // hold nothing yet, or little.
    [[nodiscard]] bool admits(const std::string& party, std::uint64_t amount,
                              std::uint64_t limit) const {
        if (total_ + amount <= limit) return true;
        if (total_ + amount > 2 * limit) return false;
        const auto held = held_.find(party);
        // Half of an even share, so that those who came second leave room for a third.
        return held == held_.end() || held->second + amount <= limit / (2 * held_.size());
    }

    // For a newcomer within a party that has had its share: half of what is kept is open to it.
    [[nodiscard]] bool admits_newcomer(std::uint64_t amount, std::uint64_t limit) const {
        return total_ + amount <= limit + limit / 2;
    }

    void take(const std::string& party, std::uint64_t amount) {
        if (amount > 0) held_[party] += amount;
        total_ += amount;
    }

    void give_back(const std::string& party, std::uint64_t amount) {
        if ((held_[party] -= amount) == 0) held_.erase(party);
        total_ -= amount;
    }

    [[nodiscard]] bool is_held_by(const std::string& party) const { return held_.contains(party); }
    [[nodiscard]] std::uint64_t total() const { return total_; }

private:
    std::map<std::string, std::uint64_t> held_;
    std::uint64_t total_ = 0;
};

}  // namespace cordon::broker
