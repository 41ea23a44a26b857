// The store's times: seconds since 1970.
#pragma once

#include <chrono>
#include <cstdint>

#include "common/policy/policy.hpp"

namespace cordon::collect {

inline std::int64_t now() {
    return std::chrono::system_clock::now().time_since_epoch() / std::chrono::seconds{1};
}

inline std::int64_t whole_seconds(Duration duration) {
    return std::chrono::ceil<std::chrono::seconds>(duration).count();
}

// What a tenant left behind when its file was removed is kept by the defaults.
inline const Retention& retention_of(const Policy& policy, const std::string& tenant) {
    const TenantPolicyPtr own = policy.find(tenant);
    return (own ? own : policy.defaults)->retention;
}

}  // namespace cordon::collect
