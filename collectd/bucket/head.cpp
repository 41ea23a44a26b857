#include "collectd/bucket/head.hpp"

#include <algorithm>

#include "collectd/bucket/keys.hpp"

namespace cordon::collect {
namespace {

constexpr std::size_t segment_size = 32 << 10;
constexpr std::int64_t shortest_compacted_log = 1 << 20;

}  // namespace

bool Head::is_full() const {
    std::size_t size = 0;
    for (const std::string& entry : entries) size += entry.size();
    return size >= segment_size;
}

std::optional<std::int64_t> Head::due_at() const {
    if (changed_at == 0) return std::nullopt;
    return changed_at +
           (log_bytes > std::max(snapshot.bytes, shortest_compacted_log) ? 0 : orphans_grace);
}

std::string Head::write() const {
    return Document{.fields = {{"tenant", owner.tenant},
                               {"workspace", owner.workspace},
                               {"lineage", lineage},
                               {"snapshot", snapshot.name},
                               {"snapshot_parts", snapshot.parts},
                               {"snapshot_bytes", snapshot.bytes},
                               {"snapshot_position", snapshot.position},
                               {"snapshot_entry", snapshot.entry},
                               {"snapshot_segment", snapshot.segment},
                               {"log_bytes", log_bytes},
                               {"changed_at", changed_at},
                               {"segment", segment},
                               {"last_entry", last_entry}},
                    .entries = entries}
        .write();
}

Head Head::read(std::string_view bytes) {
    Document head = Document::read(bytes);
    return {{head.text("tenant"), head.text("workspace")},
            head.text("lineage"),
            {head.text("snapshot"), head.number("snapshot_parts"), head.number("snapshot_bytes"),
             head.number("snapshot_position"), head.text("snapshot_entry"),
             head.number("snapshot_segment")},
            head.number("log_bytes"),
            head.number("changed_at"),
            head.number("segment"),
            std::move(head.entries),
            head.text("last_entry")};
}

}  // namespace cordon::collect
