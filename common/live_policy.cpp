#include "common/live_policy.hpp"

#include "common/error.hpp"
#include "common/paths.hpp"
#include "common/service.hpp"

namespace cordon {

LivePolicy::LivePolicy(std::function<void(const Policy&)> adopt)
    : adopt_{std::move(adopt)}, hangup_{reload_on_hangup([this] { reload(); })} {
    reload();
}

void LivePolicy::reload() {
    try {
        Policy loaded = load_policy(paths::policy);
        if (adopt_) adopt_(loaded);
        policy_ = std::move(loaded);
    } catch (const PolicyError& error) {
        throw Refusal{"invalid_argument", error.what()};
    }
}

}  // namespace cordon
