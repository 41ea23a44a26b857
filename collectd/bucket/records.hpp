// A workspace's rows as records, and back. Triggers note what a transaction touches, so the code
// that changes the store need not know of the bucket.
#pragma once

#include "collectd/bucket/document.hpp"
#include "common/protocol/store.hpp"

namespace cordon::collect::records {

inline constexpr const char* object_kind = "object";

// Once, on the connection that writes.
void install_triggers(Database& database);

// The rest is for a transaction or a rehearsal.
void forget_touched(Database& database);
void begin_noting(Database& database);
// The keys of that kind that have been touched since then.
std::vector<std::string> touched_keys(Database& database, const Owner& owner,
                                      std::string_view kind);
// All that have, as they are now, and the audit records that were added.
std::vector<Record> touched(Database& database, const Owner& owner);
// The records of other workspaces that were deleted to make room.
std::vector<std::pair<Owner, Record>> displaced(Database& database, const Owner& owner);

// Audit records and blobs' stamps are only for the host that made them.
enum class Source { this_host, another_host };
// Throws BucketDamage for a kind that it does not know.
void apply(Database& database, const Owner& owner, const std::vector<Record>& records,
           Source source);

// In an order in which they can be applied. Without `with_cells`, each reads as a deletion.
void for_each(Database& database, const Owner& owner, bool with_cells,
              const std::function<void(Record)>& found);

}  // namespace cordon::collect::records
