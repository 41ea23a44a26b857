#include "collectd/blobs.hpp"

#include <fcntl.h>

#include <set>

#include "collectd/failure.hpp"
#include "common/error.hpp"

namespace cordon::collect {
namespace {

constexpr int sweep_step = 128;

}  // namespace

Blobs::Blobs(Background& background, Fd directory, IsRecorded is_recorded)
    : background_{background},
      directory_{std::move(directory)},
      is_recorded_{std::move(is_recorded)},
      unswept_{directory_} {}

bool Blobs::holds(const std::string& name) const {
    return is_recorded_(name) && ::faccessat(directory_.get(), name.c_str(), F_OK, 0) == 0;
}

Blobs::Pin Blobs::pin(const std::string& name) {
    if (Pin shared = pins_[name].lock()) return shared;
    Pin made{new Pinned{name}, [this](Pinned* released) {
                 const std::unique_ptr<Pinned> owned{released};
                 pins_.erase(owned->name);
                 collect(owned->name);
             }};
    pins_[name] = made;
    return made;
}

void Blobs::collect(const std::string& name) {
    try_to("remove a blob", [&] {
        if (!pins_.contains(name) && !is_recorded_(name)) background_.unlink(directory_, name);
    });
}

bool Blobs::sweep() {
    for (int seen = 0; unswept_ && seen < sweep_step; ++seen) {
        const auto name = unswept_->next();
        name ? collect(*name) : unswept_.reset();
    }
    return unswept_.has_value();
}

void Settlement::add(Blobs& blobs, const std::string& name, const DraftPtr& draft) {
    pins_.push_back(blobs.pin(name));
    if (!blobs.holds(name)) moves_.try_emplace(name, Move{draft, &blobs.directory()});
}

void Settlement::run(Background& background, const std::string& tenant,
                     Background::Finished finished) {
    if (moves_.empty()) return finished(nullptr);
    const auto settle = [moves = std::exchange(moves_, {})] {
        // Started together, the writes overlap.
        for (const auto& [name, move] : moves) {
            ::sync_file_range(move.draft->open().get(), 0, 0, SYNC_FILE_RANGE_WRITE);
        }
        std::set<const Fd*> changed;
        for (const auto& [name, move] : moves) {
            move.draft->settle(*move.directory, name);
            changed.insert(move.directory);
        }
        for (const Fd* directory : changed) check(::fsync(directory->get()), "write a directory");
    };
    background.run(tenant, settle, std::move(finished));
}

}  // namespace cordon::collect
