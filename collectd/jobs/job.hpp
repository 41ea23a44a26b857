// A job whose final status is not on disk yet.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "collectd/jobs/egress_log.hpp"
#include "collectd/jobs/names.hpp"
#include "collectd/jobs/staging.hpp"
#include "collectd/jobs/stream_capture.hpp"
#include "collectd/jobs/submission.hpp"
#include "collectd/sessions/staged_step.hpp"
#include "collectd/store/calendar.hpp"
#include "common/link.hpp"

namespace cordon::collect {

struct Job : Submission {
    enum class State { queued, starting, running, ending };

    // Keeps its inputs from now on.
    Job(Submission submission, Blobs& blobs);

    // The record, with the job's state, and what it has printed and been denied so far.
    [[nodiscard]] JobRecord snapshot() const;

    // For a list: only its last line.
    [[nodiscard]] JobRecord summary() const;

    State state = State::queued;
    // Set until the job has a row. One that starts at once gets its row then, without the code.
    std::shared_ptr<const Fd> unstored_program;
    std::optional<Fd> stored_program;  // once read, since a start that seemed to fail may remove it
    Source store_soon;
    bool may_have_row = false;  // though storing it failed
    bool start_was_tried = false;
    bool session_has_ended = false;
    Clock::time_point created = Clock::now();
    WantedOutputs wanted;
    std::vector<Blobs::Pin> input_blobs;  // in the order of `record.inputs`

    // What it has from BeginJob on.
    struct Run {
        const Link* runner = nullptr;
        TenantPolicyPtr policy;
        Limits limits;  // those of its size
        std::string clamd;
        std::vector<Stamp> input_stamps;  // as they were staged
        std::unique_ptr<StagingDirectory> staging;
        std::optional<StagedStep> step;
        std::unique_ptr<StreamCapture> standard_output;
        std::unique_ptr<StreamCapture> standard_error;
        std::unique_ptr<EgressLog> egress;  // null for a job with no way out
        Clock::time_point began = Clock::now();
        std::int64_t began_at = now();
    };
    std::optional<Run> run;
};

using JobPtr = std::shared_ptr<Job>;

}  // namespace cordon::collect
