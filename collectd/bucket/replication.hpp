// The loop's way to the workspaces' logs. Each workspace has one exchange with the bucket under way
// at a time, and all that is asked of it meanwhile shares the next.
#pragma once

#include "collectd/bucket/publication.hpp"

namespace cordon::collect {

// Waiting for the bucket takes none of the threads of a tenant's other work.
inline Party awaiting_bucket(const Party& party, std::string_view for_what) {
    return {party.tenant + '/' + std::string{for_what}, party.workspace};
}

class Replication {
public:
    // From now on, `backing.commits` sends a workspace's changes here.
    Replication(const Backing& backing, Threads& background);

    // `done` is called once the rows have all that any host had been told was stored.
    void sync(const Owner& owner, Then<> done);
    // A few at a time. The error is the first of any.
    void sync_each(std::vector<Owner> owners, const Then<>& done);
    // `work` has the replica to itself, on a thread, once it has caught up.
    void work_on(const Owner& owner, std::function<void(Replica&)> work, Then<> done);

    // While there is an outage, everything fails with it at once.
    void set_outage(std::exception_ptr outage) { outage_ = std::move(outage); }
    [[nodiscard]] const std::exception_ptr& outage() const { return outage_; }

    [[nodiscard]] Clock::time_point last_success() const { return last_success_; }

    // Called when a workspace's rows have changed by catching up, before any sync() is answered.
    std::function<void(const Owner&)> on_news = [](const Owner&) {};
    std::function<void()> on_fault = [] {};

private:
    struct Task {
        std::function<void(Replica&)> work;
        Then<> done;
    };
    struct Round {
        Committer::Group commits;
        std::vector<Then<>> syncs;
        std::vector<Task> tasks;
    };
    struct Lane {
        Replica replica;
        Round next;
        bool is_busy = false;
    };

    Lane& lane_of(const Owner& owner);
    void start_round(Lane& lane);
    void end_round(Lane& lane, Round& round, Result<Aftermath> result);
    void see_to(const Owner& owner, Aftermath aftermath);

    const Backing& backing_;
    Threads& background_;
    std::map<std::pair<std::string, std::string>, Lane> lanes_;
    std::exception_ptr outage_;
    Clock::time_point last_success_;
};

}  // namespace cordon::collect
