#pragma once

#include "spawnd/gauges.hpp"
#include "spawnd/pool.hpp"

namespace cordon::spawnd {

struct Neighbours {
    Pool& pool;
    Upstream& collectd;
    Upstream& egressd;
};

// One job, from brokerd's request until its tree is gone and collectd has its result.
class Job : public Steps<Job> {
public:
    // `over` is called from the loop when the job's slot and uid are free.
    Job(RunJob request, SandboxSpec spec, Neighbours neighbours,
        std::function<void(const std::optional<Failure>&)> over);
    void start();
    void cancel() { stop(JobStatus::cancelled); }
    void fail(const std::string& reason);
    [[nodiscard]] bool is_stuck() const {
        return phase_ == Phase::reported && !tree_gone_ && alarmed_;
    }

private:
    enum class Phase { claiming, starting, running, dying, reported };

    void begin(Result<std::shared_ptr<Worker>> worker);
    void open_egress(Result<Done> begun);
    void release(Result<Done> opened);
    void watch();
    void exited(JobExited report);
    void lost_init();
    void stop(JobStatus status);
    void kill_tree();
    void tree_gone();
    void tree_stuck();
    void report();
    void reported(Result<Done> result);
    void read_gauges();
    void finish_if_over();

    RunJob request_;
    SandboxSpec spec_;
    Neighbours neighbours_;
    std::function<void(const std::optional<Failure>&)> over_;

    Phase phase_ = Phase::claiming;
    std::shared_ptr<Worker> worker_;
    std::optional<Gauges> gauges_;
    Fd egress_reports_;
    EndJob ending_;
    std::optional<Failure> failure_;
    bool tree_gone_ = false;
    bool collected_ = false;
    bool alarmed_ = false;
    Clock::time_point phase_began_ = Clock::now();
    Source deadline_;
    Source watch_;
};

}  // namespace cordon::spawnd
