#include "collectd/cluster.hpp"

#include "common/error_kinds.hpp"

namespace cordon::collect {
namespace {

// So that retention also reaches the workspaces that nobody uses any more.
constexpr std::chrono::minutes first_survey_after{1};
constexpr std::chrono::hours between_surveys{1};
constexpr std::chrono::seconds after_a_failed_survey{10};
constexpr std::chrono::seconds between_shipments{2};
constexpr std::chrono::minutes audit_copy_kept{10};
const Party shipping{"/shipping"};
const Party expiring{"/expiring"};

}  // namespace

Cluster::Cluster(Store& store, Jobs& jobs, std::function<void()> outage_changed)
    : store_{store},
      shared_{*store.shared},
      batch_{store, jobs, [this] { others_.take_up(); }},
      others_{store, jobs, batch_},
      heartbeat_{shared_,
                 store.policy.bucket.host_timeout,
                 {[this] { return others_.agenda(); },
                  [this, tell = std::move(outage_changed)] {
                      tell();
                      if (!is_cut_off()) survey_own_share();  // a host may have been lost meanwhile
                  },
                  [this] { survey_own_share(); }}},  // which finds the lost one's jobs
      cache_{store, jobs.steps()},
      move_{store},
      audit_reader_{store.database.path(), Database::Access::read},
      audit_shipper_{shared_.bucket, store.host},
      audit_copy_{shared_.bucket, store.directory + "/incoming/audit-copy.db"},
      next_survey_{Source::after(first_survey_after, [this] { survey_own_share(); })},
      next_shipment_{Source::after(between_shipments, [this] { ship_audit(); })} {
    shared_.replication.on_news = [this](const Owner& owner) { others_.follow(owner); };
    shared_.replication.on_fault = [this] { heartbeat_.hurry(); };
    jobs.on_deferred = [this] {
        others_.take_up();
        batch_.wake();
    };
}

bool Cluster::is_cut_off() const {
    return shared_.replication.outage() != nullptr;
}

void Cluster::survey_own_share() {
    survey(shared_, heartbeat_.share(), [this](const Result<Done>& surveyed) {
        log_failure("catch up with idle workspaces", surveyed.error());
        if (!surveyed.error() && heartbeat_.share().number == 0) expire_lost_audit();
        next_survey_ = Source::after(
            is_a<BucketFault>(surveyed.error()) ? Duration{after_a_failed_survey} : between_surveys,
            [this] { survey_own_share(); });
    });
}

void Cluster::expire_lost_audit() {
    const auto expire = [&bucket = shared_.bucket, live = heartbeat_.hosts(),
                         policy = store_.policy] {
        expire_orphaned_audit(bucket, live, [&](const std::string& tenant) {
            return whole_seconds(keeper_of(policy, tenant)->retention.audit);
        });
    };
    store_.background.run(expiring, expire, only_log("expire a lost host's audit log"));
}

void Cluster::ship_audit() {
    const auto ship = [this, is_cut_off = is_cut_off()] {
        audit_copy_.discard_if_unused_for(audit_copy_kept);
        if (is_cut_off) return true;
        shared_.membership.join();
        return audit_shipper_.ship(audit_reader_);
    };
    store_.background.run(shipping, ship, [this](Result<bool> has_caught_up) {
        log_failure("copy the audit log to the bucket", has_caught_up.error());
        const bool may_rest = has_caught_up.error() || has_caught_up.take();
        next_shipment_ =
            Source::after(may_rest ? between_shipments : Duration{}, [this] { ship_audit(); });
    });
}

void Cluster::report(const Then<BucketReport>& done) {
    const auto ask = [&shared = shared_, cached = cache_.bytes()] {
        shared.membership.join();
        return BucketReport{shared.membership.host(), describe_hosts(shared.bucket), cached,
                            shared.membership.is_moving()};
    };
    store_.background.run(administering, ask, done);
}

}  // namespace cordon::collect
