#include "brokerd/scheduler.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "common/error.hpp"
#include "common/footprint.hpp"

namespace cordon::broker {
namespace {

// A reload may have removed the tenant. Its jobs move on, for spawnd to refuse.
const TenantPolicy& rules_of(const Policy& policy, const std::string& tenant) {
    const TenantPolicyPtr found = policy.find(tenant);
    return *(found ? found : policy.defaults);
}

std::array<std::string, 3> session_of(const Scheduler::Claim& claim) {
    return {claim.tenant, claim.workspace, claim.session};
}

}  // namespace

// The rest is kept for jobs without a size: a quarter, or if that is more one such job, up to half.
std::uint64_t Scheduler::memory_for_sized(const Policy& policy) const {
    return memory_cap_ -
           std::clamp(footprint_of(*policy.defaults).memory, memory_cap_ / 4, memory_cap_ / 2);
}

// A limit above the cap cannot be kept free anyway, and must not keep everyone else out.
Scheduler::Needs Scheduler::needs_of(const Claim& claim, const Policy& policy) const {
    const Footprint job = footprint_of(rules_of(policy, claim.tenant), claim.size);
    if (!claim.size.empty()) return {std::min(job.memory, memory_for_sized(policy)), job.disk()};
    return {job.memory <= memory_cap_ ? job.memory : std::min(memory_cap_ / 2 + 1, memory_cap_)};
}

bool Scheduler::has_free_slot(const Side& side, const Policy& policy) const {
    const HostPolicy& host = policy.host;
    return !is_paused_ &&
           side.running < (&side == &sized_ ? host.sized_jobs : host.concurrent_jobs);
}

bool Scheduler::fits_among_sized(const Needs& needs, const Policy& policy) const {
    return sized_.held.memory + needs.memory <= memory_for_sized(policy) &&
           sized_.held.disk + needs.disk <= policy.host.scratch;
}

bool Scheduler::fits(const Claim& claim, const Policy& policy) const {
    const Needs needs = needs_of(claim, policy);
    const std::uint64_t all = usual_.held.memory + sized_.held.memory + needs.memory;
    if (!claim.size.empty()) return all <= memory_cap_ && fits_among_sized(needs, policy);
    // A usual job never waits for hours, even if that overbooks the memory.
    return all + memory_promised_ <= memory_cap_ || (usual_.running == 0 && sized_.running > 0);
}

void Scheduler::require_rate(const Claim& claim, const Policy& policy, Clock::time_point now) {
    Tenant& tenant = tenants_[claim.tenant];
    if (now >= tenant.minute_end) {
        tenant.this_minute = {};
        tenant.minute_end = now + std::chrono::minutes{1};
    }
    const auto rate = rules_of(policy, claim.tenant).limits_of(claim.size).jobs_per_minute;
    if (tenant.this_minute.admits(claim.workspace, 1, rate)) return;
    ++tenant.busy;
    const auto left = std::chrono::ceil<std::chrono::seconds>(tenant.minute_end - now);
    throw Refusal{
        "busy",
        fmt::format("This tenant may start {} jobs a minute (jobs_per_minute); try again in {} s.",
                    rate, left.count())};
}

// Empty if there is none.
std::string Scheduler::obstacle(const Claim& claim, const Policy& policy) {
    const Limits& limits = rules_of(policy, claim.tenant).limits_of(claim.size);
    const Side& side = side_of(claim);
    const Line& line = line_of(claim);
    const Queue& queue = line.queue;
    const bool has_slot = has_free_slot(side, policy) && !sessions_.contains(session_of(claim)) &&
                          line.standing.running + line.waiting < limits.concurrent_jobs &&
                          !side.is_held_up && fits(claim, policy);
    if (has_slot) return {};
    if (!queue.places.admits(claim.workspace, 1, limits.queued_jobs) ||
        !queue.code.admits(claim.workspace, claim.code_size, tenant_queued_code)) {
        return fmt::format(
            "This tenant's queue {}is full (concurrent_jobs is {}, queued_jobs {}); wait for a job "
            "to end, or cancel one, and try again.",
            claim.size.empty() ? "" : "for that size ", limits.concurrent_jobs, limits.queued_jobs);
    }
    const auto host_admits = [&](const Shares& shares, std::uint64_t amount, std::uint64_t limit) {
        return shares.admits(claim.tenant, amount, limit) ||
               (!queue.places.is_held_by(claim.workspace) && shares.admits_newcomer(amount, limit));
    };
    if (!host_admits(side.queue.places, 1, policy.host.queued_jobs) ||
        !host_admits(side.queue.code, claim.code_size, host_queued_code)) {
        return "This host's queue is full; try again in a few seconds.";
    }
    return {};
}

Ticket Scheduler::admit(const Claim& claim, const Policy& policy, Clock::time_point now) {
    require_rate(claim, policy, now);
    Tenant& tenant = tenants_.at(claim.tenant);
    if (const std::string reason = obstacle(claim, policy); !reason.empty()) {
        ++tenant.busy;
        throw Refusal{"busy", reason};
    }
    tenant.this_minute.take(claim.workspace, 1);
    return restore(claim);
}

void Scheduler::admit_elsewhere(const Claim& claim, const Policy& policy, Clock::time_point now) {
    require_rate(claim, policy, now);
    tenants_.at(claim.tenant).this_minute.take(claim.workspace, 1);
}

Ticket Scheduler::restore(const Claim& claim) {
    Line& line = line_of(claim);
    const Ticket ticket = ++clock_;
    entries_[ticket] = {claim};
    if (line.workspaces.empty()) line.standing.turn = ticket;
    const Workspace newcomer{.standing = {.turn = ticket}};
    ++line.workspaces.try_emplace(claim.workspace, newcomer).first->second.jobs;
    if (!sessions_.contains(session_of(claim))) wait_for_slot(ticket);
    if (!claim.session.empty()) sessions_[session_of(claim)].insert(ticket);
    line.queue.places.take(claim.workspace, 1);
    line.queue.code.take(claim.workspace, claim.code_size);
    side_of(claim).queue.places.take(claim.tenant, 1);
    side_of(claim).queue.code.take(claim.tenant, claim.code_size);
    return ticket;
}

void Scheduler::wait_for_slot(Ticket ticket) {
    const Claim& claim = entries_.at(ticket).claim;
    Line& line = line_of(claim);
    if (line.workspaces.at(claim.workspace).waiting.insert(ticket).second) ++line.waiting;
}

std::optional<Ticket> Scheduler::first_in(const Side& side, const Policy& policy) const {
    if (!has_free_slot(side, policy)) return std::nullopt;
    const Line* line = nullptr;
    for (const auto& [key, candidate] : side.lines) {
        const bool can_start =
            candidate.waiting > 0 &&
            candidate.standing.running <
                rules_of(policy, key.first).limits_of(key.second).concurrent_jobs;
        if (can_start && (line == nullptr || candidate.standing < line->standing))
            line = &candidate;
    }
    if (line == nullptr) return std::nullopt;
    const Workspace* workspace = &line->workspaces.begin()->second;
    for (const auto& [name, candidate] : line->workspaces) {
        if (candidate.waiting.empty()) continue;
        if (workspace->waiting.empty() || candidate.standing < workspace->standing) {
            workspace = &candidate;
        }
    }
    return *workspace->waiting.begin();
}

// Smaller jobs wait behind one that does not fit, or a stream of them would keep it out for ever.
std::optional<Ticket> Scheduler::next(const Policy& policy) {
    memory_promised_ = 0;
    for (Side* side : {&sized_, &usual_}) {
        const std::optional<Ticket> ticket = first_in(*side, policy);
        side->is_held_up = ticket && !fits(entries_.at(*ticket).claim, policy);
        if (!ticket) continue;
        if (!side->is_held_up) {
            start(*ticket, policy);
            return ticket;
        }
        const Needs needs = needs_of(entries_.at(*ticket).claim, policy);
        if (side == &sized_ && fits_among_sized(needs, policy)) memory_promised_ = needs.memory;
    }
    return std::nullopt;
}

void Scheduler::start(Ticket ticket, const Policy& policy) {
    Entry& entry = entries_.at(ticket);
    Side& side = side_of(entry.claim);
    Line& line = line_of(entry.claim);
    entry.held = needs_of(entry.claim, policy);
    side.held = {side.held.memory + entry.held.memory, side.held.disk + entry.held.disk};
    leave_queue(ticket, entry.claim);
    entry.is_running = true;
    ++side.running;
    for (Standing* standing :
         {&line.standing, &line.workspaces.at(entry.claim.workspace).standing}) {
        *standing = {standing->running + 1, ++clock_};
    }
}

void Scheduler::leave_queue(Ticket ticket, const Claim& claim) {
    Line& line = line_of(claim);
    line.waiting -= line.workspaces.at(claim.workspace).waiting.erase(ticket);
    line.queue.places.give_back(claim.workspace, 1);
    line.queue.code.give_back(claim.workspace, claim.code_size);
    side_of(claim).queue.places.give_back(claim.tenant, 1);
    side_of(claim).queue.code.give_back(claim.tenant, claim.code_size);
}

void Scheduler::leave_session(Ticket ticket, const Claim& claim) {
    const auto session = sessions_.find(session_of(claim));
    if (session == sessions_.end()) return;
    std::set<Ticket>& steps = session->second;
    steps.erase(ticket);
    if (steps.empty()) {
        sessions_.erase(session);
    } else if (!entries_.at(*steps.begin()).is_running) {
        wait_for_slot(*steps.begin());
    }
}

void Scheduler::release(Ticket ticket) {
    const auto released = entries_.extract(ticket);
    if (released.empty()) return;
    const auto& [claim, was_running, held] = released.mapped();
    Side& side = side_of(claim);
    Line& line = line_of(claim);
    Workspace& workspace = line.workspaces.at(claim.workspace);
    if (!was_running) {
        leave_queue(ticket, claim);
    } else {
        --side.running;
        side.held = {side.held.memory - held.memory, side.held.disk - held.disk};
        // To the back of the line, behind whoever came while the job ran.
        for (Standing* standing : {&line.standing, &workspace.standing}) {
            *standing = {standing->running - 1, ++clock_};
        }
    }
    leave_session(ticket, claim);
    if (--workspace.jobs == 0) line.workspaces.erase(claim.workspace);
}

// Workspaces take turns, so each other one gets a job in before each of this one's.
std::uint64_t Scheduler::position(Ticket ticket) const {
    const Claim& claim = entries_.at(ticket).claim;
    const Line& line = (claim.size.empty() ? usual_ : sized_).lines.at({claim.tenant, claim.size});
    const Workspace& own = line.workspaces.at(claim.workspace);
    if (!own.waiting.contains(ticket)) return 0;
    const std::uint64_t rounds = std::distance(own.waiting.begin(), own.waiting.find(ticket));
    std::uint64_t position = 1;
    for (const auto& [name, workspace] : line.workspaces) {
        const std::uint64_t turns = rounds + (workspace.standing < own.standing ? 1 : 0);
        position += std::min<std::uint64_t>(workspace.waiting.size(), turns);
    }
    return position;
}

std::map<std::string, QueueFigures> Scheduler::figures() const {
    std::map<std::string, QueueFigures> figures;
    for (const auto& [name, tenant] : tenants_) figures[name].busy = tenant.busy;
    for (const Side* side : {&usual_, &sized_}) {
        for (const auto& [key, line] : side->lines) {
            figures[key.first].queued += line.queue.places.total();
            figures[key.first].running += line.standing.running;
        }
    }
    return figures;
}

}  // namespace cordon::broker
