// What init does with a job's files. It has the job's own rights there, and no more.
#pragma once

#include <optional>

#include "common/fd.hpp"

namespace cordon::worker {

bool an_output_is_open_for_writing();

// Lets collectd, which is another user, read the outputs. No process of the job may be left.
void make_outputs_readable();

// The file in which a language's runner has left the job's value.
std::optional<Fd> open_value();

}  // namespace cordon::worker
