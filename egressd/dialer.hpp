#pragma once

#include <deque>
#include <functional>
#include <vector>

#include "egressd/connection.hpp"

namespace cordon::egress {

// Connects to the first of some checked addresses that answers, or throws Denied.
class Dialer {
public:
    explicit Dialer(Connection& connection) : connection_{connection} {}
    void dial(const std::vector<Address>& addresses, std::uint16_t port,
              std::function<void(Fd)> connected);

private:
    void try_next(int last_error);

    Connection& connection_;
    std::deque<Address> untried_;
    std::uint16_t port_ = 0;
    std::function<void(Fd)> connected_;
    Fd socket_;
    Source watch_;
    Source patience_;
};

}  // namespace cordon::egress
