// The tables [bucket] and [batch].
#include "common/policy/section.hpp"

namespace cordon {
namespace {

void read_bucket_table(Section& table, BucketPolicy& bucket) {
    table.text("endpoint", bucket.endpoint);
    table.text("name", bucket.name);
    table.text("prefix", bucket.prefix);
    table.text("region", bucket.region);
    table.text("ca_file", bucket.ca_file);
    table.size("cache", bucket.cache, {0});
    table.duration("host_timeout", bucket.host_timeout);
}

}  // namespace

void read_bucket(Section& file, Policy& policy) {
    file.table("bucket", [&](Section& table) { read_bucket_table(table, policy.bucket); });
    file.table("batch", [&](Section& table) {
        table.list("sizes", policy.batch.sizes);
        table.list("options", policy.batch.options);
    });
}

}  // namespace cordon
