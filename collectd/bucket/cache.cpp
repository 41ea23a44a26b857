#include "collectd/bucket/cache.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "collectd/bucket/shared_store.hpp"
#include "collectd/failure.hpp"

namespace cordon::collect {
namespace {

const Party evicting{"/evicting"};
constexpr std::chrono::seconds between_looks{1};
constexpr std::chrono::minutes between_censuses{10};
constexpr std::chrono::seconds after_a_vain_census{10};
constexpr std::size_t evicted_at_once = 4096;

}  // namespace

Cache::Cache(Store& store, const SessionSteps& steps)
    : store_{store}, steps_{steps}, timer_{Source::after({}, [this] { tick(); })} {}

// A blob's access time is set whenever it is found sound for a use.
Cache::Census Cache::take_census(const Store& store, std::uint64_t limit) {
    Database database{store.database.path(), Database::Access::read};
    Census census{static_cast<std::uint64_t>(
        database.number("SELECT sum(size) FROM blobs WHERE modified IS NOT NULL AND +users > 0"))};
    if (census.bytes <= limit) return census;
    std::multimap<std::pair<std::int64_t, std::int64_t>, Blob> by_age;
    Rows rows = database.query(
        "SELECT path, blobs.size FROM blobs JOIN objects USING (path) "
        "WHERE modified IS NOT NULL AND +users > 0 AND name != '' AND problem = ''");
    while (rows.next()) {
        struct stat status {};
        ::fstatat(store.state.get(), rows.text(0).c_str(), &status, AT_SYMLINK_NOFOLLOW);
        by_age.insert(
            {{status.st_atim.tv_sec, status.st_atim.tv_nsec}, {rows.text(0), rows.size(1)}});
        if (by_age.size() > evicted_at_once) by_age.erase(std::prev(by_age.end()));
    }
    for (auto& [age, blob] : by_age) census.oldest_first.push_back(std::move(blob));
    return census;
}

void Cache::tick() {
    const Then<> again = [this](const Result<Done>& result) {
        log_failure("keep the cache within its bound", result.error());
        timer_ = Source::after(between_looks, [this] { tick(); });
    };
    const std::uint64_t limit = store_.policy.bucket.cache;
    bytes_ += store_.shared->contents.take_growth();
    if (Clock::now() < (bytes_ > limit ? next_try_ : next_census_)) return again(Done{});
    next_census_ = Clock::now() + between_censuses;
    store_.background.run(
        evicting, [this, limit] { return take_census(store_, limit); },
        step(again, [this, again](const Census& census) { evict(census, again); }));
}

void Cache::evict(const Census& census, const Then<>& done) {
    // With some room to spare, or each new file would cost a census.
    const std::uint64_t aim = store_.policy.bucket.cache / 10 * 9;
    bytes_ = census.bytes;
    std::vector<std::string> gone;
    for (const Blob& blob : census.oldest_first) {
        if (bytes_ <= aim) break;
        if (is_in_use(blob.path)) continue;
        store_.background.unlink(store_.state, blob.path);
        bytes_ -= std::min(bytes_, blob.size);
        gone.push_back(blob.path);
    }
    if (gone.empty() && bytes_ > store_.policy.bucket.cache)
        next_try_ = Clock::now() + after_a_vain_census;
    if (gone.empty()) return done(Done{});
    const auto note = [gone, &state = store_.state](Database& database) {
        for (const std::string& path : gone) {
            if (!has_entry(state, path)) Blobs::note(database, path, {});
        }
    };
    store_.commits.commit(note, done);
}

bool Cache::is_in_use(const std::string& path) {
    if (store_.blobs.is_pinned(path)) return true;
    Rows sessions = store_.database.query(
        "SELECT tenant, workspace, name FROM session_parts JOIN sessions "
        "ON session = sessions.serial WHERE blob = ?",
        path.substr(path.find('/') + 1));
    while (sessions.next()) {
        if (steps_.is_active({{sessions.text(0), sessions.text(1)}, sessions.text(2)})) return true;
    }
    return false;
}

}  // namespace cordon::collect
