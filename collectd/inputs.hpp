#pragma once

#include <vector>

#include "collectd/files.hpp"

namespace cordon::collect {

// The files that a job asks for, each under the name that it has in /work/input. Throws Refusal
// unless all are the owner's, have good and distinct names, and fit limits.input together.
std::vector<FileInfo> resolve_inputs(Files& files, const CreateJob& request, const Limits& limits);

}  // namespace cordon::collect
