// What a job sends to its proxy port: one HTTP request, read with Boost.Beast.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/egress/origin.hpp"

namespace cordon::egress {

inline constexpr std::size_t max_head = 32768;

struct Request {
    std::string method;
    std::string target;
    bool is_http_1_1 = true;
    std::vector<std::pair<std::string, std::string>> fields;  // only those meant for the server
    std::optional<std::uint64_t> length;
    bool chunked = false;
    bool expects_continue = false;
};

// Throws Denied for whatever is malformed or too long.
class RequestReader {
public:
    RequestReader();
    RequestReader(const RequestReader&) = delete;
    RequestReader& operator=(const RequestReader&) = delete;
    ~RequestReader();

    // Returns true once the head is complete.
    bool read_head(std::string_view bytes);
    [[nodiscard]] const Request& request() const;

    // After the head, one of these two: what came with it, as it came;
    std::string take_rest();
    // or the body's next bytes, without their chunking. What follows the body is dropped.
    std::string read_body(std::string_view bytes);
    [[nodiscard]] bool is_done() const;

private:
    class Parser;
    std::unique_ptr<Parser> parser_;
    std::string unread_;
};

// The request as a server gets it: written anew from what was parsed, so that the server cannot
// read it otherwise than we did, and with the checked origin as its Host.
std::string forwarded_head(const Request& request, const Url& url);
// Nothing for no bytes: an empty chunk would end the body.
std::string as_chunk(std::string_view bytes);

}  // namespace cordon::egress
