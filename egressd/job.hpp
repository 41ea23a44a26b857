// What one job may do, and what it has left. Its connections share this.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "common/egress/rules.hpp"
#include "common/protocol/handover.hpp"
#include "egressd/budget.hpp"
#include "egressd/reporter.hpp"
#include "egressd/resolver.hpp"

namespace cordon::egress {

struct OperationBudgets {
    Budget calls;
    Budget request;
    Budget response;
};

struct Job {
    Job(OpenEgress& opening, const TenantPolicy& policy, std::function<void()> ended);

    // Throws Denied unless the policy lists it.
    void check_allowed(const Origin& origin) const;
    // Those of the addresses that may be dialled. Throws Denied if there is none.
    [[nodiscard]] std::vector<Address> dialable(const Answer& answer) const;

    JobId id;
    std::string tenant;
    Rules rules;
    Duration timeout;
    Budget connections;
    Budget request;
    Budget response;
    std::map<std::string, OperationBudgets> operations;
    Resolver resolver;
    Reporter reporter;
};

}  // namespace cordon::egress
