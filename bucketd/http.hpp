// One try of a signed request, on a connection that stays open for the next.
#pragma once

#include <curl/curl.h>

#include <chrono>
#include <memory>
#include <vector>

#include "bucketd/credentials.hpp"
#include "common/policy/policy.hpp"

namespace cordon::bucket {

struct HttpRequest {
    std::string method;
    // What follows the bucket's name. libcurl 7 signs a query as it stands, so that must be sorted
    // and escaped, with a '=' after every name.
    std::string target;
    std::vector<std::string> headers;
    std::string body;
    std::size_t longest_answer = 0;  // if it may be more than a listing
    std::chrono::seconds longest_stall{};
};

struct HttpAnswer {
    CURLcode result = CURLE_OK;
    std::string problem;  // unless the result is CURLE_OK
    long status = 0;
    std::string etag;
    std::string body;
};

std::string url_escaped(std::string_view text);

class Http {
public:
    explicit Http(BucketPolicy policy);
    HttpAnswer send(const HttpRequest& request, const Credentials& credentials);

private:
    template <class Value>
    void set(CURLoption option, Value value);
    void set_connection();

    BucketPolicy policy_;
    std::unique_ptr<CURL, void (*)(CURL*)> curl_;
};

}  // namespace cordon::bucket
