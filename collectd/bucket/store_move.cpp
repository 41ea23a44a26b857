#include "collectd/bucket/store_move.hpp"

#include "collectd/after_all.hpp"
#include "collectd/bucket/compaction.hpp"
#include "common/log.hpp"

namespace cordon::collect {
namespace {

const Party moving{"/moving"};
constexpr std::size_t blobs_moved_at_once = 256;
constexpr std::uint64_t bytes_moved_at_once = 256 * mib;
const std::string unsent_blobs =
    "FROM blobs WHERE path > ? AND +users > 0 AND NOT EXISTS "
    "(SELECT 1 FROM objects WHERE objects.path = blobs.path) ORDER BY path";

Owner owner_of_blob(Database& database, const std::string& path) {
    Rows user = database.query(
        "SELECT tenant, workspace FROM files WHERE blob = ?1 UNION ALL "
        "SELECT tenant, workspace FROM quarantine WHERE id = ?1 UNION ALL "
        "SELECT tenant, workspace FROM session_parts JOIN sessions ON session = sessions.serial "
        "WHERE blob = ?1",
        path.substr(path.find('/') + 1));
    if (!user.next()) throw std::runtime_error{path + " belongs to nobody"};
    return {user.text(0), user.text(1)};
}

std::vector<Owner> all_workspaces(Database& database) {
    std::vector<Owner> owners;
    Rows rows = database.query(
        "SELECT tenant, workspace FROM files UNION SELECT tenant, workspace FROM jobs UNION "
        "SELECT tenant, workspace FROM sets UNION SELECT tenant, workspace FROM sessions UNION "
        "SELECT tenant, workspace FROM quarantine");
    while (rows.next()) owners.push_back({rows.text(0), rows.text(1)});
    return owners;
}

}  // namespace

void StoreMove::take_step(const Then<MoveProgress>& done) {
    if (is_busy_) throw Refusal{"busy", "the store is being moved by another command"};
    is_busy_ = true;
    Membership& membership = store_.shared->membership;
    const Then<> report = [this, &membership, done](const Result<Done>& result) {
        is_busy_ = false;
        if (result.error()) return done(result.error());
        done(MoveProgress{bytes_left_.value_or(0), !membership.is_moving()});
    };
    const auto go_on = [this, &membership, report] {
        if (!membership.is_moving()) return report(Done{});
        workspaces_left_ ? send_workspace(report) : send_blobs(report);
    };
    store_.background.run(
        moving, [&membership] { membership.join(); }, step(report, go_on));
}

void StoreMove::send_blobs(const Then<>& done) {
    Database& database = store_.database;
    if (!bytes_left_) bytes_left_ = database.number("SELECT sum(size) " + unsent_blobs, "");
    const auto objects = std::make_shared<std::vector<BlobObject>>();
    std::vector<Blobs::Pin> pins;
    std::uint64_t bytes = 0;
    for (Rows rows = database.query("SELECT path, size, sha256 " + unsent_blobs, last_blob_);
         pins.size() < blobs_moved_at_once && bytes < bytes_moved_at_once && rows.next();) {
        const std::string path = rows.text(0);
        objects->push_back({owner_of_blob(database, path), path, "", rows.size(1), rows.text(2)});
        pins.push_back(store_.blobs.pin(path));
        bytes += rows.size(1);
    }
    if (objects->empty()) {
        bytes_left_ = 0;
        workspaces_left_ = all_workspaces(database);
        return done(Done{});
    }
    const auto advance = [this, pins, bytes, done] {
        last_blob_ = pins.back()->path;
        *bytes_left_ -= std::min(*bytes_left_, bytes);
        done(Done{});
    };
    const auto record = [this, objects, advance, done] {
        const Then<> recorded = after_all(objects->size(), step(done, advance));
        for (const BlobObject& object : *objects) {
            if (object.name.empty())
                log::alarm(object.path + " is damaged, so only its record is moved");
            store_.commits.commit(
                object.owner, [object](Database& writer) { object.record(writer); }, recorded);
        }
    };
    const auto send = [objects, &contents = store_.shared->contents] {
        in_parallel(objects->size(), [&](std::size_t index) { contents.send(objects->at(index)); });
    };
    store_.background.run(moving, send, step(done, record));
}

void StoreMove::send_workspace(const Then<>& done) {
    SharedStore& shared = *store_.shared;
    if (workspaces_left_->empty())
        return store_.background.run(
            moving, [&shared] { shared.membership.finish_move(); }, done);
    compact(shared, workspaces_left_->back(), Urgency::now, step(done, [this, done] {
                workspaces_left_->pop_back();
                done(Done{});
            }));
}

}  // namespace cordon::collect
