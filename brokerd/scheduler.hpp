// Decides which jobs may wait, and which runs next. It does no I/O and keeps no time.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "brokerd/shares.hpp"
#include "common/loop.hpp"
#include "common/policy/policy.hpp"

namespace cordon::broker {

using Ticket = std::uint64_t;

inline constexpr std::uint64_t tenant_queued_code = 32 * mib;
inline constexpr std::uint64_t host_queued_code = 128 * mib;

struct QueueFigures {
    std::uint64_t queued = 0;
    std::uint64_t running = 0;
    std::uint64_t busy = 0;  // refusals so far
};

class Scheduler {
public:
    struct Claim {
        std::string tenant;
        std::string workspace;
        std::uint64_t code_size = 0;
        std::string session;  // its jobs get their slots in order, and one at a time
        std::string size;
    };

    // What the memory limits of running jobs may add up to.
    void set_memory_cap(std::uint64_t bytes) { memory_cap_ = bytes; }
    // While it is paused, no job gets a slot.
    void set_paused(bool is_paused) { is_paused_ = is_paused; }
    // Gives the job a place in the queue, or throws Refusal `busy`.
    Ticket admit(const Claim& claim, const Policy& policy, Clock::time_point now);
    // For a job that will wait in another queue: only its tenant's rate can refuse it.
    void admit_elsewhere(const Claim& claim, const Policy& policy, Clock::time_point now);
    // A place for a job that was admitted before, and so is never refused.
    Ticket restore(const Claim& claim);
    // Gives a slot to a job that waits, if one can have it. Call it until none can.
    std::optional<Ticket> next(const Policy& policy);
    // Gives one to this job, whatever the limits: it runs already.
    void start(Ticket ticket, const Policy& policy);
    // Frees the job's place or slot. Does nothing the second time.
    void release(Ticket ticket);

    // From 1, in its tenant's queue for that size, as things stand. 0 unless it waits for a slot.
    [[nodiscard]] std::uint64_t position(Ticket ticket) const;
    [[nodiscard]] bool awaits_memory() const { return usual_.is_held_up || sized_.is_held_up; }
    [[nodiscard]] std::map<std::string, QueueFigures> figures() const;

private:
    // Of those that wait, the one with the fewest running jobs goes first, then the oldest turn.
    struct Standing {
        std::uint64_t running = 0;
        std::uint64_t turn = 0;
        bool operator<(const Standing& other) const {
            return running != other.running ? running < other.running : turn < other.turn;
        }
    };
    struct Workspace {
        Standing standing;
        std::set<Ticket> waiting;  // for a slot alone, and not for an earlier step
        std::uint64_t jobs = 0;
    };
    // What the members of a tenant, or of the host, share.
    struct Queue {
        Shares places;
        Shares code;
    };
    // A tenant's jobs of one size, or of none.
    struct Line {
        Standing standing;
        Queue queue;
        std::uint64_t waiting = 0;  // the sum of its workspaces'
        std::map<std::string, Workspace> workspaces;
    };
    struct Tenant {
        Shares this_minute;
        Clock::time_point minute_end;
        std::uint64_t busy = 0;
    };
    struct Needs {
        std::uint64_t memory = 0;
        std::uint64_t disk = 0;
    };
    // The host's jobs without a size, or those with one.
    struct Side {
        std::map<std::pair<std::string, std::string>, Line> lines;  // by tenant and size
        Queue queue;
        std::uint64_t running = 0;
        Needs held;
        bool is_held_up = false;  // the job whose turn it is does not fit
    };
    struct Entry {
        Claim claim;
        bool is_running = false;
        Needs held;  // from its start, whatever a reload changes
    };
    using SessionKey = std::array<std::string, 3>;

    Side& side_of(const Claim& claim) { return claim.size.empty() ? usual_ : sized_; }
    Line& line_of(const Claim& claim) { return side_of(claim).lines[{claim.tenant, claim.size}]; }
    void require_rate(const Claim& claim, const Policy& policy, Clock::time_point now);
    std::string obstacle(const Claim& claim, const Policy& policy);
    [[nodiscard]] std::uint64_t memory_for_sized(const Policy& policy) const;
    [[nodiscard]] Needs needs_of(const Claim& claim, const Policy& policy) const;
    [[nodiscard]] bool has_free_slot(const Side& side, const Policy& policy) const;
    [[nodiscard]] bool fits_among_sized(const Needs& needs, const Policy& policy) const;
    [[nodiscard]] bool fits(const Claim& claim, const Policy& policy) const;
    [[nodiscard]] std::optional<Ticket> first_in(const Side& side, const Policy& policy) const;
    void wait_for_slot(Ticket ticket);
    void leave_queue(Ticket ticket, const Claim& claim);
    void leave_session(Ticket ticket, const Claim& claim);

    Side usual_;
    Side sized_;
    std::map<std::string, Tenant> tenants_;
    std::map<SessionKey, std::set<Ticket>> sessions_;  // their steps that have not ended
    std::map<Ticket, Entry> entries_;
    std::uint64_t memory_cap_ = std::numeric_limits<std::uint64_t>::max();
    std::uint64_t memory_promised_ = 0;  // to a job with a size that waits only for usual ones
    bool is_paused_ = false;
    std::uint64_t clock_ = 0;  // numbers tickets and turns
};

}  // namespace cordon::broker
