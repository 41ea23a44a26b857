// From a job's end to its stored result: copy, inspect, settle, and publish in one transaction.
// If any step fails, nothing is published and the job is a `sandbox_error`.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "collectd/jobs/job.hpp"
#include "collectd/outputs/harvest.hpp"
#include "collectd/sessions/saving.hpp"
#include "collectd/store/settlement.hpp"
#include "common/owning_steps.hpp"

namespace cordon::collect {

class Collection : public OwningSteps<Collection> {
public:
    // `done` has an error only if not even the job's failure could be stored.
    static void start(Store& store, JobPtr job, EndJob ending, Then<> done);

    Collection(Store& store, JobPtr job, EndJob ending, Then<> done);
    void fail(const std::exception_ptr& error);

private:
    void copy();
    void inspect();
    void judge(std::vector<Verdict> verdicts);
    void settle();
    void store_blobs();
    void commit();
    void published();
    void shrink_quarantine();

    [[nodiscard]] Party party() const;
    void copy_on_a_thread();
    void plan_session();
    void admit(Output& output);
    void hold_back(const Output& output);
    void write(Database& database) const;
    void count_verdicts() const;
    void conclude(const Result<Done>& stored);

    Store& store_;
    JobPtr job_;
    EndJob ending_;
    Then<> done_;
    bool has_failed_ = false;
    void (Collection::*retried_step_)() = nullptr;
    Source retry_;
    Clock::time_point started_ = Clock::now();
    JobRecord result_;
    std::vector<Output> outputs_;
    std::optional<Remains> remains_;  // of a step that can be saved

    // What the transaction will write.
    struct Plan {
        std::vector<NewFile> files;
        std::vector<QuarantinedFile> quarantined;
        std::vector<AuditEntry> rejections;
        std::vector<Reservation> room;
        std::optional<Saving> saving;
        Settlement settlement;
    };
    Plan plan_;
};

}  // namespace cordon::collect
