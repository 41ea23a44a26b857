// What a failed request means: whether to try again, and what to tell an admin.
#pragma once

#include "bucketd/documents.hpp"
#include "bucketd/http.hpp"

namespace cordon::bucket {

bool may_pass(const HttpAnswer& answer, const ServerError& error);
// The cause and the remedy.
std::string explain(const HttpAnswer& answer, const ServerError& error, const BucketPolicy& policy);

}  // namespace cordon::bucket
