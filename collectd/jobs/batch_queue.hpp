// Jobs that wait in Slurm's queue. The host that holds one submits it, and watches that Slurm still
// has it. Slurm's job has its node claim it; only one can, so it does no harm to submit it twice.
#pragma once

#include "collectd/jobs/holding.hpp"
#include "collectd/jobs/jobs.hpp"
#include "common/protocol/batch.hpp"

namespace cordon::collect {

// As the database spells them.
namespace batch_state {
inline constexpr const char* unsent = "new";
inline constexpr const char* submitted = "submitted";
inline constexpr const char* claimed = "claimed";
}  // namespace batch_state

class BatchQueue {
public:
    // `take_up` is called for a job that has been claimed.
    BatchQueue(Store& store, Jobs& jobs, std::function<void()> take_up)
        : store_{store}, jobs_{jobs}, take_up_{std::move(take_up)} {}

    // Looks at the jobs now, and then every few seconds for as long as there are any.
    void wake();

    // For a job whose node has claimed it, but will not start it.
    void hand_back(const StoredJob& job);

    void run(const JobId& id, const Link& runner, const Then<BatchEnding>& done);
    // Cancels its job.
    void disconnected(const Link& runner);
    // Whether Slurm's job is here, and waits for it.
    [[nodiscard]] bool is_awaited(const JobId& id) const;
    // Tells Slurm's jobs of those that have ended.
    void answer_runners();

private:
    struct Runner {
        const Link* link = nullptr;
        std::optional<Owner> owner;  // once it has the job
        Then<BatchEnding> done;
    };

    void look(const Then<>& done);
    void judge(const std::vector<StoredJob>& held, const SlurmQueue& queue, const Then<>& done);
    void submit(const StoredJob& job, const Then<>& done);
    void withdraw(const JobId& id, const Then<>& done);
    void claim(const JobId& id, const Owner& owner, const Then<>& done);

    Store& store_;
    Jobs& jobs_;
    std::function<void()> take_up_;
    std::set<JobId> in_slurm_;  // those that this host watches
    std::map<JobId, Runner> runners_;
    bool is_looking_ = false;
    bool was_woken_ = false;
    Source timer_;
};

}  // namespace cordon::collect
