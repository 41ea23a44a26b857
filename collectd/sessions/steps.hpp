// The steps that have not ended, by session. It numbers them in the order of their arrival, and
// ends sessions. An idle session has nothing here: it is only rows and blobs.
#pragma once

#include <map>
#include <set>

#include "collectd/sessions/session_table.hpp"
#include "collectd/store/store.hpp"
#include "common/lanes.hpp"

namespace cordon::collect {

class SessionSteps {
public:
    // `cancel` is called for each step of a session that is ended.
    SessionSteps(Store& store, std::function<void(const JobId&)> cancel)
        : store_{store}, cancel_{std::move(cancel)} {}

    // Calls `accept` once the session's earlier requests are dealt with, and its steps on other
    // hosts have ended. Later ones wait while the Turn lasts.
    void arrive(const SessionName& session, const Then<Lanes::Turn>& accept);
    [[nodiscard]] bool is_active(const SessionName& session) const;
    // The paths of its stored parts.
    [[nodiscard]] std::vector<std::string> blobs_in(const SessionName& session) const;
    // Throws Refusal if the session, as it is now, cannot take these inputs.
    void require_room(const SessionName& session, const std::vector<LocatedFile>& inputs,
                      const Limits& limits);
    [[nodiscard]] std::uint64_t next_number(const SessionName& session) const;

    // These three ignore a job that is no step.
    void add(const Submission& job);
    void remove(const Submission& job);
    // Throws unless the session's earlier steps have ended.
    void require_turn(const Submission& job) const;

    void end(const SessionName& session, const Then<EndedSession>& done);
    // Removes some of the sessions that have expired. Gives false if there was none.
    void expire(const Then<bool>& done);

private:
    [[nodiscard]] bool has(const Submission& job) const;
    // Its unfinished steps that another host or Slurm has, or that still wait for their inputs.
    [[nodiscard]] std::vector<JobId> steps_elsewhere(const SessionName& session) const;
    void await_others(const SessionName& session, Clock::time_point deadline, const Then<>& done);
    void erase(const SessionName& session, std::function<void(Database&)> remove,
               const Lanes::Turn& turn, const Then<>& done);

    Store& store_;
    std::function<void(const JobId&)> cancel_;
    Lanes lanes_;
    std::map<std::string, Source> awaiting_;                            // by id
    std::map<std::string, std::map<std::uint64_t, JobId>> unfinished_;  // by id, then number
};

}  // namespace cordon::collect
