#pragma once

#include <map>
#include <memory>
#include <string>

#include "collectd/bucket/contents.hpp"
#include "collectd/store/blobs.hpp"
#include "collectd/store/draft.hpp"

namespace cordon::collect {

struct Store;

// Turns drafts into blobs, and pins these while it lasts. A blob that is there already is kept if
// it is sound, and otherwise mended.
class Settlement {
public:
    void add(Blobs& blobs, const std::string& path, const DraftPtr& draft);
    // Calls `done` at once if there is nothing to write.
    // With a bucket, they are there too by then. After a BucketFault it may be run again.
    void run(Store& store, const Owner& owner, const Party& party, const Then<>& done);
    // Within the transaction that adds the blobs' users, and after them.
    void record(Database& database) const;

private:
    struct Move {
        DraftPtr draft;  // goes last: see Draft::link_as()
        Blobs::Pin pin;
        bool is_durable = false;
        bool was_written = false;
        Examination result;
        std::optional<BlobObject> object;  // if the bucket needs one
        std::string replaced_object;
    };
    using Moves = std::map<std::string, Move>;  // by the blob's path

    void plan_objects(Store& store, const Owner& owner);
    static void send(Contents& contents, Moves& moves);
    static void settle(const Fd& state, const std::string& path, Move& move);

    Blobs* blobs_ = nullptr;
    std::shared_ptr<Moves> moves_ = std::make_shared<Moves>();
};

}  // namespace cordon::collect
