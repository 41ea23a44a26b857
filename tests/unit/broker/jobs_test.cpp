// brokerd's view of the queue when there is a bucket, with a collectd and a spawnd that the test
// plays.
#include <sys/epoll.h>

#include "brokerd/job_wait.hpp"
#include "common/mcp/client.hpp"
#include "common/protocol/spawn.hpp"
#include "tests/unit/broker/front.hpp"
#include "tests/unit/listening.hpp"
#include "tests/unit/scratch_tree.hpp"

namespace cordon::broker {
namespace {

using mcp::Json;
using mcp::run_until;

struct PlayedDaemon {
    PlayedDaemon(const std::filesystem::path& path, const std::function<void(Link&)>& prepare)
        : listener{test::listen_at(path)},
          watch{Source::watch(listener, EPOLLIN, [this, prepare](auto) {
              link = Link::open(Fd{::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)}, "");
              prepare(*link);
          })} {}

    Fd listener;
    Source watch;
    std::shared_ptr<Link> link;
};

struct HostWithBucket {
    HostWithBucket() {
        tenant->sizes["large"].limits = tenant->limits;
        policy.defaults = tenant;
        policy.bucket.name = "cordon";
        policy.batch.sizes = {{"large", ""}};
        front.greet();
        settle();
    }
    HostWithBucket(const HostWithBucket&) = delete;
    HostWithBucket& operator=(const HostWithBucket&) = delete;
    ~HostWithBucket() {
        front.session.reset();
        settle();
    }

    static void settle() {
        while (sd_event_run(event_loop(), 0) > 0) {
        }
    }

    void play_collectd(Link& link) {
        link.serve<GetQueue>([this](auto, const auto& done) { done(queue); });
        link.serve<CreateJob>([this](const CreateJob& job, const Then<>& done) {
            if (job.size.empty()) queue.jobs.push_back({job.id, owner});
            creation = done;
            if (!is_slow_to_create) done(Done{});
        });
        link.serve<GetJob>([this](const GetJob& asked, const auto& done) {
            ++look_ups;
            if (!status) throw Refusal{"unavailable", "The bucket is away."};
            done(JobRecord{.id = asked.id, .outcome = {.status = *status}});
        });
        link.on<CancelJob>([this](const CancelJob& told) { cancelled.push_back(told.id); });
    }

    void listen_to_collectd(Link& link) {
        link.on<QueueChanged>([this](auto) { jobs.on_queue_changed(); });
        link.on_close([this] { jobs.on_store_lost(); });
    }

    JobId submit(const std::string& size = "") {
        JobId id = JobId::random();
        jobs.submit({.owner = owner, .id = id, .program = sealed_file("code"), .size = size}, 4,
                    [](const auto&) {});
        settle();
        return id;
    }

    void announce() {
        collectd.link->notify(QueueChanged{});
        settle();
    }

    Request request_for(const std::string& tool) {
        const Json params{
            {"name", tool}, {"arguments", {{"job_id", "any"}}}, {"_meta", {{"progressToken", 1}}}};
        return {
            front.pass(mcp::message(1, "tools/call", params)), owner, tenant, store, jobs, images};
    }

    Json next_progress() { return front.next().at("params").at("message"); }
    Json result() {
        while (true) {
            if (const Json line = front.next(); line.contains("result"))
                return mcp::object_in(line.at("result"));
        }
    }

    Json look_at(const JobId& id) {
        JobWait::for_job(request_for("get_job"), id, {});
        return result();
    }

    Owner owner{"uid:1"};
    std::shared_ptr<TenantPolicy> tenant = std::make_shared<TenantPolicy>();
    Policy policy;

    cordon::Queue queue;
    std::optional<JobStatus> status = JobStatus::queued;  // of any job; none if GetJob fails
    bool is_slow_to_create = false;
    Then<> creation;
    int look_ups = 0;
    std::vector<JobId> cancelled;
    std::vector<JobId> sent;

    test::ScratchTree tree;
    PlayedDaemon collectd{tree.top / "collect", [this](Link& link) { play_collectd(link); }};
    PlayedDaemon spawnd{tree.top / "spawn", [this](Link& link) {
                            link.on<RunJob>([this](const RunJob& run) { sent.push_back(run.job); });
                            link.on<KillJob>([](auto) {});
                        }};
    Store store{Upstream{"collectd", tree.top / "collect", large_message,
                         [this](Link& link) { listen_to_collectd(link); }}};
    Upstream spawner{"spawnd", tree.top / "spawn"};
    Jobs jobs{policy, store, spawner};
    Images images{tree.top};
    mcp::Front front;
};

constexpr std::chrono::minutes long_wait{10};

}  // namespace

