#include "collectd/store/store.hpp"

#include "collectd/bucket/shared_store.hpp"
#include "collectd/failure.hpp"
#include "collectd/store/record_bounds.hpp"
#include "collectd/store/state_directory.hpp"

namespace cordon::collect {

Store::Store(std::string path, const Policy& live_policy, Inspectors& inspector_pool)
    : policy{live_policy},
      inspectors{inspector_pool},
      directory{std::move(path)},
      state{claim_state_directory(directory)},
      commits{open_store_database(state, directory), background},
      database{directory + "/store.db", Database::Access::read},
      incoming{ensure_directory(state, "incoming", private_mode)},
      staging{ensure_directory(state, "staging", private_mode)},
      shared{policy.bucket.name.empty() ? nullptr
                                        : std::make_unique<SharedStore>(commits, background, state,
                                                                        incoming, database.path())},
      host{shared ? shared->membership.host() : ""},
      quota{database},
      blobs{database, commits, background, state, incoming},
      files{database, commits, quota, blobs},
      quarantine{database, commits, blobs},
      jobs{database, files, shared != nullptr} {
    if (!shared) require_whole_store(database);
    remove_contents(staging);
    try_to("keep a reserve of disk space", [this] { commits.require_reserve(); });
}

Store::~Store() = default;

void Store::catch_up(const Owner& owner, const Then<>& done) const {
    shared ? shared->replication.sync(owner, done) : done(Done{});
}

void Store::require_room_for_work(const Owner& owner, const Limits& limits) {
    require_audit_room(database, owner, limits, Activity::adding);
    commits.require_reserve();
}

DraftPtr Store::new_draft() {
    return std::make_shared<Draft>(background, incoming);
}

}  // namespace cordon::collect
