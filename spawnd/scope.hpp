// Transient systemd scopes, the only way that Cordon makes a cgroup.
#pragma once

#include "common/link.hpp"
#include "common/protocol/spec.hpp"

namespace cordon::spawnd {

struct Scope {
    // It holds the uid, so systemd itself refuses a second live scope for one uid, even across a
    // restart of spawnd.
    std::string name;
    SandboxSpec spec;  // whose host_limits it has
};

void start_scope(const Scope& scope, const std::vector<pid_t>& pids, Then<> started);

// A scope ends with its last process. But one whose processes were dying as it started never had
// any, and systemd would keep it for ever. So whoever has not seen them inside calls this.
void stop_scope(const Scope& scope) noexcept;

}  // namespace cordon::spawnd
