#include "collectd/bucket/publication.hpp"

#include <sodium.h>

#include <thread>

#include "collectd/bucket/records.hpp"
#include "collectd/files/files.hpp"

namespace cordon::collect {
namespace {

constexpr std::chrono::seconds patience_with_rivals{20};
constexpr std::uint32_t longest_pause_ms = 64;

struct Rehearsal {
    std::vector<Record> records;
    std::vector<BlobObject> unsent;  // blobs that are needed, and that the bucket lacks
    Aftermath aftermath;
};

// An object lasts as long as a row or a queued job needs its blob.
void settle_objects(Database& database, const Replica& replica, Rehearsal& found) {
    const Owner& owner = replica.owner();
    const auto paths = records::touched_keys(database, owner, records::object_kind);
    if (paths.empty()) return;
    std::set<std::string> awaited;
    for (Rows rows = database.query(
             "SELECT input.value FROM queue CROSS JOIN jobs ON serial = job, "
             "json_each(plan, '$.input_blobs') AS input WHERE tenant = ? AND workspace = ?",
             owner.tenant, owner.workspace);
         rows.next();) {
        awaited.insert(rows.text(0));
    }
    const std::string own_blobs = blob_path(owner, "");
    for (const std::string& path : paths) {
        if (path.starts_with(files_folder) && !path.starts_with(own_blobs)) continue;  // borrowed
        Rows blob = database.query("SELECT users, size, sha256 FROM blobs WHERE path = ?", path);
        const bool is_used = blob.next() && blob.number(0) > 0;
        const std::optional<BlobObject> object = BlobObject::find(database, path);
        if (!object && is_used) {
            found.unsent.push_back({owner, path, "", blob.size(1), blob.text(2)});
        } else if (!object && awaited.contains(path)) {
            found.unsent.push_back({owner, path, "", 0, path.substr(own_blobs.size())});
        } else if (object && !is_used && !awaited.contains(path)) {
            database.run("DELETE FROM objects WHERE path = ?", path);
            if (!object->name.empty())
                found.aftermath.unused_objects.push_back(replica.keys().contents() + object->name);
        }
    }
}

Rehearsal rehearse(const Replica& replica, Committer::Group& commits,
                   const std::vector<BlobObject>& sent) {
    Rehearsal found;
    replica.backing().commits.rehearse([&](Database& database) {
        found = {};
        records::begin_noting(database);
        for (Committer::Commit& commit : commits)
            commit.error = database.attempt_part([&] { commit.changes(database); });
        for (const BlobObject& object : sent) object.record(database);
        settle_objects(database, replica, found);
        found.records = records::touched(database, replica.owner());
        found.aftermath.displaced = records::displaced(database, replica.owner());
    });
    return found;
}

}  // namespace

Aftermath publish(Replica& replica, Committer::Group& commits) {
    bool is_current = !replica.head() || commits.empty();
    if (is_current) replica.catch_up();
    if (commits.empty()) return {};

    std::vector<BlobObject> sent;
    auto deadline = Clock::now() + patience_with_rivals;
    for (std::uint32_t pause_ms = 1; Clock::now() < deadline;) {
        Rehearsal found = rehearse(replica, commits, sent);
        // Only a write proves that the rows were current, so any other answer needs a look.
        const bool needs_proof = found.records.empty() || !found.unsent.empty() ||
                                 std::ranges::any_of(commits, [](const auto& commit) {
                                     return commit.error != nullptr;
                                 });
        if (needs_proof && !std::exchange(is_current, true) && replica.catch_up()) continue;
        // Seldom: most are sent beforehand, so that the workspace need not wait.
        for (BlobObject& object : found.unsent) {
            replica.backing().contents.send(object);
            sent.push_back(object);
            deadline = Clock::now() + patience_with_rivals;
        }
        if (!found.unsent.empty()) continue;
        if (found.records.empty() || replica.append(std::move(found.records)))
            return found.aftermath;
        is_current = true;
        if (pause_ms > 1) {
            std::this_thread::sleep_for(std::chrono::milliseconds{randombytes_uniform(pause_ms)});
            replica.catch_up();
        }
        pause_ms = std::min(2 * pause_ms, longest_pause_ms);
    }
    throw BucketFault{"other hosts keep a workspace's log too busy; route each workspace to one"};
}

}  // namespace cordon::collect
