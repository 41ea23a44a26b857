// The requests of common/protocol/bucket.hpp, made of an S3 server. For one thread at a time.
#pragma once

#include "bucketd/documents.hpp"
#include "bucketd/http.hpp"

namespace cordon::bucket {

struct Patience {
    std::chrono::milliseconds with_failures{4000};
    std::chrono::seconds with_silence{10};
};

class S3 {
public:
    // The credentials are read for each try, so a new file takes effect at once.
    S3(const BucketPolicy& policy, std::string credentials_file, Patience patience = {});

    Written serve(const PutObject& request);
    Fetched serve(const GetObject& request);
    Done serve(const DeleteObject& request);
    ObjectPage serve(const ListObjects& request);
    Multipart serve(const BeginParts& request);
    Written serve(const PutPart& request);
    Done serve(const FinishParts& request);
    Done serve(const AbortParts& request);

private:
    struct Outcome : HttpAnswer {
        ServerError error;
    };

    [[nodiscard]] std::string path_of(const std::string& key) const;
    [[nodiscard]] std::string target_of(const Multipart& upload, std::uint32_t part = 0) const;
    // Tries until the server gives an answer that another try would not change.
    Outcome exchange(HttpRequest request);
    void require_success(const Outcome& outcome) const;

    BucketPolicy policy_;
    std::string credentials_file_;
    Patience patience_;
    Http http_;
};

}  // namespace cordon::bucket
