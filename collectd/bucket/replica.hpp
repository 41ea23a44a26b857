// This host's rows of one workspace, which follow its log in the bucket. Nothing else changes them:
// a host learns of its own changes as it does of others'. For one thread at a time; all of it
// waits.
#pragma once

#include "collectd/bucket/contents.hpp"
#include "collectd/bucket/head.hpp"
#include "collectd/bucket/keys.hpp"

namespace cordon::collect {

// What the threads that use the bucket work with.
struct Backing {
    Bucket& bucket;
    Membership& membership;
    Contents& contents;
    Committer& commits;
    std::string database_path;
};

class Replica {
public:
    Replica(const Backing& backing, const Owner& owner);

    [[nodiscard]] const Backing& backing() const { return backing_; }
    [[nodiscard]] const Owner& owner() const { return owner_; }
    [[nodiscard]] const WorkspaceKeys& keys() const { return keys_; }
    // As it was last seen, if the rows are known to match it.
    [[nodiscard]] const std::optional<Head>& head() const { return head_; }

    // Applies what is new. Gives false if nothing was. Throws BucketFault or BucketDamage.
    bool catch_up();
    // Gives false if another host was first; the rows have then caught up. Throws BucketFault if
    // that cannot be known.
    bool append(std::vector<Record> records);
    // Tries once to make it the head's. It is made of the rows as they were when the log had
    // `log_bytes`. If `is_tidy`, no other need follow unless something changes.
    void adopt(Snapshot snapshot, std::int64_t log_bytes, bool is_tidy);
    // Whether it has caught up with anything since the last call.
    bool take_news() { return std::exchange(has_news_, false); }

private:
    struct Progress {
        std::string lineage;
        std::int64_t position = 0;
        std::int64_t segment = 1;
        std::string entry;
    };

    bool replace_head(const Head& head);
    bool follow(const Head& head, const std::string& etag);
    void apply(const Head& head, std::int64_t first, const std::vector<std::string>& entries,
               const std::string& etag);
    bool load_snapshot(const Head& head);
    void note(Database& database, const Head& head, const Progress& progress,
              const std::string& etag) const;
    bool read_log();
    void require_continuation(const std::string& previous) const;
    [[noreturn]] void refuse(const std::string& condition);

    const Backing& backing_;
    Owner owner_;
    WorkspaceKeys keys_;
    std::optional<Head> head_;
    std::string etag_;  // empty while there is no head
    Progress progress_;
    bool has_news_ = false;
    struct Awaited {
        std::int64_t number = 0;
        std::optional<std::string> id;  // once it has been seen
    } awaited_;
};

}  // namespace cordon::collect
