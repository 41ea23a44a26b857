// What a failed job's stderr says went wrong. A job can write anything there, so it only chooses
// among our own sentences, which repeat no more of it than a module's name.
#pragma once

#include <string>

#include "common/policy/policy.hpp"
#include "common/protocol/store.hpp"

namespace cordon::broker {

// The kernel keeps no count of some limits: a failed job's last words are their only trace.
void add_limits_seen_in_errors(JobRecord& job, const Limits& limits);

// Empty unless the job ended on one of the usual mistakes.
std::string mistake_hint(const JobRecord& job, const TenantPolicy& policy);
// For a job that tried to reach what the policy does not list.
std::string network_hint(const TenantPolicy& policy);

}  // namespace cordon::broker
