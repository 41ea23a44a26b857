#include "bucketd/s3.hpp"

#include <fmt/core.h>

#include <random>
#include <thread>

#include "bucketd/faults.hpp"
#include "common/io.hpp"

namespace cordon::bucket {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

constexpr milliseconds first_pause{20};
constexpr milliseconds longest_pause{1000};
// A server may say nothing while it joins the parts.
constexpr std::chrono::minutes longest_joining{5};

// By chance, so that writers who met do not meet again.
void pause_up_to(milliseconds most) {
    std::random_device chance;
    std::this_thread::sleep_for(
        milliseconds{std::uniform_int_distribution{most.count() / 2, most.count()}(chance)});
}

std::string condition(std::string_view header, const std::string& etag) {
    return fmt::format("{}: \"{}\"", header, bare_etag(etag));
}

}  // namespace

S3::S3(const BucketPolicy& policy, std::string credentials_file, Patience patience)
    : policy_{policy},
      credentials_file_{std::move(credentials_file)},
      patience_{patience},
      http_{policy} {}

std::string S3::path_of(const std::string& key) const {
    if (!is_key(key)) throw std::invalid_argument{"a malformed key"};
    return '/' + policy_.prefix + key;
}

std::string S3::target_of(const Multipart& upload, std::uint32_t part) const {
    return fmt::format("{}?{}uploadId={}", path_of(upload.key),
                       part == 0 ? "" : fmt::format("partNumber={}&", part),
                       url_escaped(upload.id));
}

S3::Outcome S3::exchange(HttpRequest request) {
    if (policy_.name.empty()) {
        throw std::runtime_error{
            "cordon-bucketd started without a bucket; add [bucket] to defaults.toml, and run "
            "`sudo systemctl restart cordon-bucketd`"};
    }
    request.longest_stall = std::max(request.longest_stall, patience_.with_silence);
    std::optional<steady_clock::time_point> failing_since;
    for (milliseconds pause = first_pause;; pause = std::min(pause * 2, longest_pause)) {
        const auto began = steady_clock::now();
        Outcome outcome{http_.send(request, read_credentials(credentials_file_))};
        if (outcome.status >= 300 || request.method == "POST") {
            outcome.error = error_in(outcome.body);
        }
        if (!may_pass(outcome, outcome.error)) {
            if (outcome.result != CURLE_OK) require_success(outcome);
            return outcome;
        }
        const auto now = steady_clock::now();
        // A long transfer that breaks has not been failing all along.
        if (!failing_since)
            failing_since = outcome.result == CURLE_OPERATION_TIMEDOUT ? began : now;
        if (now - *failing_since >= patience_.with_failures) require_success(outcome);
        pause_up_to(pause);
    }
}

void S3::require_success(const Outcome& outcome) const {
    if (outcome.result == CURLE_OK && outcome.status / 100 == 2 && outcome.error.code.empty()) {
        return;
    }
    throw std::runtime_error{explain(outcome, outcome.error, policy_)};
}

Written S3::serve(const PutObject& request) {
    HttpRequest put{"PUT", path_of(request.key), {}, read_whole(request.content, largest_transfer)};
    if (request.replaces) {
        put.headers = {request.replaces->empty() ? "If-None-Match: *"
                                                 : condition("If-Match", *request.replaces)};
    }
    const Outcome outcome = exchange(std::move(put));
    if (request.replaces && (outcome.status == 412 || outcome.error.code == "NoSuchKey")) return {};
    require_success(outcome);
    return {bare_etag(outcome.etag)};
}

Fetched S3::serve(const GetObject& request) {
    const bool is_range = request.offset > 0 || request.length > 0;
    const std::uint64_t most = request.length > 0 ? request.length : largest_transfer;
    if (most > largest_transfer) throw std::invalid_argument{"too long a range"};
    HttpRequest get{.method = "GET", .target = path_of(request.key), .longest_answer = most};
    if (!request.unless.empty()) get.headers.push_back(condition("If-None-Match", request.unless));
    if (is_range) {
        const std::string last =
            request.length > 0 ? std::to_string(request.offset + most - 1) : "";
        get.headers.push_back(fmt::format("Range: bytes={}-{}", request.offset, last));
    }
    const Outcome outcome = exchange(std::move(get));
    // Not any 404: that of a missing bucket or of a proxy says nothing about the key.
    if (outcome.error.code == "NoSuchKey") return {Fetched::State::missing};
    if (outcome.status == 304 && !request.unless.empty()) {
        return {Fetched::State::unchanged, request.unless};
    }
    if (outcome.status == 416 && is_range) return {Fetched::State::found, "", sealed_file("")};
    require_success(outcome);
    if (outcome.body.size() > most || (request.offset > 0 && outcome.status != 206)) {
        throw std::runtime_error{"the bucket's server ignores Range; use one that has it"};
    }
    return {Fetched::State::found, bare_etag(outcome.etag), sealed_file(outcome.body)};
}

Done S3::serve(const DeleteObject& request) {
    const Outcome outcome = exchange({"DELETE", path_of(request.key)});
    if (outcome.error.code != "NoSuchKey") require_success(outcome);
    return {};
}

// libcurl 8.14 signs a '+' in a query wrongly, and Amazon's tokens often have one. The last key
// then serves in a token's place.
ObjectPage S3::serve(const ListObjects& request) {
    constexpr std::string_view key_mark = "after ";
    std::string query = "list-type=2&prefix=" + url_escaped(policy_.prefix + request.prefix);
    if (request.from.starts_with(key_mark)) {
        query +=
            "&start-after=" + url_escaped(policy_.prefix + request.from.substr(key_mark.size()));
    } else if (!request.from.empty()) {
        query = "continuation-token=" + url_escaped(request.from) + '&' + query;
    }
    const Outcome outcome = exchange({"GET", '?' + query});
    require_success(outcome);
    ObjectPage page = page_in(outcome.body, policy_.prefix);
    if (page.next.find('+') != std::string::npos && !page.objects.empty())
        page.next = std::string{key_mark} + page.objects.back().key;
    if (!page.next.empty() && page.next == request.from) {
        throw std::runtime_error{
            "the bucket's listing never ends; use a server with ListObjectsV2"};
    }
    return page;
}

Multipart S3::serve(const BeginParts& request) {
    const Outcome outcome = exchange({"POST", path_of(request.key) + "?uploads="});
    require_success(outcome);
    return {request.key, upload_id_in(outcome.body)};
}

Written S3::serve(const PutPart& request) {
    if (request.number == 0) throw std::invalid_argument{"parts count from 1"};
    const Outcome outcome = exchange({.method = "PUT",
                                      .target = target_of(request.upload, request.number),
                                      .body = read_whole(request.content, largest_transfer)});
    require_success(outcome);
    return {bare_etag(outcome.etag)};
}

Done S3::serve(const FinishParts& request) {
    const Outcome outcome = exchange({.method = "POST",
                                      .target = target_of(request.upload),
                                      .body = list_of_parts(request.etags),
                                      .longest_stall = longest_joining});
    require_success(outcome);
    if (!confirms_upload(outcome.body)) {
        throw std::runtime_error{"the bucket did not confirm an upload; see the server's log"};
    }
    return {};
}

Done S3::serve(const AbortParts& request) {
    const Outcome outcome = exchange({"DELETE", target_of(request.upload)});
    if (outcome.error.code != "NoSuchUpload") require_success(outcome);
    return {};
}

}  // namespace cordon::bucket
