#include "collectd/bucket/compaction.hpp"

#include "collectd/bucket/records.hpp"
#include "common/owning_steps.hpp"

namespace cordon::collect {
namespace {

constexpr std::size_t snapshot_part_size = 1 << 20;
constexpr int tries_to_adopt = 32;
const Party compacting{"/compacting"};

std::size_t rough_size(const Record& record) {
    std::size_t size = 0;
    for (const auto& [name, cell] : record.cells.value()) {
        const auto* text = std::get_if<std::string>(&cell);
        size += name.size() + (text != nullptr ? text->size() : sizeof(std::int64_t));
    }
    return size;
}

// Only its first and third steps hold up the workspace.
class Compaction : public OwningSteps<Compaction> {
public:
    Compaction(SharedStore& shared, Owner owner, Then<> done)
        : shared_{shared}, owner_{std::move(owner)}, done_{std::move(done)} {}

    void start(Urgency urgency) {
        shared_.replication.work_on(
            owner_, [this, urgency](Replica& replica) { freeze(replica, urgency); },
            owning_step(&Compaction::frozen));
    }
    void fail(const std::exception_ptr& error) { done_(error); }

private:
    void freeze(const Replica& replica, Urgency urgency) {
        before_ = replica.head().value();
        if (urgency == Urgency::if_due && before_.due_at().value_or(now() + 1) > now()) return;
        rows_.emplace(shared_.backing.database_path, Database::Access::read);
        rows_->script("BEGIN; SELECT 1 FROM membership");
    }

    void frozen() {
        if (!rows_) return done_(Done{});
        shared_.background.run(
            compacting, [this] { write_snapshot(), sweep_contents(); },
            owning_step(&Compaction::written));
    }

    void write_snapshot() {
        snapshot_.position = before_.position();
        snapshot_.entry = before_.last_entry;
        snapshot_.segment = before_.segment;
        Document part;
        std::size_t size = 0;
        const auto send_part = [&] {
            const std::string bytes = std::exchange(part, {}).write();
            shared_.bucket.put(keys_.snapshot(snapshot_.name, snapshot_.parts++), bytes);
            snapshot_.bytes += std::ssize(bytes);
            size = 0;
        };
        records::for_each(*rows_, owner_, true, [&](Record record) {
            if (record.kind == records::object_kind)
                in_use_.insert(std::get<std::string>(record.cells->at("name")));
            size += rough_size(record);
            part.records.push_back(std::move(record));
            if (size >= snapshot_part_size) send_part();
        });
        if (size > 0) send_part();
        rows_.reset();
    }

    // One that was old and nameless when the rows were frozen can never get a name.
    void sweep_contents() {
        shared_.bucket.list(keys_.contents(), [this](const ListedObject& object) {
            const std::string name = object.key.substr(keys_.contents().size());
            if (in_use_.contains(name)) return;
            is_old(name) ? shared_.bucket.remove(object.key) : static_cast<void>(is_tidy_ = false);
        });
    }

    [[nodiscard]] bool is_old(std::string_view name) const {
        return number_in(name) < number_in(snapshot_.name) - orphans_grace;
    }

    void written() {
        shared_.replication.work_on(
            owner_, [this](Replica& replica) { adopt(replica); },
            owning_step(&Compaction::adopted));
    }

    void adopt(Replica& replica) {
        for (int tries = 0; replica.head().value().snapshot.name == before_.snapshot.name;
             ++tries) {
            if (tries == tries_to_adopt || number_in(snapshot_.name) < now() - orphans_grace / 2)
                throw BucketFault{"a workspace's log was too busy to be compacted"};
            replica.adopt(snapshot_, before_.log_bytes, is_tidy_);
        }
        current_ = replica.head()->snapshot;
    }

    void adopted() {
        shared_.background.run(
            compacting, [this] { sweep_log(); },
            [self = shared_from_this()](const Result<Done>& swept) { self->done_(swept); });
    }

    void sweep_log() {
        shared_.bucket.list(keys_.segments(), [this](const ListedObject& object) {
            if (number_in(object.key.substr(keys_.segments().size())) < current_.segment)
                shared_.bucket.remove(object.key);
        });
        shared_.bucket.list(keys_.snapshots(), [this](const ListedObject& object) {
            const std::size_t start = keys_.snapshots().size();
            const std::string name = object.key.substr(start, object.key.rfind('/') - start);
            if (name != current_.name &&
                (name == before_.snapshot.name || name == snapshot_.name || is_old(name))) {
                shared_.bucket.remove(object.key);
            }
        });
    }

    SharedStore& shared_;
    Owner owner_;
    Then<> done_;
    WorkspaceKeys keys_{shared_.bucket, owner_};
    Snapshot snapshot_{fresh_object_name()};
    Head before_;
    std::optional<Database> rows_;
    std::set<std::string> in_use_;
    bool is_tidy_ = true;
    Snapshot current_;  // ours, or that of a host that was quicker
};

}  // namespace

void compact(SharedStore& shared, const Owner& owner, Urgency urgency, const Then<>& done) {
    std::make_shared<Compaction>(shared, owner, done)->start(urgency);
}

void compact_one(SharedStore& shared, Database& database, const Then<bool>& done) {
    Rows due = database.query(
        "SELECT tenant, workspace FROM replicas WHERE due_at < ? AND NOT is_broken", now());
    if (!due.next()) return done(false);
    const Owner owner{due.text(0), due.text(1)};
    due.stop();
    compact(shared, owner, Urgency::if_due, step(done, [done] { done(true); }));
}

}  // namespace cordon::collect
