// What makes a program a systemd service of Cordon's: its socket, its policy and its main loop.
#pragma once

#include <sys/types.h>

#include <functional>
#include <memory>

#include "common/fd.hpp"
#include "common/loop.hpp"
#include "common/policy/policy.hpp"

namespace cordon {

// Accepts connections, which do not block, on the socket that systemd passed.
class Listener {
public:
    explicit Listener(std::function<void(Fd)> accepted);

private:
    void accept_one();

    std::function<void(Fd)> accepted_;
    Fd socket_;
    Source watch_;
    Source pause_;
};

// The policy in force. SIGHUP reloads it.
class LivePolicy {
public:
    // `adopt` sees each policy before it takes effect, and may throw PolicyError to turn it down.
    explicit LivePolicy(std::function<void(const Policy&)> adopt = {});
    const Policy& operator*() const { return policy_; }
    const Policy* operator->() const { return &policy_; }
    // Throws Refusal, and keeps the old policy, if the files are wrong.
    void reload();

private:
    std::function<void(const Policy&)> adopt_;
    Policy policy_;
    Source hangup_;
};

uid_t uid_of_user(const char* name);

// A daemon's main(): `start` builds it and then calls serve_until_stopped(). Logs a fatal error.
int run_daemon(const std::function<void()>& start);
// Reports readiness, feeds the watchdog, and returns on SIGTERM.
void serve_until_stopped();

}  // namespace cordon
