// cordon-spawnd, the only part of Cordon that runs as root. Daemon::accept() lists all that it can
// be asked. It passes on code and output as descriptors, and never reads them.

#include <algorithm>
#include <csignal>

#include "common/launch_paths.hpp"
#include "common/log.hpp"
#include "common/service.hpp"
#include "spawnd/job.hpp"
#include "spawnd/policy.hpp"

namespace cordon::spawnd {
namespace {

// Twice what may run at once.
constexpr std::size_t max_jobs = 2048;

class Daemon {
    void accept(Fd socket) {
        const uid_t peer = peer_uid(socket);
        if (peer != broker_uid_ && peer != 0) {
            return log::warning("turned away uid " + std::to_string(peer));
        }
        clients_.remove_if([](const auto& client) { return !client->is_open(); });
        Link& link = *clients_.emplace_back(Link::open(std::move(socket), "a client"));

        if (peer == broker_uid_) {
            link.on<RunJob>([this](RunJob request) { add(std::move(request)); });
            link.on<KillJob>([this](const KillJob& request) {
                for (const auto& job : jobs_) {
                    if (job->request().job == request.job) job->stop(Stop::cancellation);
                }
            });
            link.on<ExpectTenant>([this](const ExpectTenant& notice) {
                // If it is refused, the tenant's first job will be told.
                attempt([&] { pool_.expect(spec_for(policy_, notice.tenant, "")); });
            });
        } else {
            link.serve<GetPoolStatus>([this](auto, const auto& done) { done(status()); });
            link.serve<ReloadPolicy>([this](auto, const auto& done) {
                reload();
                done(Done{});
            });
        }
    }

    void add(RunJob request) {
        if (jobs_.size() == max_jobs) throw ProtocolError{"too many jobs"};
        jobs_.push_back(
            std::make_shared<Job>(std::move(request), pool_, collectd_, egressd_, [this] {
                if (jobs_.remove_if(std::mem_fn(&Job::is_over)) == 0) return;
                start_waiting();
                pool_.refill();
            }));
        start_waiting();
    }

    // brokerd keeps to these limits, but is not trusted to, and cannot see when a tree is gone.
    [[nodiscard]] bool has_slot_for(const SandboxSpec& spec) const {
        std::uint64_t of_host = 0;
        std::uint64_t of_size = 0;
        std::uint64_t disk = spec.output.disk + spec.scratch.disk;
        for (const auto& job : jobs_) {
            const SandboxSpec& other = job->spec();
            if (!job->has_slot() || other.size.empty() != spec.size.empty()) continue;
            ++of_host;
            if (other.tenant == spec.tenant && other.size == spec.size) ++of_size;
            disk += other.output.disk + other.scratch.disk;
        }
        return of_host < (spec.size.empty() ? policy_.concurrent_jobs : policy_.sized_jobs) &&
               of_size < spec.limits.concurrent_jobs && disk <= policy_.scratch;
    }

    void start_waiting() {
        for (const auto& job : jobs_) {
            if (job->has_slot()) continue;
            const auto error = attempt([&] {
                const auto spec = spec_for(policy_, job->request().tenant, job->request().size);
                if (has_slot_for(spec)) job->start(spec);
            });
            if (error) job->fail(error);
        }
    }

    void reload() {
        policy_ = read_policy();
        pool_.close_if([this](const SandboxSpec& spec) {
            SandboxSpec wanted;
            attempt([&] { wanted = spec_for(policy_, spec.tenant, spec.size); });
            return spec != wanted;
        });
        start_waiting();
        pool_.refill();
    }

    void lose_collectd() {
        for (const auto& job : jobs_) job->abandon();
        pool_.discard_workers();
        if (!jobs_.empty()) clients_.clear();  // brokerd then sends those again that are queued
    }

    [[nodiscard]] PoolStatus status() const {
        PoolStatus status = pool_.status();
        status.jobs = std::ranges::count_if(jobs_, &Job::has_slot);
        status.stuck_jobs = std::ranges::count_if(jobs_, &Job::is_stuck);
        return status;
    }

    uid_t broker_uid_ = account_of(paths::broker_user).uid;
    SpawnPolicy policy_ = read_policy(at_start);
    Source hangup_ = reload_on_hangup([this] { reload(); });
    Upstream collectd_{"collectd", paths::collect_socket, small_message,
                       [this](Link& link) { link.on_close([this] { lose_collectd(); }); }};
    Upstream egressd_{"egressd", paths::egress_socket};
    Listener listener_{[this](Fd socket) { accept(std::move(socket)); }};
    Pool pool_{policy_, collectd_};
    std::list<std::shared_ptr<Job>> jobs_;  // the oldest first
    std::list<std::shared_ptr<Link>> clients_;
};

}  // namespace
}  // namespace cordon::spawnd

int main() {
    return cordon::run_daemon([] {
        if (std::signal(SIGCHLD, SIG_IGN) == SIG_ERR) cordon::throw_errno("ignore SIGCHLD");
        cordon::spawnd::Daemon daemon;  // whose children the kernel now reaps
        cordon::serve_until_stopped();
    });
}
