// The life of a job: its denials, and how it ends without spawnd's word.
#include "common/protocol/egress.hpp"
#include "tests/unit/collectd/checks.hpp"

namespace cordon::test {

TEST_CASE("every denial is audited, few are shown, and a silent egressd holds nothing up") {
    const Rig rig;
    const BegunJob job = rig.begin(rig.create(), alice, true);
    for (int number = 0; number < 200; ++number) {
        send(job.egress,
             EgressReport{.host = "host" + std::to_string(number / 2), .reason = "a b=c"});
    }
    const auto audited = [&] { return ask(rig.root, ReadAudit{"", job.id.str()}).records; };
    REQUIRE(eventually([&] { return audited().size() == 201; }));
    CHECK(audited().back().details == "host=host99 port=0 sent=0 received=0 reason=a_b=c");
    const JobRecord result = rig.end(job);
    CHECK(result.egress_denied.size() == 65);
    CHECK(result.egress_denied.at(1).host == "host1");
    CHECK(audited().size() == 202);
}

TEST_CASE("a job ends when the daemon that it waits for goes") {
    Rig rig;
    const JobId queued = rig.create();
    const BegunJob running = rig.begin(rig.create());
    SUBCASE("spawnd") {
        (void)ask(rig.root, MakeStaging{});
        write_whole(running.standard_output, "so far");
        rig.root.reset();
        const JobRecord job = receive<JobFinished>(rig.broker).job;
        CHECK((job.id == running.id && job.outcome.status == JobStatus::sandbox_error));
        CHECK(job.standard_output.text == "so far");
        CHECK(ask(rig.broker, GetJob{alice, queued}).outcome.status == JobStatus::queued);
        CHECK(eventually([&] { return entries_in(rig.state / "staging") == 0; }));
    }
    SUBCASE("brokerd") {
        const auto last_record = [&](const JobId& id) {
            return ask(rig.root, ReadAudit{"", id.str()}).records.back();
        };
        rig.broker.reset();
        CHECK(eventually(
            [&] { return last_record(queued).details.starts_with("status=sandbox_error"); }));
        CHECK(last_record(running.id).event == "job_created");
    }
    SUBCASE("collectd") {
        rig.start();
        for (const JobId& id : {queued, running.id}) {
            CHECK(ask(rig.broker, GetJob{alice, id}).outcome.status == JobStatus::sandbox_error);
            CHECK_THROWS_AS((void)rig.begin(id), Refusal);
        }
    }
}

TEST_CASE("brokerd can abandon only a queued job, and only as cancelled or failed") {
    const Rig rig;
    const BegunJob running = rig.begin(rig.create());
    const JobId queued = rig.create();
    send(rig.broker, AbandonJob{running.id, JobStatus::cancelled});
    send(rig.broker, AbandonJob{queued, JobStatus::ok});
    const JobRecord job = receive<JobFinished>(rig.broker).job;
    CHECK((job.id == queued && job.outcome.status == JobStatus::sandbox_error));
    CHECK(rig.end(running).outcome.status == JobStatus::ok);
}

}  // namespace cordon::test
