#pragma once

#include "spawnd/spec.hpp"

namespace cordon::spawnd {

// Parsing needs no privilege, so a child without any does it. Throws Refusal if the files are
// wrong.
SpawnPolicy read_policy();

// Throws Refusal.
SandboxSpec spec_for(const SpawnPolicy& policy, const std::string& tenant);

}  // namespace cordon::spawnd
