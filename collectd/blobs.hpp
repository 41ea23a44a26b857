// A directory of contents that never change. A blob is on disk before a row names it, and goes
// once no row names it and nobody has it pinned. So a crash can leave a stray, but never a gap.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collectd/directory.hpp"
#include "collectd/draft.hpp"
#include "collectd/quota.hpp"

namespace cordon::collect {

class Blobs {
public:
    struct Pinned {
        std::string name;
        Reservation charge;  // keeps a blob within the quotas after its last row has gone
    };
    using Pin = std::shared_ptr<Pinned>;
    using IsRecorded = std::function<bool(const std::string& name)>;

    Blobs(Background& background, Fd directory, IsRecorded is_recorded);

    [[nodiscard]] const Fd& directory() const { return directory_; }
    [[nodiscard]] bool holds(const std::string& name) const;
    Pin pin(const std::string& name);

    // Removes the blob unless something still needs it. Call it after deleting a row.
    void collect(const std::string& name);
    // Looks for strays among the next few blobs. Returns false once it has seen them all.
    bool sweep();

private:
    Background& background_;
    Fd directory_;
    IsRecorded is_recorded_;
    std::map<std::string, std::weak_ptr<Pinned>> pins_;
    std::optional<Entries> unswept_;
};

// Turns drafts into blobs, and pins these while it lasts. Commit their rows before it goes.
class Settlement {
public:
    void add(Blobs& blobs, const std::string& name, const DraftPtr& draft);
    // Calls `finished` at once if there is nothing to write.
    void run(Background& background, const std::string& tenant, Background::Finished finished);

private:
    struct Move {
        DraftPtr draft;
        const Fd* directory;
    };
    std::vector<Blobs::Pin> pins_;
    std::map<std::string, Move> moves_;  // by the blob's name
};

}  // namespace cordon::collect
