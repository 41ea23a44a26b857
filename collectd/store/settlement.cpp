#include "collectd/store/settlement.hpp"

#include "collectd/bucket/shared_store.hpp"
#include "collectd/store/store.hpp"

#include <fcntl.h>

#include <algorithm>
#include <set>

#include "common/error.hpp"

namespace cordon::collect {

void Settlement::add(Blobs& blobs, const std::string& path, const DraftPtr& draft) {
    blobs_ = &blobs;
    const Blobs::Pin pin = blobs.pin(path);
    moves_->try_emplace(path, Move{draft, pin, still_has(pin->sound, blobs.state(), path)});
}

void Settlement::settle(const Fd& state, const std::string& path, Move& move) {
    Draft& draft = *move.draft;
    move.was_written = !has_entry(state, path) && draft.link_as(state, path);
    if (!move.was_written) {
        // Its stamp would not do: an upload must also mend damage that nobody has found yet.
        move.result = examine(state, {path, draft.size(), draft.sha256()});
        if (move.result.sound) return;
        draft.replace(state, path);
    }
    move.is_durable = false;
    move.result = {.sound = stamp_of(state, path)};
}

void Settlement::plan_objects(Store& store, const Owner& owner) {
    for (auto& [path, move] : *moves_) {
        if (move.object) continue;
        const auto known = BlobObject::find(store.database, path);
        const auto blob = blobs_->find(path);
        if (known && !known->name.empty() && blob && blob->last.problem.empty()) continue;
        move.object = {owner, path, "", move.draft->size(), move.draft->sha256()};
        if (known) move.replaced_object = known->name;
    }
}

void Settlement::send(Contents& contents, Moves& moves) {
    std::vector<BlobObject*> unsent;
    for (auto& [path, move] : moves) {
        if (move.was_written) contents.count_growth(move.draft->size());
        if (move.object && move.object->name.empty()) unsent.push_back(&*move.object);
    }
    in_parallel(unsent.size(), [&](std::size_t index) {
        BlobObject& object = *unsent[index];
        contents.send(object);
        if (object.name.empty())
            throw std::runtime_error{object.path + " changed while it was stored"};
    });
}

void Settlement::run(Store& store, const Owner& owner, const Party& party, const Then<>& done) {
    if (moves_->empty()) return done(Done{});
    if (store.shared) plan_objects(store, owner);
    // Names first, and all writes started together: most file systems then need one commit.
    const auto settle_all = [moves = moves_, &state = store.state, shared = store.shared.get()] {
        std::set<std::string> unwritten;
        for (auto& [path, move] : *moves) {
            settle(state, path, move);
            if (move.is_durable) continue;
            ::sync_file_range(open_unnamed(state, path, O_RDONLY).get(), 0, 0,
                              SYNC_FILE_RANGE_WRITE);
            unwritten.insert({path, path.substr(0, path.find('/'))});
        }
        // Each folder after its files.
        std::for_each(unwritten.rbegin(), unwritten.rend(), [&](const std::string& path) {
            check(::fsync(open_unnamed(state, path, O_RDONLY).get()), "write", path);
        });
        if (shared != nullptr) send(shared->contents, *moves);
    };
    store.background.run(store.shared ? awaiting_bucket(party, "transfers") : party, settle_all,
                         [moves = moves_, done](const Result<Done>& settled) {
                             for (const auto& [path, move] : *moves) {
                                 move.pin->newly_written =
                                     move.pin->newly_written || move.was_written;
                                 if (!settled.error()) move.pin->sound = move.result.sound;
                             }
                             done(settled);
                         });
}

void Settlement::record(Database& database) const {
    for (const auto& [path, move] : *moves_) {
        Blobs::note(database, path, move.result);
        if (move.object) move.object->record(database, move.replaced_object);
    }
}

}  // namespace cordon::collect
