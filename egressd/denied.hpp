#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "common/protocol/job.hpp"

namespace cordon::egress {

// What a job's HTTP client is told, if it can still be told anything.
enum class Status { malformed = 400, forbidden = 403, unreachable = 502, too_slow = 504 };

// Ends one connection. The reason reaches the agent and the audit log, so it is in our own words:
// it may quote the policy, but not the job or the service.
class Denied : public std::runtime_error {
public:
    Denied(Status status, const std::string& reason, std::optional<LimitHit> limit = std::nullopt)
        : std::runtime_error{reason}, status_{status}, limit_{std::move(limit)} {}
    [[nodiscard]] Status status() const { return status_; }
    [[nodiscard]] const std::optional<LimitHit>& limit() const { return limit_; }

private:
    Status status_;
    std::optional<LimitHit> limit_;
};

}  // namespace cordon::egress
