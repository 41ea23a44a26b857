// The file of credentials, in the form that AWS's own tools read.
#pragma once

#include <string>
#include <string_view>

namespace cordon::bucket {

struct Credentials {
    std::string key_id;
    std::string secret;
    std::string session_token;  // or empty
};

// Takes the profile [default], or the only one. No error quotes the text.
Credentials parse_credentials(std::string_view text);
Credentials read_credentials(const std::string& path);

}  // namespace cordon::bucket
