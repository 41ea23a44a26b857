// The state directory, and what every part of collectd works with.
#pragma once

#include <string>

#include "collectd/files/files.hpp"
#include "collectd/files/quarantine.hpp"
#include "collectd/inspection/client.hpp"
#include "collectd/jobs/job_table.hpp"
#include "collectd/metrics.hpp"
#include "collectd/store/committer.hpp"
#include "collectd/store/draft.hpp"
#include "collectd/store/quota.hpp"
#include "collectd/threads.hpp"

namespace cordon::collect {

// The uid only says who asks.
inline bool is_same_owner(const Owner& one, const Owner& other) {
    return one.tenant == other.tenant && one.workspace == other.workspace;
}

inline Party party_of(const Owner& owner) {
    return {owner.tenant, owner.workspace};
}

struct SharedStore;

struct Store {
    // Throws away what the last collectd left unfinished. `live_policy` may change in place.
    Store(std::string path, const Policy& live_policy, Inspectors& inspector_pool);

    ~Store();

    // Calls `done` once this host's rows of the workspace have all that any host has stored, which
    // without a bucket is at once.
    void catch_up(const Owner& owner, const Then<>& done) const;
    // Throws unless the records of a new file or job can be written.
    void require_room_for_work(const Owner& owner, const Limits& limits);
    // Any thread may call it.
    DraftPtr new_draft();

    const Policy& policy;
    Inspectors& inspectors;
    Threads background;
    std::string directory;
    Fd state;
    Committer commits;
    Database database;  // the loop's, which only reads
    Fd incoming;
    Fd staging;
    std::unique_ptr<SharedStore> shared;  // null without a bucket
    std::string host;                     // this one's id there, or empty
    Quota quota;
    Blobs blobs;
    Files files;
    Quarantine quarantine;
    JobTable jobs;
    Metrics metrics;
};

}  // namespace cordon::collect
