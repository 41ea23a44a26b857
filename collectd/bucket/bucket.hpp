// The bucket, as collectd sees it: whatever goes in is encrypted, and whatever comes out is
// checked. Every call waits for bucketd, so any thread may make it but the loop's.
#pragma once

#include <chrono>
#include <functional>
#include <mutex>

#include "collectd/bucket/cipher.hpp"
#include "common/protocol/bucket.hpp"

namespace cordon::collect {

// The bucket cannot be used just now. A tenant is not told the cause.
class BucketFault : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

// For work that must not be given up.
inline constexpr std::chrono::milliseconds pause_after_bucket_fault{500};

class Bucket {
public:
    using Sink = std::function<void(std::string_view)>;
    struct Object {
        Fetched::State state = Fetched::State::missing;
        std::string etag;
        std::string text;
    };

    Bucket(std::string socket_path, Cipher cipher);

    // What stands for `text` in a key.
    [[nodiscard]] std::string alias(std::string_view text) const { return cipher_.alias(text); }

    // See PutObject and GetObject. Reading throws Undecipherable for what is not as it was written.
    std::optional<std::string> put(const std::string& key, std::string_view text,
                                   const std::optional<std::string>& replaces = {});
    Object get(const std::string& key, const std::string& unless = {});
    void remove(const std::string& key);
    void list(const std::string& prefix, const std::function<void(const ListedObject&)>& found);

    // These two take a few MiB of memory for a file of any size. `seen` gets the plain text.
    void put_file(const std::string& key, const Fd& file, std::uint64_t size, const Sink& seen);
    // False if it is missing.
    bool get_file(const std::string& key, const Sink& seen);

    template <class Request>
    typename Request::Reply ask(Request request) {
        return decode<typename Request::Reply>(exchange(encode(std::move(request))));
    }

private:
    Packet exchange(const Packet& request);
    Fd take_connection();

    std::string socket_path_;
    Cipher cipher_;
    std::mutex mutex_;
    std::vector<Fd> idle_;  // bucketd keeps a connection to the server open for each
};

}  // namespace cordon::collect
