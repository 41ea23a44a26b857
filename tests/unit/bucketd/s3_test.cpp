#include "bucketd/s3.hpp"

#include "common/io.hpp"
#include "tests/unit/bucketd/checks.hpp"
#include "tests/unit/bucketd/scripted_server.hpp"
#include "tests/unit/scratch_tree.hpp"

namespace cordon::bucket {
namespace {

using namespace std::chrono_literals;
using test::check_has;
using test::failure_of;
using test::http_answer;
using test::ScriptedServer;

std::string s3_error(int status, const std::string& code, const std::string& message = "m") {
    return http_answer(status, fmt::format("<?xml version=\"1.0\"?>\n<Error><Code>{}</Code>"
                                           "<Message>{}</Message></Error>",
                                           code, message));
}

std::string listing(const std::string& inside) {
    return http_answer(200, "<ListBucketResult>" + inside + "</ListBucketResult>");
}

struct Rig {
    explicit Rig(std::vector<std::string> answers, Patience patience = {60s, 60s})
        : server{std::move(answers)},
          s3{{{server.url()}, "b", "p/", "eu-1"}, tree.top / "credentials", patience} {
        write_credentials("aws_access_key_id=first");
    }
    void write_credentials(const std::string& lines) const {
        tree.write("credentials", "aws_secret_access_key=hunter2\n" + lines);
        std::filesystem::permissions(tree.top / "credentials", std::filesystem::perms{0600});
    }
    std::optional<std::string> put(std::optional<std::string> replaces = {}) {
        return s3.serve(PutObject{"a/k", sealed_file("hello"), std::move(replaces)}).etag;
    }
    template <class Request>
    std::string failure(Request request) {
        return failure_of([&] { s3.serve(request); });
    }
    std::string last() { return server.requests().back(); }

