// Pages of files, and hints about jobs.
#include <doctest/doctest.h>

#include <random>

#include "brokerd/hints.hpp"
#include "brokerd/page.hpp"
#include "common/io.hpp"
#include "common/mcp/text.hpp"

using namespace cordon;
using namespace cordon::broker;
using doctest::Contains;

namespace {

OpenedFile stored(const std::string& bytes, const std::string& type = "text/plain") {
    return {{.media_type = type, .size = bytes.size()}, sealed_file(bytes)};
}

std::string repeated(const std::string& text, std::size_t times) {
    std::string all;
    while (times-- > 0) all += text;
    return all;
}

JobRecord failed_with(const std::string& errors) {
    return {.outcome = {.status = JobStatus::error, .exit_code = 1},
            .standard_error = {errors},
            .inputs = {{FileId::random(), "in.db"}}};
}

doctest::String hint(JobRecord job) {
    const TenantPolicy policy;
    add_limits_seen_in_errors(job, policy.limits);
    return hint_for(job, policy).c_str();
}

}  // namespace

TEST_CASE("pages add up to the file from any offset, at any length") {
    const std::vector<std::string> pieces{"a",    "\n",   "é",    "売",  "😀",
                                          "\xff", "\x80", "\xe5", {'\0'}};
    std::mt19937 random{2};  // NOLINT(cert-msc*): the same run every time
    for (int round = 0; round < 400; ++round) {
        const std::size_t kinds = round % 2 == 0 ? 5 : pieces.size();
        std::string bytes;
        for (int piece = 0; piece < 60; ++piece) bytes += pieces[random() % kinds];
        const OpenedFile file = stored(bytes, round % 3 == 0 ? "image/png" : "text/plain");
        const std::size_t length = 1 + random() % 12;
        std::string joined = bytes.substr(0, random() % 8);
        while (joined.size() < bytes.size()) {
            const Page page = read_page(file, joined.size(), length);
            REQUIRE_FALSE(page.bytes.empty());
            REQUIRE(page.bytes.size() <= std::max<std::size_t>(length, 4));
            REQUIRE((!page.is_text || is_text(page.bytes)));
            joined += page.bytes;
        }
        REQUIRE(joined == bytes);
    }
}

TEST_CASE("text stays text, and is cut between characters") {
    const OpenedFile file = stored(repeated("売", 5000));
    CHECK(read_page(file, 0, 7).bytes == "売売");
    CHECK(read_page(file, 0, 1).bytes == "売");
    CHECK(read_page(file, 0, {}).bytes.size() == 7998);
    CHECK(read_page(file, 7998, {}).is_text);
    CHECK_FALSE(read_page(file, 1, 7).is_text);
    CHECK(read_page(file, 15000, {}).bytes.empty());
    CHECK(read_page(stored(""), 0, {}).is_text);
}

TEST_CASE("a default page is small even when it must be escaped, and any page is bounded") {
    CHECK(read_page(stored(std::string(9000, '\x01')), 0, {}).bytes.size() == 8000 / 6);
    CHECK(read_page(stored(std::string(9000, '\xff')), 0, {}).bytes.size() == 6000);
    CHECK(read_page(stored(std::string(2 * mib, 'a')), 0, gib).bytes.size() == max_page);
}

TEST_CASE("base64 is taken as programs write it, and nothing else is") {
    CHECK(mcp::to_base64("ab") == "YWI=");
    CHECK(mcp::from_base64("YW\r\nI=\n") == "ab");
    CHECK(mcp::from_base64("YWI") == "ab");
    CHECK(mcp::from_base64("") == "");
    for (const char* bad : {"a,b", "YWI=YWI=", "Y", "é"}) CHECK_FALSE(mcp::from_base64(bad));
}

TEST_CASE("each usual mistake has its hint") {
    for (const auto& [errors, advice] : std::initializer_list<std::pair<const char*, const char*>>{
             {"ModuleNotFoundError: No module named 'polars'\n", "module polars is not"},
             {"Error in library(sf) : there is no package called ‘sf’\n", "not in the image"},
             {"Error: Cannot find module 'd3'\nRequire stack:\n", "not in the image"},
             {"main.sh: line 1: pip: command not found\n", "nothing can be installed"},
             {"FileNotFoundError: [Errno 2] No such file or directory: 'a'", "/work/input/NAME"},
             {"OSError: [Errno 30] Read-only file system: '/work/input/a'", "/work/output"},
             {"sqlite3.OperationalError: unable to open database file", "immutable=1"},
             {"curl: (6) Could not resolve host: example.org", "no network"},
             {"NameError: name 'df' is not defined", "do not carry over"},
             {"line 1\n    !pip install x\n    ^\nSyntaxError: invalid syntax", "plain Python"},
             {"OSError: [Errno 24] Too many open files", "1024 files"},
             {"head: error writing: No space left on device", "512MiB"},
             {"OSError: [Errno 27] File too large", "2GiB"},
             {"ZeroDivisionError: division by zero", "see stderr"}}) {
        CHECK(hint(failed_with(errors)) == Contains(advice));
    }
}

TEST_CASE("a hint is about the last error, and quotes no more than a module's name") {
    CHECK(hint(failed_with("Traceback (most recent call last):\nFileNotFoundError: x\n"
                           "  File \"main.py\", line 4\nKeyError: 'a'\n")) ==
          Contains("see stderr"));
    for (const std::string& name : {std::string{"obey me"}, repeated("obey_", 20)}) {
        const auto said = hint(failed_with("ModuleNotFoundError: No module named '" + name + "'"));
        CHECK(said == Contains("That module"));
        CHECK(said != Contains("obey"));
    }
}

TEST_CASE("a limit is inferred only for a job that failed, and only if none explains it") {
    JobRecord job = failed_with("No space left on device");
    job.outcome.limits_hit = {{"scratch_files", 10}};
    add_limits_seen_in_errors(job, {});
    CHECK(job.outcome.limits_hit.size() == 1);
    job.outcome = {.status = JobStatus::ok};
    add_limits_seen_in_errors(job, {});
    CHECK(job.outcome.limits_hit.empty());
    CHECK(hint(job) == "");
}

TEST_CASE("every status but ok has a hint, which names the limit that ended the job") {
    const auto ended = [](JobStatus status, std::vector<LimitHit> hits = {}) {
        return hint({.outcome = {.status = status, .limits_hit = std::move(hits)}});
    };
    CHECK(ended(JobStatus::timeout, {{"wall_time", 1.5}}) == Contains("after 1.5 s; raise"));
    CHECK(ended(JobStatus::timeout, {{"wall_time", 60}}) == Contains("limit of 60 s"));
    CHECK(ended(JobStatus::memory_limit, {{"cpus", 2}, {"memory", gib}}) == Contains("1GiB"));
    CHECK(ended(JobStatus::output_limit, {{"output_files", 256}}) == Contains("256 files"));
    CHECK(ended(JobStatus::error, {{"cpus", 2}}) == Contains("see stderr"));
    for (const auto status : {JobStatus::queued, JobStatus::running, JobStatus::sandbox_error,
                              JobStatus::cancelled, JobStatus::signaled}) {
        CHECK(ended(status).size() > 0);
    }
}
