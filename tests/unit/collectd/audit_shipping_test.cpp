// Audit chains on their way into the bucket, and out of it on another host.
#include "collectd/bucket/audit_shipping.hpp"

#include <doctest/doctest.h>

#include "collectd/audit/audit.hpp"
#include "collectd/bucket/audit_copy.hpp"
#include "collectd/store/schema.hpp"
#include "tests/unit/collectd/fake_bucketd.hpp"
#include "tests/unit/scratch_tree.hpp"

namespace cordon::collect {
namespace {

struct ShippingHost {
    ShippingHost() {
        log.script("PRAGMA synchronous = OFF");
        migrate(log);
    }

    void record(const std::string& tenant, int count) {
        log.transact([&] {
            for (int each = 0; each < count; ++each)
                AuditEntry{"file_read", Owner{tenant, "café", 7}}.with("n", each).append_to(log);
        });
    }

    // As retention does.
    void cut(const std::string& tenant, int through) {
        Rows row =
            log.query("SELECT hash FROM audit WHERE tenant = ? AND number = ?", tenant, through);
        REQUIRE(row.next());
        const std::string hash = row.text(0);
        row.stop();
        AuditEntry{audit_expired_event, tenant, ""}
            .with("through", through)
            .with("hash", hash)
            .append_to(log);
        log.run("DELETE FROM audit WHERE tenant = ? AND number <= ?", tenant, through);
    }

    // Gives the number of requests that it took.
    int catch_up() {
        const int before = bucketd.requests;
        for (int calls = 1; !shipper->ship(log); ++calls) REQUIRE(calls < 10);
        return bucketd.requests - before;
    }

    void restart() { shipper.emplace(bucket, "h1"); }

    std::string page(const std::string& tenant, int number) const {
        return audit_page_key(audit_prefix(bucket, "h1", tenant), AuditSpan::around(number));
    }

    std::string problem() { return copy.verify("h1").chains.at(0).problem; }

    // Every field, and the order of the records, are as on the host.
    void check_copy() {
        CHECK(encode(copy.verify("h1"), reply_kind).body ==
              encode(verify_audit(log), reply_kind).body);
        ReadAudit request{.host = "h1"};
        do {
            const AuditPage found = copy.read(request);
            const bool is_same =
                encode(found, reply_kind).body == encode(read_audit(log, request), reply_kind).body;
            REQUIRE(is_same);
            request.after = found.next;
        } while (request.after != 0);
    }

