// Keeps the blobs on this host within `bucket.cache`. Those that were used longest ago go first,
// but none that a job, a transfer or a session's step is using, or that the bucket lacks.
#pragma once

#include "collectd/sessions/steps.hpp"

namespace cordon::collect {

class Cache {
public:
    Cache(Store& store, const SessionSteps& steps);

    // Of the blobs that are here. Deletions show late.
    [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

private:
    struct Census {
        std::uint64_t bytes = 0;
        std::vector<Blob> oldest_first;  // empty unless some must go
    };

    static Census take_census(const Store& store, std::uint64_t limit);
    void tick();
    void evict(const Census& census, const Then<>& done);
    bool is_in_use(const std::string& path);

    Store& store_;
    const SessionSteps& steps_;
    std::uint64_t bytes_ = 0;
    Clock::time_point next_census_ = Clock::now();
    Clock::time_point next_try_ = Clock::now();  // while it is over its bound
    Source timer_;
};

}  // namespace cordon::collect
