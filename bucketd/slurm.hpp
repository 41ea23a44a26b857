// The requests of common/protocol/batch.hpp, made with Slurm's own commands.
#pragma once

#include "common/policy/policy.hpp"
#include "common/protocol/batch.hpp"

namespace cordon::bucket {

Done submit(const SubmitToSlurm& request, const BatchPolicy& policy);
SlurmQueue read_queue();
Done cancel(const CancelInSlurm& request);

// From lines of "NAME STATE". A job that was submitted twice is unfinished while either is.
SlurmQueue queue_in(std::string_view lines);

}  // namespace cordon::bucket
