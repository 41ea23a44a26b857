#include "collectd/sessions/steps.hpp"

#include "collectd/after_all.hpp"
#include "collectd/jobs/holding.hpp"
#include "collectd/sessions/staged_step.hpp"
#include "collectd/store/calendar.hpp"

namespace cordon::collect {
namespace {

constexpr std::size_t sessions_expired_at_once = 16;
constexpr std::chrono::seconds patience_with_other_steps{40};
constexpr std::chrono::milliseconds between_looks_at_steps{100};
constexpr std::uint64_t input_overhead = 512;  // two rows, as in the store's triggers

std::string session_id_of(const Submission& job) {
    return SessionName{job.owner, job.record.step.value().session}.id();
}

}  // namespace

void SessionSteps::arrive(const SessionName& session, const Then<Lanes::Turn>& accept) {
    const auto deadline = Clock::now() + patience_with_other_steps;
    lanes_.enter(
        session.id(), step(accept, [this, session, deadline, accept](const Lanes::Turn& turn) {
            await_others(session, deadline, step(accept, [accept, turn] { accept(turn); }));
        }));
}

std::vector<JobId> SessionSteps::steps_elsewhere(const SessionName& session) const {
    std::vector<JobId> ids;
    if (!store_.shared) return ids;
    for (const StoredJob& job :
         holding::unfinished_steps(store_.database, session.owner, session.name)) {
        if (!has(job)) ids.push_back(job.record.id);
    }
    return ids;
}

void SessionSteps::await_others(const SessionName& session, Clock::time_point deadline,
                                const Then<>& done) {
    const std::vector<JobId> others = steps_elsewhere(session);
    if (others.empty()) return done(Done{});
    if (Clock::now() > deadline) {
        throw Refusal{"busy", "An earlier step of this session, the job " + others.back().str() +
                                  ", has not ended. Wait for it with get_job, or cancel it, and "
                                  "then send this step again."};
    }
    const auto look_again = step(done, [=, this] { await_others(session, deadline, done); });
    awaiting_[session.id()] = Source::after(between_looks_at_steps, [this, session, look_again] {
        store_.catch_up(session.owner, look_again);
        awaiting_.erase(session.id());
    });
}

bool SessionSteps::is_active(const SessionName& session) const {
    return unfinished_.contains(session.id()) || lanes_.is_busy(session.id());
}

std::vector<std::string> SessionSteps::blobs_in(const SessionName& session) const {
    return blobs_of(session.owner, session_table::parts_of(store_.database, session));
}

void SessionSteps::require_room(const SessionName& session, const std::vector<LocatedFile>& inputs,
                                const Limits& limits) {
    std::uint64_t rows = next_number(session) == 1 ? charge_for(0) : 0;
    if (!inputs.empty()) {
        Parts parts = session_table::parts_of(store_.database, session);
        add_inputs(parts, parts_from(inputs), limits);
        for (const FileInfo& file : inputs) rows += input_overhead + 2 * file.name.size();
    }
    if (rows > 0) store_.quota.reserve(session.owner, limits, rows);
}

std::uint64_t SessionSteps::next_number(const SessionName& session) const {
    const auto found = unfinished_.find(session.id());
    return 1 + (found != unfinished_.end() ? found->second.rbegin()->first
                                           : session_table::steps_of(store_.database, session));
}

void SessionSteps::add(const Submission& job) {
    if (job.record.step) unfinished_[session_id_of(job)][job.record.step->number] = job.record.id;
}

bool SessionSteps::has(const Submission& job) const {
    const auto session = job.record.step ? unfinished_.find(session_id_of(job)) : unfinished_.end();
    if (session == unfinished_.end()) return false;
    const auto found = session->second.find(job.record.step->number);
    return found != session->second.end() && found->second == job.record.id;
}

void SessionSteps::remove(const Submission& job) {
    if (!has(job)) return;
    const auto session = unfinished_.find(session_id_of(job));
    session->second.erase(job.record.step->number);
    if (session->second.empty()) unfinished_.erase(session);
}

void SessionSteps::require_turn(const Submission& job) const {
    if (!job.record.step) return;
    if (!has(job) || unfinished_.at(session_id_of(job)).begin()->second != job.record.id)
        throw Refusal{"unavailable", "an earlier step of its session has not ended"};
}

// The blobs go with their last pins: these, unless a step still runs.
void SessionSteps::erase(const SessionName& session, std::function<void(Database&)> remove,
                         const Lanes::Turn& turn, const Then<>& done) {
    const auto pins = std::make_shared<std::vector<Blobs::Pin>>();
    for (const std::string& blob : blobs_in(session)) pins->push_back(store_.blobs.pin(blob));
    store_.commits.commit(session.owner, std::move(remove), step(done, [this, pins, turn, done] {
                              pins->clear();
                              store_.commits.shred_deleted();
                              done(Done{});
                          }));
}

void SessionSteps::end(const SessionName& session, const Then<EndedSession>& done) {
    const auto end_now = [this, session, done](const Lanes::Turn& turn) {
        if (next_number(session) == 1 && steps_elsewhere(session).empty()) {
            throw Refusal{"not_found", "There is no session of this name. It may have expired."};
        }
        EndedSession ended;
        std::set<JobId> here;
        if (const auto steps = unfinished_.extract(session.id())) {
            for (const auto& [number, job] : steps.mapped()) cancel_(*here.insert(job).first);
            ended.running = {steps.mapped().begin()->second};
        }
        const auto remove =
            [session, here,
             policy = keeper_of(store_.policy, session.owner.tenant)](Database& database) {
                for (const StoredJob& job :
                     holding::unfinished_steps(database, session.owner, session.name)) {
                    if (!job.host.empty() && !here.contains(job.record.id))
                        holding::cancel(database, job.record.id, *policy);
                }
                session_table::remove(database, session, {"session_ended", session.owner});
            };
        erase(session, remove, turn, step(done, [ended, done] { done(ended); }));
    };
    lanes_.enter(session.id(), step(done, end_now));
}

void SessionSteps::expire(const Then<bool>& done) {
    std::vector<SessionName> due =
        session_table::expired(store_.database, unfinished_.size() + sessions_expired_at_once);
    std::erase_if(due, [this](const SessionName& session) {
        return is_active(session) ||
               !holding::unfinished_steps(store_.database, session.owner, session.name).empty();
    });
    if (due.empty()) return done(false);
    due.resize(std::min(due.size(), sessions_expired_at_once));
    const Then<> erased = after_all(due.size(), step(done, [done] { done(true); }));
    for (const SessionName& session : due) {
        // Another host may have used it since.
        const auto remove = [session](Database& database) {
            const auto& [owner, name] = session;
            if (session_table::has_expired(database, session) &&
                holding::unfinished_steps(database, owner, name).empty()) {
                session_table::remove(database, session,
                                      {"session_expired", owner.tenant, owner.workspace});
            }
        };
        lanes_.enter(session.id(), step(erased, [&](const Lanes::Turn& turn) {
                         erase(session, remove, turn, erased);
                     }));
    }
}

}  // namespace cordon::collect