TEST_CASE_FIXTURE(HostWithBucket, "no job starts during an outage, and each says why") {
    const JobId refused = submit();
    queue.is_cut_off = true;
    announce();
    const JobId later = submit();
    CHECK(sent == std::vector{refused});
    CHECK(jobs.status(refused) == JobStatus::queued);
    CHECK(look_at(later).at("waiting_for") == "bucket");
    CHECK_FALSE(jobs.is_draining());

    queue.is_cut_off = false;
    announce();
    CHECK(sent == std::vector{refused, refused, later});
}

TEST_CASE_FIXTURE(HostWithBucket, "a job is sent again after an outage that was never read") {
    const JobId begun = submit();
    const JobId refused = submit();
    queue.jobs.front().has_started = true;
    announce();
    CHECK(sent == std::vector{begun, refused, refused});
}

TEST_CASE_FIXTURE(HostWithBucket, "a job that leaves the queue gives its slot back") {
    tenant->limits.concurrent_jobs = 1;
    const JobId taken_over = submit();
    const JobId next = submit();
    JobWait::for_job(request_for("get_job"), taken_over, long_wait);
    settle();
    queue.jobs.erase(queue.jobs.begin());
    announce();
    CHECK(sent == std::vector{taken_over, next});
    status = JobStatus::ok;
    CHECK(result().at("status") == "ok");
}

TEST_CASE_FIXTURE(HostWithBucket, "a job for Slurm gets a slot only once a node has claimed it") {
    const JobId id = submit("large");
    announce();
    CHECK(sent.empty());
    CHECK(jobs.figures().at(owner.tenant).queued == 0);
    queue.jobs.push_back({.id = id, .owner = owner, .size = "large"});
    announce();
    CHECK(sent == std::vector{id});
}

TEST_CASE_FIXTURE(HostWithBucket, "what befalls a job for Slurm while it is created is heeded") {
    is_slow_to_create = true;
    const JobId id = submit("large");
    queue.jobs.push_back({.id = id, .owner = owner, .size = "large"});
    announce();
    CHECK(sent.empty());
    SUBCASE("a claim") {
        creation(Done{});
        settle();
        CHECK(sent == std::vector{id});
    }
    SUBCASE("a cancellation") {
        jobs.cancel(id);
        queue.jobs.clear();
        settle();
        cancelled.clear();  // too early for collectd
        creation(Done{});
        settle();
        CHECK(cancelled == std::vector{id});
        CHECK(sent.empty());
    }
}

TEST_CASE_FIXTURE(HostWithBucket, "jobs for Slurm count against the rate") {
    tenant->sizes["large"].limits.jobs_per_minute = 1;
    submit("large");
    CHECK_THROWS_WITH(submit("large"), doctest::Contains("jobs_per_minute"));
}

TEST_CASE_FIXTURE(HostWithBucket, "another host's job is polled, whatever holds up this host") {
    queue.is_draining = true;
    announce();
    const JobId id = JobId::random();
    const Json seen = look_at(id);
    CHECK_FALSE(seen.contains("queue_position"));
    CHECK_FALSE(seen.contains("waiting_for"));

    JobWait::for_job(request_for("get_job"), id, long_wait);
    CHECK(next_progress() == "queued");
    status = JobStatus::running;
    while (next_progress() != "running") REQUIRE(look_ups < 50);
    status = JobStatus::ok;
    CHECK(result().at("status") == "ok");
}

TEST_CASE_FIXTURE(HostWithBucket, "cancel_job waits for the end of another host's job") {
    status = JobStatus::running;
    cancel_job(request_for("cancel_job"));
    run_until([&] { return look_ups > 2; });
    CHECK(cancelled.size() == 1);
    status = JobStatus::cancelled;
    CHECK(result().at("status") == "cancelled");
}

TEST_CASE_FIXTURE(HostWithBucket, "a wait outlasts an outage") {
    JobWait::for_job(request_for("get_job"), JobId::random(), long_wait);
    run_until([&] { return look_ups == 1; });
    status.reset();
    run_until([&] { return look_ups == 3; });
    status = JobStatus::ok;
    CHECK(result().at("status") == "ok");
}

TEST_CASE_FIXTURE(HostWithBucket, "a caller whose wait ends in an outage learns the job's id") {
    status.reset();
    const JobId id = JobId::random();
    JobWait::for_new_job(request_for("get_job"), {.owner = owner, .id = id}, "code", {});
    const Json error = result().at("error");
    CHECK(error.at("code") == "unavailable");
    CHECK(error.at("message") == "The bucket is away. Ask get_job about " + id.str() + ".");
}

TEST_CASE_FIXTURE(HostWithBucket, "an idle host hears of a job that a restarted collectd has") {
    queue.jobs.push_back({JobId::random(), owner});
    collectd.link.reset();
    run_until([&] { return !sent.empty(); });
    CHECK(sent.front() == queue.jobs.front().id);
}

}  // namespace cordon::broker
