#include "bucketd/http.hpp"

#include <fmt/core.h>
#include <openssl/evp.h>
#include <openssl/md5.h>

#include <array>

#include "bucketd/printable.hpp"
#include "common/paths.hpp"
#include "common/sha256.hpp"

namespace cordon::bucket {
namespace {

constexpr std::size_t longest_listing = 4 << 20;
constexpr long connect_seconds = 3;

struct Download {
    std::string& body;
    std::size_t limit;
};

std::size_t keep_bytes(char* bytes, std::size_t /*one*/, std::size_t size, void* place) try {
    const Download& download = *static_cast<Download*>(place);
    if (download.body.size() + size > download.limit) return 0;
    download.body.append(bytes, size);
    return size;
} catch (const std::bad_alloc&) {
    return 0;
}

// Some servers check this sum of a body, and no other.
std::string content_md5(std::string_view body) {
    std::array<unsigned char, MD5_DIGEST_LENGTH> sum{};
    if (EVP_Q_digest(nullptr, "MD5", "-fips", body.data(), body.size(), sum.data(), nullptr) != 1) {
        throw std::runtime_error{"OpenSSL offers no MD5; enable its default provider"};
    }
    std::array<unsigned char, 32> digits{};
    return {digits.begin(),
            digits.begin() + EVP_EncodeBlock(digits.data(), sum.data(), sum.size())};
}

bool has_body(const HttpRequest& request) {
    return request.method == "PUT" || request.method == "POST";
}

auto headers_for(const HttpRequest& request, const Credentials& credentials) {
    std::vector<std::string> lines = request.headers;
    lines.push_back("x-amz-content-sha256: " + sha256_of(request.body));
    if (has_body(request)) {
        lines.emplace_back("Content-Type: application/octet-stream");
        lines.push_back("Content-MD5: " + content_md5(request.body));
    }
    if (!credentials.session_token.empty()) {
        lines.push_back("x-amz-security-token: " + credentials.session_token);
    }
    std::unique_ptr<curl_slist, void (*)(curl_slist*)> list{nullptr, curl_slist_free_all};
    for (const std::string& line : lines) {
        curl_slist* first = curl_slist_append(list.get(), line.c_str());
        if (first == nullptr) throw std::bad_alloc{};
        if (!list) list.reset(first);
    }
    return list;
}

}  // namespace

std::string url_escaped(std::string_view text) {
    if (text.empty()) return {};  // libcurl would look for its end
    const std::unique_ptr<char, void (*)(void*)> escaped{
        curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free};
    if (!escaped) throw std::bad_alloc{};
    return escaped.get();
}

Http::Http(BucketPolicy policy)
    : policy_{std::move(policy)}, curl_{curl_easy_init(), curl_easy_cleanup} {
    if (!curl_) throw std::runtime_error{"cannot set up libcurl"};
}

template <class Value>
void Http::set(CURLoption option, Value value) {
    if (const CURLcode code = curl_easy_setopt(curl_.get(), option, value); code != CURLE_OK) {
        throw std::runtime_error{fmt::format("libcurl's option {}: {}", static_cast<int>(option),
                                             curl_easy_strerror(code))};
    }
}

void Http::set_connection() {
    set(CURLOPT_PROXY, "");  // whatever the environment says
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    set(CURLOPT_USERAGENT, fmt::format("cordon/{}", paths::version).c_str());
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_CONNECTTIMEOUT, connect_seconds);
    set(CURLOPT_TCP_KEEPALIVE, 1L);
    set(CURLOPT_BUFFERSIZE, 256L << 10);
    set(CURLOPT_SSLVERSION, long{CURL_SSLVERSION_TLSv1_2});
    // Unlike the system's bundle, which takes a tenth of a second to parse, its folder is read as
    // needed.
    const std::string& ca_file = policy_.ca_file.text;
    set(CURLOPT_CAINFO, ca_file.empty() ? nullptr : ca_file.c_str());
    set(CURLOPT_CAPATH, ca_file.empty() ? "/etc/ssl/certs" : nullptr);
}

HttpAnswer Http::send(const HttpRequest& request, const Credentials& credentials) {
    curl_easy_reset(curl_.get());  // which keeps the connection
    set_connection();
    set(CURLOPT_URL, (policy_.endpoint.text + '/' + policy_.name + request.target).c_str());
    set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
    if (has_body(request)) {
        // Given so, a body of up to 1 MiB goes out without waiting for "100 Continue". Turning
        // that off with an empty Expect would spoil libcurl 7's signature.
        set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
        set(CURLOPT_POSTFIELDS, request.body.data());
    }
    const auto headers = headers_for(request, credentials);
    set(CURLOPT_HTTPHEADER, headers.get());
    set(CURLOPT_AWS_SIGV4, fmt::format("aws:amz:{}:s3", policy_.region).c_str());
    set(CURLOPT_USERNAME, credentials.key_id.c_str());
    set(CURLOPT_PASSWORD, credentials.secret.c_str());
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, static_cast<long>(request.longest_stall.count()));

    HttpAnswer answer;
    Download download{answer.body, std::max(request.longest_answer, longest_listing)};
    set(CURLOPT_WRITEFUNCTION, keep_bytes);
    set(CURLOPT_WRITEDATA, &download);
    std::array<char, CURL_ERROR_SIZE> detail{};
    set(CURLOPT_ERRORBUFFER, detail.data());
    answer.result = curl_easy_perform(curl_.get());
    set(CURLOPT_ERRORBUFFER, static_cast<char*>(nullptr));

    answer.problem = printable(detail[0] != 0 ? detail.data() : curl_easy_strerror(answer.result));
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &answer.status);
    if (curl_header* etag = nullptr;
        curl_easy_header(curl_.get(), "ETag", 0, CURLH_HEADER, -1, &etag) == CURLHE_OK) {
        answer.etag = etag->value;
    }
    return answer;
}

}  // namespace cordon::bucket
