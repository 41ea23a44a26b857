#include "bucketd/credentials.hpp"

#include "tests/unit/bucketd/checks.hpp"
#include "tests/unit/scratch_tree.hpp"

namespace cordon::bucket {
namespace {

using test::check_has;
using test::failure_of;

TEST_CASE("credentials as people save them") {
    for (const char* text :
         {"aws_access_key_id=id\naws_secret_access_key=s/+=",
          "\xEF\xBB\xBF[default]\r\n aws_access_key_id = id \r\naws_secret_access_key\t= s/+=\r\n",
          "# ours\n[cordon]\nregion = x\nAWS_ACCESS_KEY_ID=\"id\"\nAWS_SECRET_ACCESS_KEY='s/+='\n",
          "[default]\naws_access_key_id=id\naws_secret_access_key=s/+=\n;aws_session_token=old\n"
          "[other]\naws_access_key_id=no\naws_session_token=no\n"}) {
        const Credentials found = parse_credentials(text);
        CHECK(found.key_id + ' ' + found.secret + ' ' + found.session_token == "id s/+= ");
    }
}

TEST_CASE("faulty credentials are explained and not quoted") {
    for (const auto& sample : std::initializer_list<std::pair<const char*, const char*>>{
             {"", "needs the lines"},
             {"id:hunter2", "needs the lines"},
             {"aws_access_key_id=id\naws_secret_access_key=hunter2 # new", "one word"},
             {"aws_session_token=hunter2\rHost:x", "one word"},
             {"[a]\naws_access_key_id=hunter2\n[b]\naws_access_key_id=b", "[default]"}}) {
        const std::string failure = failure_of([&] { parse_credentials(sample.first); });
        check_has(failure, {sample.second});
        CHECK(failure.find("hunter2") == std::string::npos);
    }
}

TEST_CASE("credentials that are missing or open to all are refused with the remedy") {
    const test::ScratchTree tree;
    const std::string path = tree.top / "credentials";
    check_has(failure_of([&] { read_credentials(path); }),
              {path, "No such file", "install -m 640"});
    tree.write("credentials", "aws_access_key_id=id\naws_secret_access_key=s");
    std::filesystem::permissions(path, std::filesystem::perms{0644});
    check_has(failure_of([&] { read_credentials(path); }), {path, "chmod 640"});
    std::filesystem::permissions(path, std::filesystem::perms{0640});
    CHECK(read_credentials(path).secret == "s");
}

}  // namespace
}  // namespace cordon::bucket
