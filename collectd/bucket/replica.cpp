#include "collectd/bucket/replica.hpp"

#include "collectd/bucket/records.hpp"

namespace cordon::collect {
namespace {

// A compaction may remove what a reader was about to fetch. The head that it left says what to do.
constexpr int readings_of_a_log = 4;

}  // namespace

Replica::Replica(const Backing& backing, const Owner& owner)
    : backing_{backing}, owner_{owner.tenant, owner.workspace}, keys_{backing.bucket, owner} {}

void Replica::refuse(const std::string& condition) {
    head_.reset();
    backing_.commits.transact([this](Database& database) {
        database.run("UPDATE replicas SET is_broken = 1 WHERE alias = ?", keys_.alias());
    });
    throw BucketDamage{fmt::format(
        "a workspace of the tenant {} is not served: {}. hosts.md says how to mend it, under "
        "\"Damage\"",
        owner_.tenant, condition)};
}

bool Replica::catch_up() try {
    backing_.membership.join();
    return read_log();
} catch (const Undecipherable& error) {
    refuse(error.what());
} catch (const BucketDamage& error) {
    refuse(error.what());
}

bool Replica::read_log() {
    if (!head_) {
        etag_.clear();
        backing_.commits.rehearse([this](Database& database) {
            Rows row = database.query(
                "SELECT lineage, position, segment, entry FROM replicas WHERE alias = ?",
                keys_.alias());
            progress_ = row.next()
                            ? Progress{row.text(0), row.number(1), row.number(2), row.text(3)}
                            : Progress{};
        });
    }
    const std::int64_t before = progress_.position;
    for (int reading = 0; reading < readings_of_a_log; ++reading) {
        const Bucket::Object object = backing_.bucket.get(keys_.head(), etag_);
        if (object.state == Fetched::State::unchanged) return false;
        head_.reset();
        etag_.clear();
        if (object.state == Fetched::State::missing) {
            if (!progress_.lineage.empty())
                throw BucketDamage{keys_.head() + " is missing from the bucket"};
            head_ = {.owner = owner_, .lineage = random_id_text()};
            return false;
        }
        if (follow(Head::read(object.text), object.etag)) return progress_.position != before;
    }
    throw BucketDamage{"a part of its log, in data/" + keys_.alias() +
                       ", is missing from the bucket"};
}

// False if an object is missing.
bool Replica::follow(const Head& head, const std::string& etag) {
    const bool is_new = progress_.lineage.empty();
    if (!is_new && (head.lineage != progress_.lineage || head.position() < progress_.position))
        throw BucketDamage{keys_.head() + " is older than one that this host has seen"};
    if (head.position() == progress_.position) require_continuation(head.last_entry);
    const std::int64_t before = progress_.position;
    // Even at position 0: a store that was moved in begins with a snapshot.
    if (is_new && head.snapshot.parts > 0 && !load_snapshot(head)) return false;
    while (progress_.position + 1 < head.segment) {
        const std::int64_t first = progress_.segment;
        const Bucket::Object segment = backing_.bucket.get(keys_.segment(first));
        if (segment.state == Fetched::State::found) {
            apply(head, first, Document::read(segment.text).entries, "");
        } else if (head.snapshot.segment <= first || !load_snapshot(head)) {
            return false;
        }
    }
    has_news_ = has_news_ || head.position() != before;
    apply(head, head.segment, head.entries, etag);
    head_ = head;
    etag_ = etag;
    return true;
}

void Replica::require_continuation(const std::string& previous) const {
    if (previous != progress_.entry)
        throw BucketDamage{keys_.head() +
                           " has another history than the one that this host has seen"};
}

// `etag` is empty for a full segment.
void Replica::apply(const Head& head, std::int64_t first, const std::vector<std::string>& entries,
                    const std::string& etag) {
    const std::int64_t last = first + std::ssize(entries) - 1;
    Progress reached{head.lineage, last, etag.empty() ? last + 1 : first, progress_.entry};
    std::vector<Document> fresh;
    for (std::int64_t number = progress_.position + 1; number <= last; ++number) {
        fresh.push_back(Document::read(entries.at(static_cast<std::size_t>(number - first))));
        if (number == awaited_.number) awaited_.id = fresh.back().text("id");
    }
    if (!fresh.empty()) {
        require_continuation(fresh.front().text("previous"));
        reached.entry = fresh.back().text("id");
    }
    backing_.commits.transact([&](Database& database) {
        for (const Document& entry : fresh) {
            records::apply(database, owner_, entry.records,
                           entry.text("host") == backing_.membership.host()
                               ? records::Source::this_host
                               : records::Source::another_host);
        }
        note(database, head, reached, etag);
    });
    progress_ = reached;
}

// A record is a row's whole state, so one that was cut short does no harm: it is loaded again.
bool Replica::load_snapshot(const Head& head) {
    const Snapshot& snapshot = head.snapshot;
    has_news_ = true;
    std::set<std::pair<std::string, std::string>> stale;
    Database reader{backing_.database_path, Database::Access::read};
    records::for_each(reader, owner_, false,
                      [&](const Record& record) { stale.emplace(record.kind, record.key); });
    const auto store = [this](Database& database, const std::vector<Record>& some) {
        records::apply(database, owner_, some, records::Source::another_host);
        records::forget_touched(database);
    };
    for (std::int64_t number = 0; number < snapshot.parts; ++number) {
        const Bucket::Object object = backing_.bucket.get(keys_.snapshot(snapshot.name, number));
        if (object.state != Fetched::State::found) return false;
        const Document part = Document::read(object.text);
        for (const Record& record : part.records) stale.erase({record.kind, record.key});
        backing_.commits.transact([&](Database& database) { store(database, part.records); });
    }
    const Progress reached{head.lineage, snapshot.position, snapshot.segment, snapshot.entry};
    backing_.commits.transact([&](Database& database) {
        for (const auto& [kind, key] : stale) store(database, {{kind, key}});
        note(database, head, reached, "");
    });
    progress_ = reached;
    return true;
}

void Replica::note(Database& database, const Head& head, const Progress& progress,
                   const std::string& etag) const {
    database.run("REPLACE INTO replicas VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 0)", owner_.tenant,
                 owner_.workspace, keys_.alias(), progress.lineage, progress.position,
                 progress.entry, progress.segment, etag, head.due_at());
    records::forget_touched(database);
}

bool Replica::replace_head(const Head& head) {
    head_.reset();  // until the rows are known to match one again
    const auto etag = backing_.bucket.put(keys_.head(), head.write(), etag_);
    if (!etag) return catch_up(), false;
    apply(head, head.segment, head.entries, *etag);
    head_ = head;
    etag_ = *etag;
    return true;
}

bool Replica::append(std::vector<Record> records) {
    Head next = head_.value();
    if (next.is_full()) {
        backing_.bucket.put(keys_.segment(next.segment), Document{.entries = next.entries}.write());
        next.segment = next.position() + 1;
        next.entries.clear();
    }
    const std::string id = random_id_text();
    next.entries.push_back(Document{{{"id", id},
                                     {"previous", std::exchange(next.last_entry, id)},
                                     {"host", backing_.membership.host()}},
                                    std::move(records)}
                               .write());
    next.log_bytes += std::ssize(next.entries.back());
    if (next.changed_at == 0) next.changed_at = now();

    awaited_ = {next.position()};
    if (replace_head(next)) return true;
    // It may have failed only because bucketd tried again after a write that went through.
    if (!awaited_.id && progress_.position >= awaited_.number)
        throw BucketFault{"a log was compacted while a change to it was in doubt"};
    return awaited_.id == id;
}

void Replica::adopt(Snapshot snapshot, std::int64_t log_bytes, bool is_tidy) {
    Head next = head_.value();
    next.log_bytes -= log_bytes;
    next.changed_at = now();
    if (snapshot.position == next.position()) {
        next.segment = snapshot.segment = snapshot.position + 1;
        next.entries.clear();
        if (is_tidy) next.changed_at = 0;
    }
    next.snapshot = snapshot;
    replace_head(next);
}

}  // namespace cordon::collect
