// What we make of a job's end. A job can write anything to stderr, so what is read there only
// chooses among our own sentences.
#pragma once

#include <string>

#include "common/policy/policy.hpp"
#include "common/protocol/store.hpp"

namespace cordon::broker {

// The kernel keeps no count of some limits: a failed job's last words are their only trace.
void add_limits_seen_in_errors(JobRecord& job, const Limits& limits);

// One sentence on what to do next, or none.
std::string hint_for(const JobRecord& job, const TenantPolicy& policy);

}  // namespace cordon::broker
