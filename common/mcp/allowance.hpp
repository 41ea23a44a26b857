// The memory that the connections of one user may tie up between them.
#pragma once

#include <cstddef>
#include <memory>

namespace cordon::mcp {

struct Allowance {
    std::size_t limit = std::size_t{128} << 20;
    std::size_t used = 0;

    [[nodiscard]] bool has_room(std::size_t bytes) const { return used + bytes <= limit; }
};
using AllowancePtr = std::shared_ptr<Allowance>;

// Counts against an allowance for as long as it lives.
class Charge {
public:
    explicit Charge(AllowancePtr allowance, std::size_t bytes = 0)
        : allowance_{std::move(allowance)} {
        set(bytes);
    }
    Charge(const Charge&) = delete;
    Charge& operator=(const Charge&) = delete;
    ~Charge() { set(0); }

    void set(std::size_t bytes) {
        allowance_->used = allowance_->used - bytes_ + bytes;
        bytes_ = bytes;
    }
    [[nodiscard]] std::size_t bytes() const { return bytes_; }

private:
    AllowancePtr allowance_;
    std::size_t bytes_ = 0;
};

}  // namespace cordon::mcp