    test::ScratchTree tree;
    ScriptedServer server;
    S3 s3;
};

TEST_CASE("writes are signed, summed and conditional, and share a connection") {
    Rig rig{{http_answer(200)}};
    CHECK(rig.put("").value_or("") == "e1");
    check_has(rig.last(), {"PUT /b/p/a/k HTTP/1.1", "If-None-Match: *\r\n", "Credential=first/",
                           "/eu-1/s3/aws4_request", "Content-MD5: XUFAKrxLKna5cZ2REBfFkg==",
                           "x-amz-content-sha256: 2cf24dba5fb0a30e", "\r\n\r\nhello"});
    rig.put("e0");
    check_has(rig.last(), {"If-Match: \"e0\"\r\n"});
    rig.s3.serve(PutObject{"k", sealed_file(std::string(500'000, '\0'))});
    CHECK(rig.last().find("If-") == std::string::npos);
    CHECK(rig.last().find("Expect") == std::string::npos);
    CHECK(rig.last().size() > 500'000);
    rig.s3.serve(GetObject{"k"});
    CHECK(rig.last().find("Content-") == std::string::npos);
    CHECK(rig.server.connections() == 1);
}

TEST_CASE("new credentials are used at once") {
    Rig rig{{http_answer(200)}};
    rig.put();
    rig.write_credentials("aws_access_key_id=second\naws_session_token=t");
    rig.put();
    check_has(rig.last(), {"Credential=second/", "x-amz-security-token: t\r\n"});
    CHECK(rig.last().find("hunter2") == std::string::npos);
}

TEST_CASE("only a failed condition counts as one") {
    CHECK(!Rig{{s3_error(412, "PreconditionFailed")}}.put(""));
    CHECK(!Rig{{s3_error(404, "NoSuchKey")}}.put("e0"));
    CHECK_THROWS(Rig{{s3_error(404, "NoSuchBucket")}}.put("e0"));
    CHECK_THROWS(Rig{{s3_error(412, "PreconditionFailed")}}.put());
    CHECK_THROWS(Rig{{http_answer(200, "<html/>", "")}}.put());
}

TEST_CASE("a passing fault is tried again") {
    for (const std::string& fault :
         {std::string{ScriptedServer::hang_up}, http_answer(502, "<html>"), http_answer(429),
          s3_error(503, "SlowDown"), s3_error(409, "ConditionalRequestConflict")}) {
        Rig rig{{fault, fault, http_answer(200)}};
        CHECK(rig.put("").value_or("") == "e1");
        CHECK(rig.server.requests().size() == 3);
        CHECK(rig.last().ends_with("hello"));
    }
}

TEST_CASE("an answer that is cut off leaves nothing in the next") {
    Rig rig{{"HTTP/1.1 200 X\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nold\r\n?",
             http_answer(200, "new")}};
    CHECK(read_whole(rig.s3.serve(GetObject{"k"}).content.value()) == "new");
}

TEST_CASE("a fault that lasts, and silence, are given up") {
    check_has(Rig{{s3_error(503, "SlowDown")}, {50ms, 60s}}.failure(GetObject{"k"}),
              {"503 SlowDown"});
    Rig silent{{ScriptedServer::silence}, {50ms, 1s}};
    check_has(silent.failure(GetObject{"k"}), {silent.server.url(), "check the server"});
    CHECK(silent.server.requests().size() == 1);
}

TEST_CASE("a fault for an admin has its remedy, and is not tried again") {
    for (const auto& [answer, remedy] : std::map<std::string, std::string>{
             {s3_error(404, "NoSuchBucket"), "bucket.name"},
             {s3_error(403, "SignatureDoesNotMatch"), "bucket/credentials"},
             {s3_error(403, "RequestTimeTooSkewed"), "NTP"},
             {s3_error(400, "Odd", "a\n\x1b[2Jb"), "Odd (a  [2Jb)"},
             {http_answer(404, "<html>Not found</html>"), "bucket.endpoint"},
             {http_answer(307, "", "Location: /elsewhere\r\n"), "bucket.region"}}) {
        Rig rig{{answer}};
        check_has(rig.failure(GetObject{"k"}), {remedy});
        check_has(rig.failure(DeleteObject{"k"}), {remedy});
        CHECK(rig.server.requests().size() == 2);
    }
}

TEST_CASE("reads") {
    Rig rig{{s3_error(404, "NoSuchKey"), http_answer(304), s3_error(416, "InvalidRange"),
             http_answer(206, "<Error><Code>x</Code></Error>"), http_answer(200, "whole")}};
    CHECK(rig.s3.serve(GetObject{"k"}).state == Fetched::State::missing);
    CHECK(rig.s3.serve(GetObject{"k", "e1"}).state == Fetched::State::unchanged);
    check_has(rig.last(), {"If-None-Match: \"e1\"\r\n"});
    CHECK(read_whole(rig.s3.serve(GetObject{"k", "", 9}).content.value()).empty());
    check_has(rig.last(), {"Range: bytes=9-\r\n"});
    CHECK(read_whole(rig.s3.serve(GetObject{"k", "", 10, 90}).content.value()).size() == 29);
    check_has(rig.last(), {"Range: bytes=10-99\r\n"});
    check_has(rig.failure(GetObject{"k", "", 1, 10}), {"ignores Range"});
    check_has(rig.failure(GetObject{"k", "", 0, 2}), {"ignores Range"});
}

TEST_CASE("an answer's size is bounded") {
    Rig rig{{listing(std::string(5 << 20, ' '))}};
    check_has(rig.failure(ListObjects{}), {"longer than"});
}

TEST_CASE("a malformed key or ETag is never sent") {
    Rig rig{{http_answer(200)}};
    for (const char* key : {"", "/a", "a/", "a//b", "../a", "a?acl", "A", "a b"}) {
        check_has(rig.failure(DeleteObject{key}), {"malformed key"});
    }
    CHECK_THROWS(rig.put("e\r\nHost: x"));
    CHECK(rig.server.requests().empty());
}

TEST_CASE("listings come in pages") {
    const std::string more =
        "<IsTruncated>true</IsTruncated><NextContinuationToken>a/=&amp;</NextContinuationToken>";
    Rig rig{{listing(more + "<Contents><Key>p/a/</Key><ETag>x</ETag></Contents>"
                            "<Contents><Key>p/a/1</Key><ETag>&#34;e-2&quot;</ETag></Contents>"
                            "<Contents><Key>p/a/README.txt</Key><ETag>x</ETag></Contents>"),
             listing("<IsTruncated>false</IsTruncated>"), listing(more),
             listing("<IsTruncated>true</IsTruncated>"), http_answer(200, "<html/>"),
             http_answer(200, "<ListBucketResult><Contents>")}};
    const ObjectPage page = rig.s3.serve(ListObjects{"a/"});
    check_has(rig.last(), {"GET /b?list-type=2&prefix=p%2Fa%2F "});
    REQUIRE(page.objects.size() == 1);
    CHECK(page.objects[0].key + ' ' + page.objects[0].etag == "a/1 e-2");
    CHECK(rig.s3.serve(ListObjects{"a/", page.next}).next.empty());
    check_has(rig.last(), {"GET /b?continuation-token=a%2F%3D%26&list-type=2&prefix="});
    for (const char* words : {"never ends", "no token", "no listing", "no listing"}) {
        check_has(rig.failure(ListObjects{"a/", page.next}), {words});
    }
}

TEST_CASE("a token that libcurl would sign wrongly gives way to the last key") {
    Rig rig{
        {listing("<IsTruncated>true</IsTruncated><NextContinuationToken>a+b</NextContinuationToken>"
                 "<Contents><Key>p/a/1</Key><ETag>x</ETag></Contents>"),
         listing("<IsTruncated>false</IsTruncated>")}};
    rig.s3.serve(ListObjects{"a/", rig.s3.serve(ListObjects{"a/"}).next});
    check_has(rig.last(), {"GET /b?list-type=2&prefix=p%2Fa%2F&start-after=p%2Fa%2F1 "});
}

TEST_CASE("an upload in parts ends only when the server says so") {
    Rig rig{{http_answer(200,
                         "<InitiateMultipartUploadResult><UploadId>u+1</UploadId>"
                         "</InitiateMultipartUploadResult>"),
             http_answer(200), s3_error(200, "InternalError"),
             http_answer(200, "  <CompleteMultipartUploadResult/>"), http_answer(200, "  "),
             s3_error(404, "NoSuchUpload")}};
    const Multipart upload = rig.s3.serve(BeginParts{"k"});
    check_has(rig.last(), {"POST /b/p/k?uploads= "});
    CHECK(rig.s3.serve(PutPart{upload, 2, sealed_file("x")}).etag.value_or("") == "e1");
    check_has(rig.last(), {"PUT /b/p/k?partNumber=2&uploadId=u%2B1 "});
    rig.s3.serve(FinishParts{upload, {"e0", "e1"}});
    CHECK(rig.server.requests().size() == 4);
    check_has(rig.last(), {"<PartNumber>2</PartNumber><ETag>\"e1\"</ETag>"});
    check_has(rig.failure(FinishParts{upload, {"e0"}}), {"did not confirm"});
    check_has(rig.failure(FinishParts{upload, {"e0"}}), {"NoSuchUpload"});
    rig.s3.serve(AbortParts{upload});
    check_has(rig.last(), {"DELETE /b/p/k?uploadId=u%2B1 "});
}

TEST_CASE("a proxy in the environment is not used") {
    ScriptedServer proxy{{http_answer(200)}};
    ::setenv("http_proxy", proxy.url().c_str(), 1);
    ::unsetenv("no_proxy");
    ::unsetenv("NO_PROXY");
    Rig{{http_answer(200)}}.put();
    ::unsetenv("http_proxy");
    CHECK(proxy.connections() == 0);
}

}  // namespace
}  // namespace cordon::bucket
