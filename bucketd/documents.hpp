// What an S3 server writes and reads: its XML, and its ETags. Each reader throws for what is not
// S3's, so that some other server's page never passes for an empty bucket.
#pragma once

#include "common/protocol/bucket.hpp"

namespace cordon::bucket {

// One of collectd's keys, which can stand in a URL as it is.
bool is_key(std::string_view text);

// Without its quotes, which servers do not all give in the same places. Safe in a header.
std::string bare_etag(std::string_view text);

struct ServerError {
    std::string code;     // empty if the text is no error
    std::string message;  // both are short and printable
};
ServerError error_in(std::string_view xml);

// Takes `prefix` off the keys, and leaves out those that cannot be collectd's.
ObjectPage page_in(std::string_view xml, std::string_view prefix);
std::string upload_id_in(std::string_view xml);
bool confirms_upload(std::string_view xml);
std::string list_of_parts(const std::vector<std::string>& etags);

}  // namespace cordon::bucket
