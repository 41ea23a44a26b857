#include "common/policy/policy.hpp"

#include <doctest/doctest.h>

#include <array>
#include <filesystem>
#include <fstream>

#include "common/id.hpp"
#include "common/policy/quantity.hpp"

namespace cordon {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

Policy load(const std::map<std::string, std::string>& files) {
    const fs::path directory = fs::temp_directory_path() / random_id_text();
    const std::shared_ptr<void> remove{nullptr, [&](void*) { fs::remove_all(directory); }};
    fs::create_directories(directory / "tenants.d");
    for (const auto& [name, text] : files) std::ofstream{directory / name} << text;
    return load_policy(directory);
}

std::string error_of(const std::map<std::string, std::string>& files) {
    try {
        load(files);
    } catch (const PolicyError& error) {
        return error.what();
    }
    return "no error";
}

TEST_CASE("sizes as people type them") {
    for (const char* text : {"512M", "512 MiB", "512mb", "0.5g", "524288K", "536870912", "512Mi"}) {
        CHECK_MESSAGE(parse_size(text).value_or(0) == 512 * mib, std::string{text});
    }
    for (const char* text : {"", "M", "-1M", "1,5G", "5 parsecs", "1e3", "inf", "nan", "9999999T",
                             "1 2", "0x10", "1G1"}) {
        CHECK_MESSAGE(!parse_size(text), std::string{text});
    }
}

TEST_CASE("durations as people type them") {
    for (const char* text : {"90s", "90", "1.5m", "1.5 min", "90000ms", "90 Seconds"}) {
        CHECK_MESSAGE(parse_duration(text).value_or(0s).count() == 90'000, std::string{text});
    }
    for (const char* text : {"1m30s", "6M", "6 M ", "6 months"}) {
        CHECK_MESSAGE(!parse_duration(text), std::string{text});
    }
    const Policy policy = load({{"defaults.toml", "limits.wall_time = 2.5"}});
    CHECK(policy.defaults->limits.wall_time.count() == 2500);
}

TEST_CASE("a size has what it states, and else its tenant's limits") {
    const Policy policy = load({
        {"defaults.toml", "[sizes.large]\nmemory = '8G'\nscratch_on = 'disk'"},
        {"tenants.d/acme.toml", "groups = [7]\nlimits.cpus = 0.5\nsizes.large.wall_time = '2h'"},
    });
    const Limits& large = policy.find("acme")->limits_of("large");
    CHECK(std::tuple{large.memory, large.on_disk, large.cpus} == std::tuple{8 * gib, true, 0.5});
    CHECK(large.wall_time.count() == 7'200'000);
    CHECK(policy.defaults->limits_of("large").wall_time.count() == 60'000);
}

TEST_CASE("a size that could not work is refused, with the remedy") {
    for (const auto& [text, remedy] : std::map<std::string, std::string>{
             {"limits.scratch_on = 'disk'", "belongs in a size"},
             {"sizes.large.storage = '1G'", "move it to [limits]"},
             {"sizes.large.scratch_on = 'ssd'", "disk"},
             {"sizes.'a b'.cpus = 1", "use letters"},
             {"sizes.large = {scratch_on = 'disk', scratch = '1M'}", "16MiB"},
             {"sizes.large = {scratch_on = 'disk', scratch = '300G'}", "host.scratch"}}) {
        const std::string error = error_of({{"defaults.toml", text}});
        CHECK_MESSAGE(error.find(remedy) != std::string::npos, error);
    }
}

TEST_CASE("a tenant overrides the defaults key by key, and arrays replace") {
    const Policy policy = load({
        {"defaults.toml",
         "users = ['guest']\n[limits]\nmemory = '2G'\ncpus = 1\n[egress]\nallow = ['a', 'b']"},
        {"tenants.d/acme.toml", "groups = [7]\n[limits]\ncpus = 0.5\n[egress]\nallow = ['c']"},
        {"tenants.d/acme.toml~", "not TOML"},
        {"tenants.d/.#acme.toml", "not TOML"},
    });
    const TenantPolicy& acme = *policy.find("acme");
    CHECK(acme.limits.memory == 2 * gib);
    CHECK(acme.limits.cpus == 0.5);
    CHECK(acme.users.empty());
    CHECK(acme.groups.at(0).text == "7");
    CHECK(acme.egress.allow.size() == 1);
    CHECK(policy.find("uid:1000")->limits.cpus == 1);
    CHECK_FALSE(policy.find("other"));
    CHECK_FALSE(policy.find("uid:../x"));
}

TEST_CASE("a file saved on Windows works") {
    const Policy policy = load({{"defaults.toml",
                                 "\xEF\xBB\xBF[limits]\r\nmemory = \"1g\"\r\n"
                                 "wall_time = 5 # seconds\r\n"}});
    CHECK(policy.defaults->limits.memory == gib);
    CHECK(policy.defaults->limits.wall_time.count() == 5000);
}

TEST_CASE("an error names the file, the line and the key") {
    const std::map<std::string, std::string> expected{
        {"\n[limits]\nmemroy = '1G'", "a.toml:3: limits.memroy: unknown key"},
        {"[limits]\nmemory = 'lots'", "a.toml:2: limits.memory: must be a size"},
        {"[limits]\nmemory = 512", "a.toml:2: limits.memory: must be at least"},
        {"[limits]\nprocesses = -1", "a.toml:2: limits.processes: must be a whole number"},
        {"[limits]\ncpus = nan", "a.toml:2: limits.cpus: must be a number"},
        {"[limits]\nmemory = 1G", "a.toml:2: "},
        {"isolation = 'none'", "a.toml:1: isolation: must be \"namespace\" or"},
        {"image = '../x'", "a.toml:1: image: "},
        {"image = '..'", "a.toml:1: image: "},
        {"users = 'ann'", "a.toml:1: users: must be a list"},
        {"[host]\ntemplates = 1", "a.toml:1: host: unknown key"},
    };
    for (const auto& [text, message] : expected) {
        const std::string error = error_of({{"tenants.d/a.toml", text}});
        CHECK_MESSAGE(error.find(message) != std::string::npos, error);
    }
}

TEST_CASE("a mistake in [access] or [gateway] is named") {
    const std::string rule = "[access]\naudience = 'a'\n";
    for (const auto& [file, text, message] : std::vector<std::array<std::string, 3>>{
             {"defaults", rule + "issuer = 'https://a'", "access: belongs in the file of the"},
             {"tenants.d/a", rule, "access.issuer: is needed"},
             {"tenants.d/a", "access.issuer = 'https://a'", "access.audience: is needed"},
             {"tenants.d/a", rule + "issuer = 'http://login.example.org'", "must be an https"},
             {"tenants.d/a", rule + "issuer = 'http://127.0.0.1.example.org'", "must be an https"},
             {"tenants.d/a", rule + "issuer = 'http://localhost:1@example.org'",
              "must be an https"},
             {"tenants.d/a", rule + "issuer = 'a'\npublic_key = '/etc/a.pem'", "public_key: must"},
             {"tenants.d/a", rule + "claims.groups = ['a']", "claims.groups: must be one value"},
             {"tenants.d/a", rule + "claims.groups = {}", "claims.groups: must be one value"},
             {"tenants.d/a", "links.lifetime = '61m'", "links.lifetime: must be a time from 0"},
             {"tenants.d/a", "gateway.behind_proxy = true", "gateway: unknown key"},
             {"defaults", "gateway.listen = ['0.0.0.0:80']", "in the clear"},
             {"defaults", "gateway.listen = ['[::]:80']", "in the clear"},
             {"defaults", "gateway.listen = ['127.0.0.1']", "gateway.listen: each entry"},
             {"defaults", "gateway.listen = ['127.0.0.1:65536']", "gateway.listen: each entry"},
             {"defaults", "gateway.certificate = '/a.pem'", "private_key: TLS needs both"},
             {"defaults", "gateway.url = 'https://a.example.org/mcp'", "without /mcp"},
             {"defaults", "gateway.allowed_origins = ['*']", "allowed_origins: each entry"},
         }) {
        const std::string error = error_of({{file + ".toml", text}});
        CHECK_MESSAGE(error.find(message) != std::string::npos, error);
    }
}

TEST_CASE("[gateway] and [links] as people type them") {
    const Policy policy = load({{"defaults.toml",
                                 "links.lifetime = 0\n[gateway]\nlisten = '[::]:8443'\n"
                                 "behind_proxy = true\nurl = 'https://a.example.org/'\n"
                                 "allowed_origins = ['https://Chat.example.org/']"}});
    CHECK(policy.defaults->links.lifetime.count() == 0);
    CHECK(policy.gateway.listen.at(0).text == "[::]:8443");
    CHECK(policy.gateway.url.text == "https://a.example.org");
    CHECK(policy.gateway.allowed_origins.at(0).text == "https://chat.example.org");
}

TEST_CASE("two tenants cannot claim one user") {
    const std::string error = error_of(
        {{"tenants.d/a.toml", "users = ['ann']"}, {"tenants.d/b.toml", "\nusers = ['ann']"}});
    CHECK(error.find("b.toml:2: users: \"ann\" already belongs to the tenant a") !=
          std::string::npos);
}

constexpr const char* some_bucket = "[bucket]\nendpoint = 'https://s3.example.org'\nname = 'b'\n";

TEST_CASE("a bucket's address has one spelling") {
    const BucketPolicy bucket =
        load({{"defaults.toml",
               "[bucket]\nendpoint = 'http://[::1]:8333/s3/'\nname = 'a.b'\nprefix = '/x/y.z'"}})
            .bucket;
    CHECK(bucket.endpoint.text == "http://[::1]:8333/s3");
    CHECK(bucket.prefix == "x/y.z/");
    CHECK(
        load({{"defaults.toml", std::string{some_bucket} + "prefix = '/'"}}).bucket.prefix.empty());
    CHECK(load({{"defaults.toml",
                 std::string{some_bucket} +
                     "[batch]\nsizes = ['large']\n"
                     "options = ['--partition=a,b', '--exclusive', '--mem-bind=none']"}})
              .batch.options.size() == 3);
}

TEST_CASE("mistakes in [bucket] and [batch] are named") {
    const std::string named = "[bucket]\nname = 'b'\n";
    const std::string good = some_bucket;
    for (const auto& [text, words] : std::map<std::string, std::string>{
             {named, "bucket.endpoint"},
             {named + "endpoint = 's3.example.org'", "bucket.endpoint"},
             {named + "endpoint = 'https://id:secret@s3.example.org'", "bucket.endpoint"},
             {named + "endpoint = 'https://s3.example.org/a?b'", "bucket.endpoint"},
             {"bucket.endpoint = 'http://a'", "bucket.name"},
             {"bucket = { endpoint = 'http://a', name = 's3://b' }", "bucket.name"},
             {"bucket = { endpoint = 'http://a', name = 'b/c' }", "goes in prefix"},
             {good + "prefix = 'a/../b'", "bucket.prefix"},
             {good + "prefix = 'a b'", "bucket.prefix"},
             {good + "region = 'a:b'", "bucket.region"},
             {good + "ca_file = 'ca.pem'", "absolute"},
             {good + "host_timeout = '1s'", "at least"},
             {"batch.sizes = ['large']", "needs [bucket]"},
             {good + "[batch]\nsizes = ['a b']", "[sizes.NAME]"},
             {good + "[batch]\noptions = ['-p', 'a']", "long option"},
             {good + "[batch]\noptions = ['--partition a']", "long option"},
             {good + "[batch]\noptions = ['--']", "long option"},
             {good + "[batch]\noptions = ['--wrap=id']", "--wrap would"},
             {good + "[batch]\noptions = ['--requ']", "--requeue would"}}) {
        const std::string error = error_of({{"defaults.toml", text}});
        CHECK_MESSAGE(error.find(words) != std::string::npos, error);
    }
    for (const char* text : {some_bucket, "[batch]"}) {
        const std::string error = error_of({{"tenants.d/a.toml", text}});
        CHECK_MESSAGE(error.find("move it to defaults.toml") != std::string::npos, error);
    }
}

}  // namespace
}  // namespace cordon
