#include "collectd/store.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include "collectd/failure.hpp"
#include "collectd/schema.hpp"
#include "common/io.hpp"

namespace cordon::collect {
namespace {

constexpr mode_t private_mode = 0700;

Fd claim(const std::string& directory) {
    Fd state = open_path(directory, O_DIRECTORY);
    check(::flock(state.get(), LOCK_EX | LOCK_NB), "become the only collectd in", directory);
    check(::fchmod(state.get(), private_mode), "close others out of", directory);
    return state;
}

Fd emptied_directory(const Fd& state, const std::string& name) {
    Fd directory = ensure_directory(state, name, private_mode);
    remove_contents(directory);
    return directory;
}

}  // namespace

Store::Store(const std::string& directory, const Policy& live_policy, Inspectors& inspector_pool)
    : policy{live_policy},
      inspectors{inspector_pool},
      state{claim(directory)},
      incoming{emptied_directory(state, "incoming")},
      staging{emptied_directory(state, "staging")},
      database{directory + "/store.db", Database::Access::write},
      quota{database},
      files{database, quota, background, ensure_directory(state, "blobs", private_mode)},
      quarantine{database, background, ensure_directory(state, "quarantine", private_mode)},
      jobs{database, files} {
    migrate(database);
    check(::fsync(state.get()), "write", directory);
    try_to("keep a reserve of disk space", [this] { database.require_reserve(); });
}

TenantPolicyPtr Store::policy_of(const std::string& tenant) const {
    if (TenantPolicyPtr found = policy.find(tenant)) return found;
    throw Refusal{"unavailable",
                  "This tenant is not in the policy that collectd has loaded; ask the "
                  "administrator to run `cordon policy reload`."};
}

DraftPtr Store::new_draft() {
    return std::make_shared<Draft>(background, incoming);
}

}  // namespace cordon::collect
