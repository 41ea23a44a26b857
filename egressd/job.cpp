#include "egressd/job.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "egressd/sockets.hpp"

namespace cordon::egress {

Job::Job(OpenEgress& opening, const TenantPolicy& policy, std::function<void()> ended)
    : id{opening.job},
      tenant{opening.tenant},
      rules{policy},
      timeout{policy.egress.timeout},
      connections{"egress", "max_connections", policy.egress.max_connections},
      request{"egress", "max_request", policy.egress.max_request},
      response{"egress", "max_response", policy.egress.max_response},
      reporter{std::move(opening.reports), std::move(ended)} {
    for (const auto& [name, operation] : policy.operations) {
        const std::string table = "operations." + name;
        operations.emplace(name, OperationBudgets{{table, "max_calls", operation.max_calls},
                                                  {table, "max_request", operation.max_request},
                                                  {table, "max_response", operation.max_response}});
    }
}

void Job::check_allowed(const Origin& origin) const {
    const auto& listed = rules.origins;
    if (std::find(listed.begin(), listed.end(), origin) != listed.end()) return;
    const auto similar = std::find_if(listed.begin(), listed.end(),
                                      [&](const Origin& one) { return one.host == origin.host; });
    throw Denied{Status::forbidden,
                 fmt::format("{} is not in the policy's egress.allow; {}", origin.text(),
                             similar == listed.end()
                                 ? "an admin can add it"
                                 : "the scheme and port must match, as in " + similar->text())};
}

std::vector<Address> Job::dialable(const Answer& answer) const {
    if (answer.addresses.empty()) {
        throw Denied{Status::unreachable, "the name did not resolve: " + answer.error};
    }
    std::vector<Address> passed;
    std::string_view kind;
    for (const Address& address : answer.addresses) {
        const auto barred = why_barred(address, rules.private_ranges, is_own_address);
        if (!barred) passed.push_back(address);
        if (barred && kind.empty()) kind = *barred;
    }
    if (!passed.empty()) return passed;
    throw Denied{Status::forbidden,
                 fmt::format("the host's address ({}) is not public, and egress.allow_private does "
                             "not admit it",
                             kind)};
}

}  // namespace cordon::egress
