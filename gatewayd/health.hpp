// /healthz: whether a load balancer should send work here. Anyone can ask it, however often, so
// all share one question to brokerd, and its answer for a moment.
#pragma once

#include <vector>

#include "common/loop.hpp"
#include "common/mcp/client.hpp"
#include "gatewayd/http/transaction.hpp"

namespace cordon::gateway {

class Health {
public:
    Health();
    void serve(const TransactionPtr& http);

private:
    void ask();
    void settle(std::string_view status, Clock::time_point good_until);
    void tell(Transaction& http) const;

    std::shared_ptr<mcp::Client> broker_;
    std::string_view status_;
    Clock::time_point good_until_;
    std::optional<Source> patience_;  // while the question is unanswered
    std::vector<std::weak_ptr<Transaction>> waiting_;
};

}  // namespace cordon::gateway
