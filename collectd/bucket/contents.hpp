// Blobs on their way to and from the bucket. All of this waits, so it is for threads.
#pragma once

#include <condition_variable>
#include <set>

#include "collectd/bucket/membership.hpp"
#include "collectd/store/blob_examination.hpp"

namespace cordon::collect {

// A row of `objects`.
struct BlobObject {
    Owner owner;
    std::string path;
    std::string name;
    std::uint64_t size = 0;
    std::string sha256;

    static std::optional<BlobObject> find(Database& database, const std::string& path);
    // Within a transaction. It does not take the place of one that was sent by another host
    // meanwhile, but of the one that is named `replaces`.
    void record(Database& database, const std::string& replaces = {}) const;
};

// Calls `work` with each number below `count`, a few at a time, and throws the first error.
void in_parallel(std::size_t count, const std::function<void(std::size_t)>& work);

class Contents {
public:
    Contents(Bucket& bucket, Membership& membership, Threads& background, const Fd& state,
             const Fd& incoming)
        : bucket_{bucket},
          membership_{membership},
          background_{background},
          state_{state},
          incoming_{incoming} {}

    // Gives `object` a name and its size, unless the blob is missing or damaged.
    void send(BlobObject& object);
    // Puts a checked copy in the blob's place.
    Examination fetch(const BlobObject& object);
    // Reads it, and keeps nothing. Gives what is wrong with it, if anything.
    std::string check(const BlobObject& object);

    // By how many bytes the cache has grown since the last call. Any thread may ask.
    std::uint64_t take_growth() { return growth_.exchange(0); }
    void count_growth(std::uint64_t bytes) { growth_ += bytes; }

private:
    std::string read(const BlobObject& object, const Bucket::Sink& sink,
                     const std::function<std::string()>& hash);

    Bucket& bucket_;
    Membership& membership_;
    Threads& background_;
    const Fd& state_;
    const Fd& incoming_;
    std::atomic<std::uint64_t> growth_ = 0;
    std::mutex mutex_;
    std::condition_variable fetched_;
    std::set<std::string> fetching_;
};

}  // namespace cordon::collect
