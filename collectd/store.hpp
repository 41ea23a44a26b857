// The state directory, and what every part of collectd works with.
#pragma once

#include <string>

#include "collectd/background.hpp"
#include "collectd/database.hpp"
#include "collectd/draft.hpp"
#include "collectd/files.hpp"
#include "collectd/inspector/client.hpp"
#include "collectd/job_table.hpp"
#include "collectd/metrics.hpp"
#include "collectd/quarantine.hpp"
#include "collectd/quota.hpp"

namespace cordon::collect {

// The uid only says who asks.
inline bool is_same_owner(const Owner& one, const Owner& other) {
    return one.tenant == other.tenant && one.workspace == other.workspace;
}

struct Store {
    // Throws away what the last collectd left unfinished. `live_policy` may change in place.
    Store(const std::string& directory, const Policy& live_policy, Inspectors& inspector_pool);

    // Throws Refusal for a tenant that the policy does not know.
    [[nodiscard]] TenantPolicyPtr policy_of(const std::string& tenant) const;
    // Any thread may call it.
    DraftPtr new_draft();

    const Policy& policy;
    Inspectors& inspectors;
    Background background;
    Fd state;
    Fd incoming;
    Fd staging;
    Database database;
    Quota quota;
    Files files;
    Quarantine quarantine;
    JobTable jobs;
    Metrics metrics;
};

}  // namespace cordon::collect
