// The tables [bucket] and [batch].
#include <algorithm>
#include <array>

#include "common/policy/section.hpp"
#include "common/policy/web_address.hpp"

namespace cordon {
namespace {

// What bucketd sets itself, and what would run a job twice, not at all, or out of bucketd's sight.
constexpr std::array reserved_options{
    "array",        "chdir",   "clusters",  "cpus-per-task", "export",    "export-file",
    "get-user-env", "gid",     "help",      "job-name",      "mem",       "mem-per-cpu",
    "mem-per-gpu",  "output",  "propagate", "requeue",       "test-only", "uid",
    "usage",        "version", "wait",      "wrap"};

// Between its slashes are names that stand in a URL as they are, and lead nowhere else.
bool is_plain_path(const std::string& path) {
    const auto fits = [](unsigned char c) {
        return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.' || c == '/';
    };
    const std::string closed = '/' + path + '/';
    return path.size() <= 255 && std::ranges::all_of(path, fits) &&
           closed.find("//") == std::string::npos && closed.find("/.") == std::string::npos;
}

bool is_endpoint(const std::string& url) {
    const auto address = parse_web_address(url);
    return address &&
           (!address->has_path || is_plain_path(url.substr(url.find('/', url.find("//") + 2) + 1)));
}

void check_bucket_table(const Section& table, BucketPolicy& bucket) {
    drop_final_slashes(bucket.endpoint.text);
    if (!is_endpoint(bucket.endpoint.text)) {
        table.fail("endpoint",
                   R"(must be like "https://s3.example.org" or "http://10.0.0.5:8333", )"
                   "without credentials or the bucket's name");
    }
    if (!is_plain_path(bucket.name) || bucket.name.find('/') != std::string::npos) {
        table.fail("name", R"(must be the bucket's name alone, such as "cordon"; )"
                           "a folder in it goes in prefix");
    }
    drop_final_slashes(bucket.prefix);
    bucket.prefix.erase(0, bucket.prefix.find_first_not_of('/'));
    if (!bucket.prefix.empty()) {
        if (!is_plain_path(bucket.prefix)) {
            table.fail("prefix", R"(must be like "apps/cordon": folders whose names have letters, )"
                                 "digits, '-', '_' and '.', but no '.' first");
        }
        bucket.prefix += '/';
    }
    if (!is_plain_name(bucket.region)) table.fail("region", R"(must be like "eu-central-1")");
    if (!bucket.ca_file.text.empty() && !bucket.ca_file.text.starts_with('/')) {
        table.fail("ca_file", "must be an absolute path");
    }
    if (bucket.host_timeout < std::chrono::seconds{2}) {
        table.fail("host_timeout", R"(must be at least "2s")");
    }
}

void read_bucket_table(Section& table, BucketPolicy& bucket) {
    table.text("endpoint", bucket.endpoint);
    table.text("name", bucket.name);
    table.text("prefix", bucket.prefix);
    table.text("region", bucket.region);
    table.text("ca_file", bucket.ca_file);
    table.size("cache", bucket.cache, {0});
    table.duration("host_timeout", bucket.host_timeout);
    check_bucket_table(table, bucket);
}

void check_batch_option(const Setting& option) {
    const std::string flag = option.text.substr(0, option.text.find('='));
    const auto is_control = [](unsigned char c) { return c < ' '; };
    if (!flag.starts_with("--") || !is_plain_name(flag.substr(2)) ||
        std::ranges::any_of(option.text, is_control)) {
        throw PolicyError{option.where,
                          R"(each entry is one long option of sbatch, like "--partition=cordon")"};
    }
    for (const std::string_view reserved : reserved_options) {
        if (!reserved.starts_with(flag.substr(2))) continue;  // sbatch takes abbreviations
        throw PolicyError{option.where, "--" + std::string{reserved} +
                                            " would change how Cordon runs its jobs; remove it"};
    }
}

void read_batch_table(Section& table, Policy& policy) {
    table.list("sizes", policy.batch.sizes);
    table.list("options", policy.batch.options);
    for (const Setting& size : policy.batch.sizes) {
        if (is_plain_name(size.text)) continue;
        throw PolicyError{size.where, "each entry is the NAME of a table [sizes.NAME]"};
    }
    std::ranges::for_each(policy.batch.options, check_batch_option);
    if (policy.bucket.name.empty() && !policy.batch.sizes.empty()) {
        table.fail("sizes", "needs [bucket], from which Slurm's nodes take their jobs");
    }
}

}  // namespace

void read_bucket(Section& file, Policy& policy) {
    file.table("bucket", [&](Section& table) { read_bucket_table(table, policy.bucket); });
    file.table("batch", [&](Section& table) { read_batch_table(table, policy); });
}

}  // namespace cordon
