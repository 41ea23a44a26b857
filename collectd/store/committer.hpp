// The only writer of the database. It works on a thread, so the loop never waits for the disk, and
// all that is asked for during one commit shares the next.
#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "collectd/store/database.hpp"
#include "collectd/threads.hpp"
#include "common/protocol/store.hpp"

namespace cordon::collect {

class Committer {
public:
    struct Commit {
        std::function<void(Database&)> changes;
        Then<> done;
        std::exception_ptr error;
    };
    using Group = std::vector<Commit>;

    Committer(Database writer, Threads& background);

    // `changes` takes the Database, and may use nothing else that the loop can change. It runs
    // after all that was asked for before it, perhaps more than once. `done` gets what it returns,
    // once that is on disk; after an error, none of its changes was made.
    template <class Changes, class Callback>
    void commit(Changes changes, Callback done) {
        add(commit_of(std::move(changes), std::move(done)));
    }
    // For a change to a workspace's files, jobs, sets, sessions or quarantine. With a bucket it is
    // ordered only among those, may run after other hosts' changes that the loop has not seen, and
    // after a BucketFault may have been made.
    template <class Changes, class Callback>
    void commit(const Owner& owner, Changes changes, Callback done) {
        Commit made = commit_of(std::move(changes), std::move(done));
        publish_ ? publish_(owner, std::move(made)) : add(std::move(made));
    }
    void publish_through(std::function<void(const Owner&, Commit)> publish) {
        publish_ = std::move(publish);
    }
    // For threads. These wait, and are as Database's.
    void transact(const std::function<void(Database&)>& changes);
    void rehearse(const std::function<void(Database&)>& changes);

    // Calls `done` once all that was asked for before has ended.
    void wait(Then<> done);

    // A deleted row is overwritten, but the write-ahead log keeps a copy. This empties the log
    // soon.
    void shred_deleted();
    void require_reserve() const { writer_.require_reserve(); }
    // Leaves all that is committed in the database's own file, and commits nothing more.
    void stop();

private:
    template <class Changes, class Callback>
    static Commit commit_of(Changes changes, Callback done) {
        using Returned = std::invoke_result_t<Changes, Database&>;
        if constexpr (std::is_void_v<Returned>) {
            return {std::move(changes), std::move(done)};
        } else {
            const auto value = std::make_shared<std::optional<Returned>>();
            return {[value, changes = std::move(changes)](Database& database) {
                        value->emplace(changes(database));
                    },
                    [value, done = std::move(done)](const Result<Done>& result) {
                        done(result.error() ? Result<Returned>{result.error()}
                                            : Result<Returned>{std::move(**value)});
                    }};
        }
    }

    std::unique_lock<std::mutex> lock_writer();
    void add(Commit commit);
    void start_group();
    void write(Group& group);
    void shred();

    Threads& background_;
    std::mutex mutex_;  // for these two:
    Database writer_;
    bool has_stopped_ = false;
    std::function<void(const Owner&, Commit)> publish_;
    Group next_;
    bool is_writing_ = false;
    std::optional<Source> shredding_;
};

}  // namespace cordon::collect
