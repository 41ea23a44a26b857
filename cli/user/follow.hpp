// Staying with a job until it ends, or until the user leaves it.
#pragma once

#include <functional>

#include "cli/broker_client.hpp"

namespace cordon::cli {

// How long new output, or a Ctrl-C, may go unnoticed.
inline constexpr double poll_seconds = 0.25;

// Returns the job, which has ended unless the user has left it to run on: by Ctrl-\ or, if it has a
// size or is `borrowed`, by a hang-up or a closed output. Any other signal cancels it.
Json follow(BrokerClient& broker, Json job, bool is_borrowed,
            const std::function<void(const Json&)>& show);

}  // namespace cordon::cli
