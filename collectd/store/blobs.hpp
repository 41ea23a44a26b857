// Contents that never change, each under a path in the state directory. A blob is on disk before a
// row names it. It is destroyed only if its row says that its last user has gone, or if it is our
// own unfinished write. Whatever else is found among the blobs is set aside.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collectd/store/blob_examination.hpp"
#include "collectd/store/committer.hpp"
#include "collectd/store/directory.hpp"
#include "collectd/store/quota.hpp"
#include "collectd/threads.hpp"

namespace cordon::collect {

inline constexpr std::string_view files_folder = "blobs";
inline constexpr std::string_view quarantine_folder = "quarantine";
inline constexpr std::string_view set_aside_folder = "set-aside";

class Blobs {
public:
    struct Pinned {
        std::string path;
        Reservation charge;  // keeps a blob within the quotas after its last user has gone
        bool newly_written = false;
        std::optional<std::int64_t> expired_at;  // when its last user did
        std::optional<Stamp> sound;  // as in its row, which a full disk may have left behind
    };
    // A pinned blob stays.
    using Pin = std::shared_ptr<Pinned>;

    // Takes back what was set aside under another database, and empties `incoming`.
    Blobs(Database& database, Committer& commits, Threads& background, const Fd& state,
          const Fd& incoming);

    [[nodiscard]] const Fd& state() const { return state_; }
    std::optional<Blob> find(const std::string& path);
    // Those in use whose paths come after `path`, in order.
    std::vector<Blob> after(const std::string& path, std::size_t count);
    [[nodiscard]] bool is_used(const std::string& path) const;
    [[nodiscard]] bool is_pinned(const std::string& path) const { return pins_.contains(path); }
    Pin pin(const std::string& path);
    // Pins them all, for as long as the result lasts.
    std::shared_ptr<void> pin_all();
    // Within a transaction.
    static void note(Database& database, const std::string& path, const Examination& found);

    // Removes the blob unless something still needs it. Call it after deleting a user's row.
    void collect(const std::string& path);
    // Each of these two takes a short step, and gives false if there was nothing left to do.
    void forget_unused(const Then<bool>& done);
    bool sweep();

private:
    void release(const Pinned& pinned);
    void drop_unfinished_writes(const Fd& incoming);
    void take_back(std::string_view folder);
    void set_aside(const std::string& path);

    Database& database_;
    Committer& commits_;
    Threads& background_;
    const Fd& state_;
    std::map<std::string, std::weak_ptr<Pinned>> pins_;
    int all_pinned_ = 0;
    std::map<std::string_view, Entries> unswept_;  // by folder
    std::uint64_t newly_set_aside_ = 0;
};

// How many files lie in set-aside/. Any thread may ask.
std::uint64_t count_set_aside(const Fd& state);

}  // namespace cordon::collect
