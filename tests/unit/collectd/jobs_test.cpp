#include <fcntl.h>
#include <sys/stat.h>

#include "common/file_name.hpp"
#include "common/protocol/egress.hpp"
#include "tests/unit/collectd/checks.hpp"

namespace cordon::test {
namespace {

std::string numbered_lines(int count) {
    std::string text;
    for (int number = 0; number < count; ++number)
        text += "\u20ac " + std::to_string(number) + '\n';
    return text;
}

JobRecord run_printing(const Rig& rig, const std::string& out, const std::string& error = "") {
    const BegunJob job = rig.begin(rig.create());
    write_whole(job.standard_output, out);
    write_whole(job.standard_error, error);
    return rig.end(job);  // with both pipes still open
}

std::vector<QuarantinedFile> quarantined(const Rig& rig) {
    return ask(rig.root, ListQuarantine{}).files;
}

}  // namespace

TEST_CASE("outputs are published only after the code ended by itself") {
    const Rig rig;
    for (const JobStatus status :
         {JobStatus::sandbox_error, JobStatus::cancelled, JobStatus::timeout,
          JobStatus::memory_limit, JobStatus::output_limit, JobStatus::signaled}) {
        CHECK(rig.run({{"a.csv", "a\n"}}, status).outcome.status == status);
    }
    CHECK(files_of(rig, alice).empty());

    CHECK_FALSE(rig.run({{"a.csv", "a\n"}}).artifacts.at(0).maybe_incomplete);
    const JobRecord failed = rig.run({{"a.csv", "a\n"}, {"b.png", disguised}}, JobStatus::error);
    CHECK(failed.outcome.status == JobStatus::error);
    CHECK(failed.artifacts.at(0).maybe_incomplete);

    const BegunJob job = rig.begin(rig.create());
    write_file(job.output / "a.csv", "a\n");
    ask(rig.root, EndJob{job.id,
                         {.status = JobStatus::ok, .writer_killed = true},
                         open_path(job.output, O_DIRECTORY)});
    CHECK(receive<JobFinished>(rig.broker).job.artifacts.at(0).maybe_incomplete);
}

TEST_CASE("links, pipes, bad names and deep paths are rejected by name") {
    const Rig rig;
    const BegunJob job = rig.begin(rig.create());
    write_file(rig.top / "outside/secret.txt", "secret");
    fs::create_symlink(rig.top / "outside/secret.txt", job.output / "link.txt");
    fs::create_directory_symlink(rig.top / "outside", job.output / "folder");
    REQUIRE(::mkfifo((job.output / "pipe").c_str(), 0644) == 0);
    std::string deep = "d";
    while (deep.size() < 2 * 16) deep += "/d";
    for (const std::string name :
         {"good/\u58f2\u4e0a.txt", "caf\u00e9", "cafe\u0301", "a\x1b[2J", "\xff"}) {
        write_file(job.output / name, "text\n");
    }
    write_file(job.output / deep / "a.txt", "text\n");

    const JobRecord result = rig.end(job);
    CHECK(result.outcome.status == JobStatus::artifact_rejected);
    CHECK(artifacts_of(result) == Names{"good/\u58f2\u4e0a.txt"});
    CHECK(rejections_of(result) == Names{"link.txt: link", "folder: link", "pipe: special_file",
                                         deep + ": too_deep", "caf\u00e9: name_conflict",
                                         "a\\u001b[2J: invalid_name", "\\xff: invalid_name"});
    for (const QuarantinedFile& file : quarantined(rig)) CHECK(file.size == 5);
    CHECK(quarantined(rig).size() == 4);
}

TEST_CASE("outputs are asked for as agents write their names") {
    const Rig rig;
    const auto asking = [](std::vector<std::string> names) {
        return CreateJob{alice, "bash", "", {}, std::move(names)};
    };
    const BegunJob job = rig.begin(
        ask(rig.broker, asking({"./a.csv", "/work/output/b.csv", "b.csv", "plots/", "absent.csv"}))
            .id);
    for (const char* name : {"a.csv", "b.csv", "c.csv", "plots/d.txt", "plots2/e.txt"}) {
        write_file(job.output / name, "1\n");
    }
    fs::create_symlink("a.csv", job.output / "unasked");
    const JobRecord result = rig.end(job);
    CHECK(artifacts_of(result) == Names{"a.csv", "b.csv", "plots/d.txt"});
    CHECK(rejections_of(result) == Names{"absent.csv: missing"});
    CHECK(result.outcome.status == JobStatus::artifact_rejected);
    for (const char* name : {"/tmp/a.csv", "../a.csv", "", "/", "/work/outputs/a.csv"}) {
        CHECK(failure_of(rig.broker, asking({name})).code == "invalid_argument");
    }
    CHECK(failure_of(rig.broker, asking({".", "/work/output"})).code == "no failure");
}

TEST_CASE("holes, hard links and the count of files all reach the output limit") {
    const Rig rig{"limits = {output = '1MiB', output_files = 3}"};
    const BegunJob job = rig.begin(rig.create());
    write_file(job.output / "a.txt", std::string(600'000, 'x'));
    std::string limit = "output";
    SUBCASE("holes") {
        write_file(job.output / "sparse", "");
        fs::resize_file(job.output / "sparse", std::uint64_t{1} << 40);
    }
    SUBCASE("hard links") {
        fs::create_hard_link(job.output / "a.txt", job.output / "b.txt");
    }
    SUBCASE("count") {
        for (const char* name : {"1", "2", "3"}) write_file(job.output / name, "");
        limit = "output_files";
    }
    const JobRecord result = rig.end(job);
    CHECK(result.outcome.status == JobStatus::output_limit);
    CHECK(limits_of(result) == Names{limit});
    CHECK(result.rejected.at(0).detail.find("limits." + limit + " (") != std::string::npos);
    CHECK(files_of(rig, alice).empty());
    CHECK(quarantined(rig).size() == (limit == "output" ? 1 : 3));
}

TEST_CASE("outputs right at their limits pass") {
    const Rig rig{"limits = {output = '1MiB', output_files = 2}"};
    const std::string half(512 << 10, 'x');
    CHECK(rig.run({{"a.txt", half}, {"b/c.txt", half}}).outcome.status == JobStatus::ok);
}

TEST_CASE("an output that would pass the storage quota is rejected with that limit") {
    const Rig rig{"limits.storage = '10KiB'"};
    const std::string text(6 << 10, 'x');
    const JobRecord result = rig.run({{"a.txt", text}, {"b.txt", text}});
    CHECK(artifacts_of(result) == Names{"a.txt"});
    CHECK(rejections_of(result) == Names{"b.txt: quota_exceeded"});
    CHECK(limits_of(result) == Names{"storage"});
}

TEST_CASE("a quarantined file has no id that a tenant can use") {
    const Rig rig;
    CHECK(rejections_of(rig.run({{"chart.png", disguised}})) == Names{"chart.png: type_mismatch"});
    const QuarantineId id = quarantined(rig).at(0).id;
    CHECK(failure_of(rig.broker, OpenFile{alice, FileId::parse(id.str()).value()}).code ==
          "not_found");
    CHECK(files_of(rig, alice).empty());
    CHECK(read_whole(ask(rig.root, ExportQuarantined{id}).content) == disguised);
}

TEST_CASE("a tenant that floods the quarantine displaces only its own files") {
    const Rig rig{"host.quarantine = '20KiB'"};
    const BegunJob job = rig.begin(rig.create(bob), bob);
    write_file(job.output / "his.png", disguised);
    (void)rig.end(job);
    for (int number = 0; number < 8; ++number)
        (void)rig.run({{std::to_string(number) + ".png", disguised}});
    Names names;
    for (const QuarantinedFile& file : quarantined(rig)) names.insert(file.rejection.name);
    CHECK(names == Names{"his.png", "4.png", "5.png", "6.png", "7.png"});
    CHECK(eventually([&] { return entries_in(rig.state / "quarantine") == 5; }));
}

TEST_CASE("the two streams share the inline room, and a cut one is kept as a file") {
    const Rig rig;
    const std::string fits = numbered_lines(1000);
    CHECK(run_printing(rig, fits, "note").standard_output.text == fits);

    for (const std::string& text : {fits, numbered_lines(100'000)}) {
        const JobRecord job = run_printing(rig, text, text);
        CHECK(job.standard_output.text.size() + job.standard_error.text.size() <= 10'000);
        CHECK(limits_of(job).empty());
        for (const CapturedStream& stream : {job.standard_output, job.standard_error}) {
            CHECK(stream.truncated);
            CHECK(stream.text.starts_with(text.substr(0, 2000)));
            CHECK(stream.text.ends_with(text.substr(text.size() - 2000)));
            CHECK(rig.read(alice, stream.file.value()) == text);
        }
    }
}

TEST_CASE("a stream past its limit keeps its head and tail, cut between characters") {
    const Rig rig{"limits.stdout = 300001"};
    for (const std::string padding : {"", "a", "ab"}) {
        const std::string text = (padding + numbered_lines(200'000)).append(padding);
        const JobRecord job = run_printing(rig, text);
        CHECK(job.outcome.status == JobStatus::ok);
        CHECK(limits_of(job) == Names{"stdout"});
        const std::string kept = rig.read(alice, job.standard_output.file.value());
        CHECK(kept.size() <= 300'001);
        CHECK(kept.starts_with(text.substr(0, 149'000)));
        CHECK(kept.ends_with(text.substr(text.size() - 149'000)));
        for (const std::string& shown : {kept, job.standard_output.text}) {
            CHECK(valid_utf8(shown) == shown);
            CHECK(shown.find("\ufffd") == std::string::npos);
        }
    }
}

TEST_CASE("a stream's file passes inspection and the quota like any output") {
    const Rig rig{"limits.storage = '10KiB'"};
    const JobRecord job = run_printing(rig, numbered_lines(5000));
    CHECK(job.outcome.status == JobStatus::ok);
    CHECK(rejections_of(job) == Names{"stdout.txt: quota_exceeded"});
    CHECK_FALSE(job.standard_output.file);

    const Rig strict{"artifacts.allow_types = ['image/png']"};
    CHECK(rejections_of(run_printing(strict, numbered_lines(5000))) ==
          Names{"stdout.txt: type_not_allowed"});
    CHECK(files_of(strict, alice).empty());
}

TEST_CASE("a running job shows valid text, and no half of a character") {
    const Rig rig;
    const BegunJob job = rig.begin(rig.create());
    write_whole(job.standard_output, "cr\xe8me \xe2\x82");
    const auto shown = [&] { return ask(rig.broker, GetJob{alice, job.id}); };
    CHECK(eventually([&] { return shown().standard_output.text == "cr\ufffdme "; }));
    CHECK(shown().outcome.status == JobStatus::running);
    write_whole(job.standard_output, "\xac");
    CHECK(rig.end(job).standard_output.text == "cr\ufffdme \u20ac");
}

TEST_CASE("a stream is drained no faster than the log rate") {
    const Rig rig{"limits.log_rate = '256KiB'"};
    const std::string text(448 << 10, 'x');  // a second's burst, a pipe full, and half a second
    const auto started = std::chrono::steady_clock::now();
    const JobRecord job = run_printing(rig, text);
    CHECK(std::chrono::steady_clock::now() - started >= std::chrono::milliseconds{450});
    CHECK(limits_of(job) == Names{"log_rate"});
    CHECK(rig.read(alice, job.standard_output.file.value()) == text);
}

TEST_CASE("a long value is cut") {
    const Rig rig;
    const BegunJob job = rig.begin(rig.create());
    ask(rig.root, EndJob{job.id,
                         {JobStatus::ok},
                         open_path(job.output, O_DIRECTORY),
                         sealed_file("[" + std::string(1 << 20, '1') + "]")});
    const std::string value = receive<JobFinished>(rig.broker).job.value.value();
    CHECK(value.size() <= 10'000);
    CHECK((value.starts_with("[1") && value.ends_with("1]")));
}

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
