#include "collectd/bucket/contents.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <future>

#include "collectd/bucket/keys.hpp"
#include "collectd/store/directory.hpp"
#include "collectd/store/draft.hpp"
#include "common/sha256.hpp"

namespace cordon::collect {
namespace {

constexpr std::size_t transfers_at_once = 4;

}  // namespace

std::optional<BlobObject> BlobObject::find(Database& database, const std::string& path) {
    Rows row = database.query(
        "SELECT tenant, workspace, name, size, sha256 FROM objects WHERE path = ?", path);
    if (!row.next()) return std::nullopt;
    return BlobObject{{row.text(0), row.text(1)}, path, row.text(2), row.size(3), row.text(4)};
}

void BlobObject::record(Database& database, const std::string& replaces) const {
    if (!name.empty() && number_in(name) < now() - orphans_grace / 2) return;
    database.run(
        "INSERT INTO objects VALUES (?1, ?2, ?3, ?4, ?5, ?6) "
        "ON CONFLICT DO UPDATE SET name = ?4, size = ?5 WHERE name = ?7",
        path, owner.tenant, owner.workspace, name, size, sha256, replaces);
}

void in_parallel(std::size_t count, const std::function<void(std::size_t)>& work) {
    std::atomic<std::size_t> next = 0;
    const auto take_turns = [&] {
        try {
            for (std::size_t index = next++; index < count; index = next++) work(index);
        } catch (const std::exception&) {
            next = count;
            throw;
        }
    };
    std::vector<std::future<void>> others;
    while (others.size() + 1 < std::min(count, transfers_at_once))
        others.push_back(std::async(std::launch::async, take_turns));
    take_turns();
    for (auto& other : others) other.get();
}

void Contents::send(BlobObject& object) {
    membership_.join();
    object.name.clear();
    const std::optional<Stamp> stamp = stamp_of(state_, object.path);
    if (!stamp) return;
    const std::string name = fresh_object_name();
    const std::string key = WorkspaceKeys{bucket_, object.owner}.contents() + name;
    Sha256 hash;
    bucket_.put_file(key, open_unnamed(state_, object.path, O_RDONLY), stamp->size,
                     [&](std::string_view block) { hash.add(block); });
    if (hash.finish() != object.sha256) return bucket_.remove(key);
    object.name = name;
    object.size = stamp->size;
}

std::string Contents::read(const BlobObject& object, const Bucket::Sink& sink,
                           const std::function<std::string()>& hash) try {
    if (object.name.empty()) return "was damaged before it reached the bucket";
    membership_.join();
    if (!bucket_.get_file(WorkspaceKeys{bucket_, object.owner}.contents() + object.name, sink))
        return "is missing from the bucket";
    return hash() == object.sha256 ? "" : "does not match its SHA-256 in the bucket";
} catch (const Undecipherable&) {
    return "has been changed in the bucket";
}

std::string Contents::check(const BlobObject& object) {
    Sha256 hash;
    return read(
        object, [&](std::string_view block) { hash.add(block); }, [&] { return hash.finish(); });
}

Examination Contents::fetch(const BlobObject& object) {
    std::unique_lock lock{mutex_};
    fetched_.wait(lock, [&] { return fetching_.insert(object.path).second; });
    lock.unlock();
    const std::shared_ptr<void> turn{nullptr, [&](void*) {
                                         const std::lock_guard held{mutex_};
                                         fetching_.erase(object.path);
                                         fetched_.notify_all();
                                     }};
    // Whoever had the turn before may have fetched it.
    if (Examination found = examine(state_, {object.path, object.size, object.sha256}); found.sound)
        return found;

    Draft draft{background_, incoming_};
    const std::string problem = read(
        object, [&](std::string_view block) { draft.append(block); },
        [&] { return draft.seal(), draft.sha256(); });
    if (!problem.empty()) return {.problem = problem};
    cordon::check(::fsync(draft.open().get()), "write", object.path);
    draft.replace(state_, object.path);
    growth_ += object.size;
    return {.sound = stamp_of(state_, object.path)};
}

}  // namespace cordon::collect
