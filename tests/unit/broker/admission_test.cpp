// Who gets in, and whose job runs next.
#include <doctest/doctest.h>

#include <array>
#include <random>

#include "brokerd/scheduler.hpp"
#include "common/error.hpp"
#include "common/tenancy.hpp"

using namespace cordon;
using namespace cordon::broker;

namespace {

struct Queue {
    Queue() { policy.defaults = tenant; }

    std::optional<Ticket> submit(const std::string& uid, const std::string& workspace = "",
                                 std::uint64_t code_size = 10) {
        try {
            const Ticket ticket =
                scheduler.admit({"uid:" + uid, workspace, code_size}, policy, now);
            dispatch();
            return ticket;
        } catch (const Refusal& refusal) {
            CHECK(refusal.code() == "busy");
            return std::nullopt;
        }
    }
    int flood(const std::string& uid, const std::string& workspace = "", std::uint64_t size = 10) {
        int admitted = 0;
        while (submit(uid, workspace, size)) ++admitted;
        return admitted;
    }
    void end(Ticket ticket) {
        running.erase(ticket);
        scheduler.release(ticket);
        dispatch();
    }
    void dispatch() {
        while (const auto ticket = scheduler.next(policy)) running.insert(*ticket);
    }

    std::shared_ptr<TenantPolicy> tenant = std::make_shared<TenantPolicy>();
    Limits& limits = tenant->limits;
    Policy policy;
    Scheduler scheduler;
    Clock::time_point now = Clock::now();
    std::set<Ticket> running;
};

TenantPolicyPtr naming(const std::string& user, const std::string& group) {
    TenantPolicy tenant;
    if (!user.empty()) tenant.users.push_back({user, "file:1: users"});
    if (!group.empty()) tenant.groups.push_back({group, "file:2: groups"});
    return std::make_shared<TenantPolicy>(tenant);
}

}  // namespace

TEST_CASE_FIXTURE(Queue, "a tenant gets its slots and its places, and no more") {
    CHECK(flood("1") == 4 + 64);
    CHECK(running.size() == 4);
    end(*running.begin());
    CHECK(running.size() == 4);
    CHECK(flood("1") == 1);
    CHECK(scheduler.figures().at("uid:1").busy == 2);
}

TEST_CASE_FIXTURE(Queue, "with no queue, a caller who has a result can start the next job") {
    limits.concurrent_jobs = 1;
    limits.queued_jobs = 0;
    const Ticket first = submit("1").value();
    CHECK_FALSE(submit("1"));
    end(first);
    const Ticket second = submit("1").value();
    CHECK_FALSE(submit("1"));
    CHECK(running.contains(second));
}

TEST_CASE_FIXTURE(Queue, "restored jobs keep their order and their slots, whatever the limits") {
    limits.concurrent_jobs = 1;
    limits.queued_jobs = 0;
    CHECK(submit("1"));
    end(*running.begin());
    std::vector<Ticket> restored(4);
    for (Ticket& ticket : restored) ticket = scheduler.restore({"uid:1"});
    scheduler.start(restored[0], policy);
    scheduler.start(restored[1], policy);
    CHECK_FALSE(submit("1"));
    end(restored[0]);
    CHECK(running.empty());
    end(restored[1]);
    CHECK(running == std::set{restored[2]});
}

TEST_CASE_FIXTURE(Queue, "a drain gives no slot, and the queue's limit holds meanwhile") {
    limits.queued_jobs = 2;
    scheduler.set_paused(true);
    CHECK(flood("1") == 2);
    CHECK(running.empty());
    scheduler.set_paused(false);
    CHECK(submit("1"));
    CHECK(running.size() == 3);
}

TEST_CASE_FIXTURE(Queue, "after a flood, a newcomer gets a place and the next slot") {
    for (const std::uint64_t slots : {1, 4}) {
        for (const bool same_tenant : {true, false}) {
            scheduler = {};
            running.clear();
            limits.concurrent_jobs = policy.host.concurrent_jobs = slots;
            policy.host.queued_jobs = 64;
            flood("1", "flooder");
            const Ticket newcomer = submit(same_tenant ? "1" : "2", "quiet").value();
            CHECK_FALSE(running.contains(newcomer));
            end(*running.begin());
            CHECK(running.contains(newcomer));
        }
    }
}

TEST_CASE_FIXTURE(Queue, "several floods leave room, and many workspaces cannot grow the queue") {
    for (const char* workspace : {"a", "b", "c", "d"}) flood("1", workspace);
    CHECK(submit("1", "quiet"));
    for (int workspace = 0; workspace < 500; ++workspace) flood("1", std::to_string(workspace));
    CHECK(scheduler.figures().at("uid:1").queued == 2 * limits.queued_jobs);
    CHECK(submit("2"));
}

