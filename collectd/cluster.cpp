#include "collectd/cluster.hpp"

namespace cordon::collect {
namespace {

// So that retention also reaches the workspaces that nobody uses any more.
constexpr std::chrono::minutes first_survey_after{1};
constexpr std::chrono::hours between_surveys{1};

}  // namespace

Cluster::Cluster(Store& store, Jobs& jobs, std::function<void()> outage_changed)
    : store_{store},
      shared_{*store.shared},
      batch_{store, jobs, [this] { others_.take_up(); }},
      others_{store, jobs, batch_},
      heartbeat_{shared_, store.policy.bucket.host_timeout, [this] { return others_.agenda(); },
                 std::move(outage_changed)},
      cache_{store, jobs.steps()},
      move_{store},
      next_survey_{Source::after(first_survey_after, [this] { survey_own_share(); })} {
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
        next_survey_ = Source::after(between_surveys, [this] { survey_own_share(); });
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
