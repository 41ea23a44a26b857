#include <fmt/format.h>
#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "cli/doctor/doctor.hpp"
#include "cli/output.hpp"
#include "cli/places.hpp"
#include "common/channel.hpp"
#include "common/paths.hpp"
#include "common/protocol/hosts.hpp"

namespace cordon::cli {
namespace {

// `installed` is its usual path. `reader` names a user and its group.
void check_bucket_secret(const std::filesystem::path& installed, const char* reader,
                         const char* how_to_make, Findings& findings) {
    const std::string path = policy_directory() / installed.lexically_relative(paths::policy);
    struct stat facts {};
    if (::stat(path.c_str(), &facts) < 0) {
        return findings.push_back({"bucket", Health::failed, path + " is missing", how_to_make});
    }
    const group* readers = ::getgrnam(reader);
    const bool has_group = readers == nullptr || facts.st_gid == readers->gr_gid;
    if (facts.st_uid == 0 && has_group && (facts.st_mode & ALLPERMS & ~S_IWUSR) == 0440) return;
    findings.push_back(
        {"bucket", Health::failed,
         fmt::format("{} should be root:{}, with mode 0640", path, reader),
         fmt::format("Run `sudo chown root:{0} {1}` and `sudo chmod 640 {1}`.", reader, path)});
}

Findings check_bucket_hosts() try {
    const BucketReport report = ask(connect_to_daemon(socket_path("collect")), GetBucketReport{});
    Findings findings{{"hosts", Health::ok,
                       fmt::format("this one is {}, with {} in its cache", report.host,
                                   format_size(report.cached))}};
    for (const HostReport& host : report.hosts) {
        findings.push_back(
            {"hosts", Health::ok,
             fmt::format("{} is {}, with Cordon {}", host.id, host.name, host.version)});
    }
    if (report.is_moving) {
        findings.push_back({"hosts", Health::warning,
                            "some of what this host stored earlier is not in the bucket yet",
                            "Run `sudo cordon store move`."});
    }
    return findings;
} catch (const std::exception& error) {
    return {{"hosts", Health::failed, error.what(),
             "After a change of [bucket] or its key, run `sudo systemctl restart cordon-bucketd "
             "cordon-collectd`. See also `sudo journalctl -u cordon-collectd`."}};
}

}  // namespace

Findings check_bucket() try {
    if (::geteuid() != 0 || salvage_policy(policy_directory()).bucket.name.empty()) return {};
    Findings findings;
    check_bucket_secret(paths::bucket_key, paths::collect_user,
                        "Copy it from another host of this bucket. For a new bucket, make it with "
                        "`openssl rand -hex 32`, and keep a copy.",
                        findings);
    check_bucket_secret(
        paths::bucket_credentials, paths::bucket_user,
        "Write aws_access_key_id and aws_secret_access_key there, as for AWS's tools.", findings);
    findings.push_back(probe_bucket());
    std::ranges::move(check_bucket_hosts(), std::back_inserter(findings));
    return findings;
} catch (const PolicyError&) {
    return {};  // the policy's own check has reported it
}

}  // namespace cordon::cli
