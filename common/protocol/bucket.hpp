// bucket.sock: what collectd can ask of bucketd. A connection has one request under way at a time.
// Keys hold only a-z, 0-9, '-' and '/', and contents are ciphertext. A request that still fails
// after bucketd's retries is refused with `unavailable` and a cause that is meant for an admin.
#pragma once

#include "common/protocol/store.hpp"

namespace cordon {

struct Written {
    std::optional<std::string> etag;  // absent if the condition did not hold
    CORDON_FIELDS(etag)
};

// A retry may fail the condition because the first try went through.
struct PutObject {
    static constexpr MessageKind kind = 1000;
    using Reply = Written;
    std::string key;
    Fd content;  // a sealed file
    // The ETag that it must have; empty if it must not exist; absent for no condition.
    std::optional<std::string> replaces;
    CORDON_FIELDS(key, content, replaces)
};

struct Fetched {
    enum class State : std::uint8_t { found, unchanged, missing, last = missing };
    State state = State::missing;  // of the key: a missing bucket is a failure
    std::string etag;
    std::optional<Fd> content;  // if found: a sealed file
    CORDON_FIELDS(state, etag, content)
};

// The most that one GetObject gives, or one PutObject or PutPart takes.
inline constexpr std::uint64_t largest_transfer = std::uint64_t{1} << 30;

struct GetObject {
    static constexpr MessageKind kind = 1001;
    using Reply = Fetched;
    std::string key;
    std::string unless;  // an ETag that is known already, or empty
    std::uint64_t offset = 0;
    std::uint64_t length = 0;  // 0 for all; fewer bytes come, or none, if the object ends sooner
    CORDON_FIELDS(key, unless, offset, length)
};

// Also succeeds if there is none.
struct DeleteObject {
    static constexpr MessageKind kind = 1002;
    using Reply = Done;
    std::string key;
    CORDON_FIELDS(key)
};

struct ListedObject {
    std::string key;
    std::string etag;  // spelt as in Written and Fetched
    CORDON_FIELDS(key, etag)
};

struct ObjectPage {
    std::vector<ListedObject> objects;  // in order of key
    std::string next;                   // the `from` of the next page; empty at the end
    CORDON_FIELDS(objects, next)
};

struct ListObjects {
    static constexpr MessageKind kind = 1003;
    using Reply = ObjectPage;
    std::string prefix;
    std::string from;
    CORDON_FIELDS(prefix, from)
};

// An upload in parts, of which all but the last have 5 MiB or more.
struct Multipart {
    std::string key;
    std::string id;
    CORDON_FIELDS(key, id)
};

struct BeginParts {
    static constexpr MessageKind kind = 1004;
    using Reply = Multipart;
    std::string key;
    CORDON_FIELDS(key)
};

struct PutPart {
    static constexpr MessageKind kind = 1005;
    using Reply = Written;
    Multipart upload;
    std::uint32_t number = 0;  // from 1
    Fd content;                // a sealed file
    CORDON_FIELDS(upload, number, content)
};

struct FinishParts {
    static constexpr MessageKind kind = 1006;
    using Reply = Done;
    Multipart upload;
    std::vector<std::string> etags;
    CORDON_FIELDS(upload, etags)
};

struct AbortParts {
    static constexpr MessageKind kind = 1007;
    using Reply = Done;
    Multipart upload;
    CORDON_FIELDS(upload)
};

}  // namespace cordon
