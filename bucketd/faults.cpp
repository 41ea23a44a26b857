#include "bucketd/faults.hpp"

#include <fmt/core.h>

#include <map>
#include <set>

#include "common/paths.hpp"

namespace cordon::bucket {
namespace {

// Empty for a fault that may pass by itself.
std::string lasting_remedy(CURLcode result) {
    switch (result) {
        case CURLE_PEER_FAILED_VERIFICATION:
            return "name the authority that signed its certificate in bucket.ca_file";
        case CURLE_SSL_CACERT_BADFILE:
            return "bucket.ca_file must be a PEM file that the user cordon-bucket can read";
        case CURLE_WRITE_ERROR:
            return "its answer was longer than what was asked for; check bucket.endpoint";
        default:
            return {};
    }
}

std::string remedy_for(long status, const std::string& code) {
    static const std::string credentials = fmt::format("check {}", paths::bucket_credentials);
    static const std::map<std::string, std::string> remedies{
        {"NoSuchBucket", "create the bucket, or correct bucket.name"},
        {"InvalidAccessKeyId", credentials},
        {"SignatureDoesNotMatch", credentials},
        {"InvalidToken", credentials},
        {"ExpiredToken", fmt::format("renew {}", paths::bucket_credentials)},
        {"AccessDenied", credentials + ", and let them list, read, write and delete in the bucket"},
        {"RequestTimeTooSkewed", "set the clocks of this host and the server right, with NTP"},
        {"AuthorizationHeaderMalformed", "check bucket.region"},
        {"NotImplemented", "use a server that has conditional writes"}};
    if (const auto known = remedies.find(code); known != remedies.end()) return known->second;
    if (status / 100 == 3) return "set bucket.endpoint and bucket.region to the bucket's own";
    if (code.empty() && status < 500) return "check that bucket.endpoint is its S3 API's address";
    return "see the server's log";
}

}  // namespace

bool may_pass(const HttpAnswer& answer, const ServerError& error) {
    static const std::set<std::string> passing{"ConditionalRequestConflict", "OperationAborted",
                                               "RequestTimeout", "SlowDown", "BadDigest"};
    if (answer.result != CURLE_OK) return lasting_remedy(answer.result).empty();
    // The end of an upload in parts can fail after its status has been sent.
    if (answer.status == 200) return !error.code.empty();
    return (answer.status >= 500 && answer.status != 501) || answer.status == 408 ||
           answer.status == 429 || passing.contains(error.code);
}

std::string explain(const HttpAnswer& answer, const ServerError& error,
                    const BucketPolicy& policy) {
    const std::string bucket = fmt::format("the bucket {}/{}", policy.endpoint.text, policy.name);
    if (answer.result != CURLE_OK) {
        const std::string remedy = lasting_remedy(answer.result);
        return fmt::format(
            "cannot use {}: {}; {}", bucket, answer.problem,
            remedy.empty() ? "check the server, the network and bucket.endpoint" : remedy);
    }
    const std::string said =
        error.code.empty() ? "" : fmt::format(" {} ({})", error.code, error.message);
    return fmt::format("{} answered {}{}; {}", bucket, answer.status, said,
                       remedy_for(answer.status, error.code));
}

}  // namespace cordon::bucket
