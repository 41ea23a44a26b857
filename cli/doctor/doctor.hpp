// The checks of `cordon doctor`.
#pragma once

#include <string>
#include <vector>

#include "common/policy/policy.hpp"

namespace cordon::cli {

enum class Health { ok, warning, failed };

struct Finding {
    std::string check;
    Health health = Health::ok;
    std::string detail;
    std::string remedy;  // empty only if all is well
};
using Findings = std::vector<Finding>;

// The kernel and its settings.
Findings check_host();
Findings check_scratch();

// The sockets, the policy and the images that it names.
Findings check_installation();

// The database and the stored files, by their sizes and times. Only root may ask.
Findings check_store();

// The bucket, its secrets and its hosts, if the policy has one. Only root may ask.
Findings check_bucket();
// Tries, on random bytes, what the store relies on the bucket to do.
Finding probe_bucket();

// Whether every active tenant has a template. Only root may ask.
Findings check_pool();

// The gateway, its certificate and the issuers, if there is a gateway. Only root may ask.
Findings check_gateway();
Finding check_certificate(const GatewayPolicy& gateway);

// Runs real jobs as the caller, which try the controls from inside.
Findings check_jobs(const std::string& workspace);

}  // namespace cordon::cli