    test::ScratchTree tree;
    test::FakeBucketd bucketd{tree.top / "bucket.sock"};
    Bucket bucket{tree.top / "bucket.sock", Cipher{std::string(64, '7')}};
    Database log{tree.top / "store.db", Database::Access::write};
    std::optional<AuditShipper> shipper{std::in_place, bucket, "h1"};
    AuditCopy copy{bucket, tree.top / "copy.db"};
};

}  // namespace

TEST_CASE_FIXTURE(ShippingHost, "chains read back from the bucket as they are on their host") {
    for (const int count : {1, 254, 1, 1, 600}) {
        record("finance", count);
        record("sales", 2);
        catch_up();
        check_copy();
    }
    CHECK(copy.read({.tenant = "sales", .host = "h1"}).records.size() == 10);
    for (const auto& [key, bytes] : bucketd.objects)
        CHECK((key + bytes).find("finance") == std::string::npos);
}

TEST_CASE_FIXTURE(ShippingHost, "shipping costs what is new, also after a restart") {
    record("finance", 2000);
    catch_up();
    CHECK(catch_up() == 0);
    record("finance", 1);
    CHECK(catch_up() == 2);
    restart();
    CHECK(catch_up() == 1);
    record("finance", 1);
    CHECK(catch_up() == 2);
    check_copy();
}

TEST_CASE_FIXTURE(ShippingHost, "reading costs what is new, and nothing after its first page") {
    record("finance", 2000);
    catch_up();
    const std::int64_t next = copy.read({.host = "h1"}).next;
    record("finance", 1);
    catch_up();
    bucketd.requests = 0;
    CHECK(copy.read({.after = next, .host = "h1"}).records.size() == 1000);
    CHECK(bucketd.requests == 0);
    CHECK(copy.verify("h1").chains.at(0).records == 2001);
    CHECK(bucketd.requests == 3);  // the index, the listing and the last page

    copy.discard_if_unused_for({});
    CHECK_FALSE(std::filesystem::exists(tree.top / "copy.db"));
    CHECK(copy.read({.after = next, .host = "h1"}).records.front().number == 1001);
}

TEST_CASE_FIXTURE(ShippingHost, "a backlog is shipped in parts, each of which verifies") {
    for (int tenant = 100; tenant < 170; ++tenant) record(std::to_string(tenant), 1);
    record("162", 600);
    CHECK_FALSE(shipper->ship(log));
    CHECK(bucketd.objects.size() == 65);
    const AuditChains part = copy.verify("h1");
    CHECK(part.chains.back().last_number == 512);
    CHECK(part.chains.back().problem.empty());
    CHECK(shipper->ship(log));
    check_copy();
}

TEST_CASE_FIXTURE(ShippingHost, "what retention cuts leaves the bucket, whichever request fails") {
    record("finance", 800);
    catch_up();
    for (int failing = 1; failing <= 5; ++failing) {
        const int through = 300 * failing;
        record("finance", 300);
        cut("finance", through);
        bucketd.failing_request = bucketd.requests + failing;
        CHECK_THROWS_AS(catch_up(), BucketFault);
        if (failing % 2 == 0) restart();
        catch_up();
        check_copy();
        CHECK(bucketd.objects.upper_bound(audit_prefix("h1"))->first ==
              page("finance", through + 1));
        CHECK(read_audit_page(bucket, page("finance", through + 1)).front().record.number ==
              through + 1);
    }
}

TEST_CASE_FIXTURE(ShippingHost, "a chain that was cut before it was shipped verifies") {
    record("finance", 700);
    cut("finance", 512);
    catch_up();
    check_copy();
    record("finance", 700);
    cut("finance", 1300);
    catch_up();
    check_copy();
    CHECK(bucketd.objects.size() == 2);
}

TEST_CASE_FIXTURE(ShippingHost, "a page that is missing, altered or replaced breaks its chain") {
    record("finance", 600);
    catch_up();
    const std::string older = bucketd.objects.at(page("finance", 600));
    record("finance", 1);
    catch_up();
    const auto intact = bucketd.objects;
    const auto problem_after = [&](const std::function<void()>& harm) {
        bucketd.objects = intact;
        REQUIRE(problem().empty());
        harm();
        return problem();
    };
    auto& objects = bucketd.objects;
    CHECK(problem_after([&] { objects.erase(page("finance", 1)); }) == "record 1 is missing");
    CHECK(problem_after([&] { objects.erase(page("finance", 601)); }) == "record 513 is missing");
    CHECK(problem_after([&] { objects[page("finance", 300)][99] ^= 1; }) ==
          "record 257 is missing");
    CHECK(problem_after([&] { objects[page("finance", 601)] = older; }) == "record 601 is missing");
    CHECK(problem_after([&] {
              auto records = read_audit_page(bucket, page("finance", 1));
              records.at(4).record.details = "n=0";
              write_audit_page(bucket, page("finance", 1), records);
          }) == "record 5 was changed");
    objects.at(audit_index_key("h1")).pop_back();
    CHECK_THROWS_WITH_AS(problem(), doctest::Contains("is damaged"), Refusal);
}

TEST_CASE_FIXTURE(ShippingHost, "a store that went back in time does not overwrite its chain") {
    record("finance", 3);
    catch_up();
    const std::string shipped = bucketd.objects.at(page("finance", 1));
    log.script("DELETE FROM audit; DELETE FROM audit_heads");
    record("sales", 1);
    for (int round = 0; round < 5; ++round) {
        record("finance", 1);
        CHECK_THROWS_WITH(catch_up(), doctest::Contains("finance does not continue"));
    }
    CHECK(bucketd.objects.at(page("finance", 1)) == shipped);
    CHECK(bucketd.objects.contains(page("sales", 1)));
}

TEST_CASE_FIXTURE(ShippingHost, "hosts are told apart, and an unknown one is refused") {
    CHECK_THROWS_WITH_AS(copy.verify("h1"), doctest::Contains("no host's audit log"), Refusal);
    record("finance", 1);
    catch_up();
    record("finance", 1);
    AuditShipper{bucket, "h2"}.ship(log);
    CHECK(copy.read({.host = "h2"}).records.size() == 2);
    CHECK(copy.read({.host = "h1"}).records.size() == 1);
    const std::string known = "h1 (" + read_audit_index(bucket, "h1").host_name + "), h2 (";
    for (const char* host : {"h3", "../h1", "H1\n"})
        CHECK_THROWS_WITH_AS(copy.verify(host), doctest::Contains(known.c_str()), Refusal);
}

TEST_CASE_FIXTURE(ShippingHost, "a lost host's chains go as each passes its retention") {
    record("finance", 300);
    record("sales", 300);
    catch_up();
    const auto all_expired = [](const std::string&) { return -60; };
    expire_orphaned_audit(bucket, {"h1"}, all_expired);
    CHECK(bucketd.objects.size() == 5);
    expire_orphaned_audit(bucket, {},
                          [](const auto& tenant) { return tenant == "sales" ? -60 : 600; });
    CHECK(bucketd.objects.size() == 3);
    CHECK(copy.verify("h1").chains.size() == 1);
    CHECK(problem().empty());
    expire_orphaned_audit(bucket, {}, all_expired);
    CHECK(bucketd.objects.empty());

    record("finance", 1);  // it was only cut off
    catch_up();
    check_copy();
}

}  // namespace cordon::collect
