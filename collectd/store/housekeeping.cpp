#include "collectd/store/housekeeping.hpp"

#include <algorithm>

#include "collectd/audit/audit.hpp"
#include "collectd/bucket/compaction.hpp"
#include "collectd/failure.hpp"
#include "collectd/store/expiry.hpp"

namespace cordon::collect {
namespace {

constexpr Duration shortest_period = std::chrono::seconds{1};
constexpr Duration longest_period = std::chrono::minutes{1};

Duration period_for(const Policy& policy) {
    Duration period = longest_period;
    const auto fit = [&](const Retention& kept) {
        period = std::min({period, kept.files / 4, kept.jobs / 4, kept.quarantine / 4,
                           kept.audit / 4, kept.sessions / 4});
    };
    fit(policy.defaults->retention);
    for (const auto& [name, tenant] : policy.tenants) fit(tenant->retention);
    return std::max(period, shortest_period);
}

void expire_rows(Store& store, const std::string& table, const Then<bool>& done) {
    const std::optional<Owner> owner = owner_of_expired(store.database, table);
    if (!owner) return done(false);
    store.commits.commit(
        *owner,
        [table, owner](Database& database) {
            return delete_expired(database, table, *owner), true;
        },
        done);
}

}  // namespace

Housekeeping::Housekeeping(Store& store, Jobs& jobs)
    : store_{store},
      chores_{
          {"close interrupted jobs", [&](const auto& done) { jobs.close_interrupted(done); }},
          {"forget deleted blobs", [&](const auto& done) { store.blobs.forget_unused(done); }},
          {"sweep blobs", [&](const auto& done) { done(store.blobs.sweep()); }},
          {"remove expired files", [&](const auto& done) { store.files.expire(done); }},
          {"remove expired sets", [&](const auto& done) { expire_rows(store, "sets", done); }},
          {"remove expired sessions", [&](const auto& done) { jobs.steps().expire(done); }},
          {"remove expired jobs", [&](const auto& done) { expire_rows(store, "jobs", done); }},
          {"remove expired quarantine", [&](const auto& done) { store.quarantine.expire(done); }},
          {"shrink the quarantine",
           [&](const auto& done) {
               store.quarantine.shrink_to(store.policy.host.quarantine, done);
           }},
          {"remove expired audit records",
           [&](const auto& done) {
               expire_audit(store.database, store.commits, store.policy, done);
           }},
      } {
    if (store.shared) {
        chores_.push_back({"compact a workspace's log", [&](const auto& done) {
                               compact_one(*store.shared, store.database, done);
                           }});
    }
    work_on(0);
}

void Housekeeping::wake() {
    was_woken_ = true;
    if (!is_working_) rest({});
}

void Housekeeping::work_on(std::size_t chore) {
    if (chore == chores_.size()) return rest(was_woken_ ? Duration{} : period_for(store_.policy));
    is_working_ = true;
    if (chore == 0) was_woken_ = false;
    const Then<bool> done = [this, chore](Result<bool> did_some) {
        // A chore that fails, as on a full disk, must not keep the others from making room.
        log_failure(chores_[chore].action, did_some.error());
        !did_some.error() && did_some.take() ? rest(Duration{1}) : work_on(chore + 1);
    };
    step(done, chores_[chore].take_step)(done);
}

void Housekeeping::rest(Clock::duration pause) {
    is_working_ = false;
    timer_ = Source::after(pause, [this] { work_on(0); });
}

}  // namespace cordon::collect