TEST_CASE_FIXTURE(Queue, "a tenant's many workspaces leave other tenants room on the host") {
    policy.host.concurrent_jobs = 1;
    policy.host.queued_jobs = 8;
    for (int workspace = 0; workspace < 100; ++workspace) flood("1", std::to_string(workspace));
    CHECK(submit("2"));
}

TEST_CASE_FIXTURE(Queue, "queued code is bounded in bytes") {
    CHECK(flood("1", "flooder", 8 * mib) == 4 + tenant_queued_code / (8 * mib));
    CHECK(submit("1", "quiet", mib));
}

TEST_CASE_FIXTURE(Queue, "the rate limit holds for a minute, and spares other workspaces") {
    limits.jobs_per_minute = 3;
    for (int job = 0; job < 3; ++job) end(submit("1").value());
    CHECK_FALSE(submit("1"));
    CHECK(submit("1", "quiet"));
    now += std::chrono::seconds{59};
    CHECK_FALSE(submit("1"));
    now += std::chrono::seconds{1};
    CHECK(submit("1"));
}

TEST_CASE_FIXTURE(Queue, "whatever the order of events, limits hold and nothing is left") {
    policy.host.concurrent_jobs = 6;
    policy.host.queued_jobs = 20;
    std::mt19937 random{1};  // NOLINT(cert-msc*): the same run every time
    std::vector<Ticket> live;
    for (int step = 0; step < 5000; ++step) {
        if (random() % 5 < 3) {
            const auto ticket = submit(std::to_string(random() % 3), std::to_string(random() % 4));
            if (ticket) live.push_back(*ticket);
        } else if (!live.empty()) {
            std::swap(live[random() % live.size()], live.back());
            end(live.back());
            live.pop_back();
        }
        REQUIRE(running.size() <= 6);
        for (const auto& [name, figures] : scheduler.figures()) {
            REQUIRE(figures.running <= 4);
            REQUIRE((figures.queued == 0 || figures.running == 4 || running.size() == 6));
        }
    }
    for (const Ticket ticket : live) end(ticket);
    for (const auto& [name, figures] : scheduler.figures()) {
        CHECK(figures.queued + figures.running == 0);
    }
}

TEST_CASE("a caller's tenant follows from its uid and groups") {
    const Policy policy{.defaults = naming("70001", "80001"),
                        .tenants = {{"by-user", naming("70002", "")},
                                    {"by-group", naming("", "80002")},
                                    {"by-name", naming("daemon", "no-such-group-here")}}};
    const Tenancy tenancy{policy};
    CHECK(tenancy.tenant_of({0}) == "uid:0");
    CHECK(tenancy.tenant_of({70001}) == "uid:70001");
    CHECK(tenancy.tenant_of({70009, {80001}}) == "uid:70009");
    CHECK(tenancy.tenant_of({70002, {80001}}) == "by-user");
    CHECK(tenancy.tenant_of({70009, {5, 80002}}) == "by-group");
    CHECK(tenancy.tenant_of({1}) == "by-name");
    CHECK(tenancy.unknown_names().size() == 1);
    CHECK_THROWS_WITH_AS((void)tenancy.tenant_of({70009, {70002}}),
                         doctest::Contains("adduser USER cordon"), Refusal);
    CHECK_THROWS_WITH_AS((void)tenancy.tenant_of({70002, {80002}}),
                         doctest::Contains("by-group and by-user"), Refusal);
}

TEST_CASE("a session's steps get their slots in order, one at a time, and hold up no other job") {
    Queue queue;
    const auto step = [&](const std::string& workspace, const std::string& session) {
        const Ticket ticket =
            queue.scheduler.admit({"uid:1", workspace, 10, session}, queue.policy, queue.now);
        queue.dispatch();
        return ticket;
    };
    const std::array own{step("w", "a"), step("w", "a"), step("w", "a"), step("w", "a")};
    const Ticket other_session = step("w", "b");
    const Ticket other_workspace = step("v", "a");
    const Ticket plain = step("w", "");
    CHECK(queue.running == std::set{own[0], other_session, other_workspace, plain});
    for (const Ticket ticket : {other_session, other_workspace, plain, own[1]}) queue.end(ticket);
    CHECK(queue.running == std::set{own[0]});
    queue.end(own[0]);
    CHECK(queue.running == std::set{own[2]});
    queue.end(own[2]);
    CHECK(queue.running == std::set{own[3]});
}
