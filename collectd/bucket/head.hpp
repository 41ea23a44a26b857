// The one object of a workspace that is ever replaced, and only if it is as the writer last read
// it. The workspace is its snapshot, and then its log's entries in order. The newest are in the
// head. When those fill a segment, the next writer first copies them to an object that is named for
// the first one's number, which comes to the same whoever does it.
#pragma once

#include "collectd/bucket/document.hpp"
#include "common/protocol/store.hpp"

namespace cordon::collect {

struct Snapshot {
    std::string name;
    std::int64_t parts = 0;
    std::int64_t bytes = 0;
    std::int64_t position = 0;  // the last entry that it includes
    std::string entry;          // its id
    std::int64_t segment = 1;   // where to look for the next
};

struct Head {
    Owner owner;
    std::string lineage;  // tells a log from one that was begun anew in its place
    Snapshot snapshot;
    std::int64_t log_bytes = 0;   // of the entries since the snapshot
    std::int64_t changed_at = 0;  // when the first of them was made; 0 if there is none
    std::int64_t segment = 1;     // the number of the first of these:
    std::vector<std::string> entries;
    std::string last_entry;  // its id; each names the one before it

    [[nodiscard]] std::int64_t position() const { return segment + std::ssize(entries) - 1; }
    [[nodiscard]] bool is_full() const;
    // When a new snapshot is to replace the log: once that is as long, or has held what was
    // deleted for a day.
    [[nodiscard]] std::optional<std::int64_t> due_at() const;

    [[nodiscard]] std::string write() const;
    static Head read(std::string_view bytes);
};

}  // namespace cordon::collect
