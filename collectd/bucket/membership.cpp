#include "collectd/bucket/membership.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "collectd/bucket/document.hpp"
#include "collectd/store/directory.hpp"
#include "common/io.hpp"
#include "common/paths.hpp"

namespace cordon::collect {
namespace {

const std::string identity_key = "identity";

Document standing_of(Database& database) {
    Rows row = database.query(
        "SELECT bucket, identity.id AS store, EXISTS (SELECT 1 FROM files UNION ALL "
        "SELECT 1 FROM jobs UNION ALL SELECT 1 FROM sessions UNION ALL SELECT 1 FROM sets "
        "UNION ALL SELECT 1 FROM quarantine) AS has_content FROM membership, identity");
    row.next();
    return {row.cells()};
}

std::optional<Document> read_identity(Bucket& bucket) try {
    const Bucket::Object object = bucket.get(identity_key);
    if (object.state == Fetched::State::missing) return std::nullopt;
    return Document::read(object.text);
} catch (const Undecipherable&) {
    throw BucketFault{fmt::format(
        "{} is not the key that the bucket was written with; copy that file from another host, and "
        "restart cordon-collectd",
        paths::bucket_key)};
}

void require_admission(const Document& identity, const Document& own) {
    const bool is_moving = identity.number("is_moving") != 0;
    if (!own.text("bucket").empty()) {
        if (own.text("bucket") == identity.text("id")) return;
        throw BucketFault{
            "the bucket does not hold the store that this host belongs to; check [bucket]. To "
            "start anew, see \"Emptying a cache\" in hosts.md"};
    }
    if (is_moving && identity.text("founder") == own.text("store")) return;
    if (is_moving) {
        throw BucketFault{
            "another host's store is being moved into the bucket; finish `cordon store move` "
            "there"};
    }
    if (own.number("has_content") != 0) {
        throw BucketFault{
            "the bucket holds a store already, and this host has one of its own; two cannot be "
            "merged. To give this one up and join, see \"Emptying a cache\" in hosts.md"};
    }
}

}  // namespace

void require_whole_store(Database& database) {
    if (database.number("SELECT 1 FROM membership WHERE bucket != ''") == 0) return;
    throw DatabaseFault{fmt::format(
        "{0} is only a cache of a bucket, and defaults.toml has no [bucket]. Put that table back "
        "and restart cordon-collectd. To start anew instead, move all that is in {0} elsewhere",
        paths::state)};
}

Cipher read_cipher(const std::string& path) try {
    const Fd file = open_path(path, O_RDONLY | O_NONBLOCK);
    if ((status_of(file).st_mode & S_IRWXO) != 0) throw std::runtime_error{"every user can use it"};
    return Cipher{read_whole(file, 1024)};
} catch (const std::exception& error) {
    throw std::runtime_error{fmt::format(
        "the bucket's key {0} cannot be used ({1}). It belongs to root:{2}, with mode 0640. Copy "
        "it "
        "from another host, or make it on the first: openssl rand -hex 32 | sudo install -m 640 "
        "-g {2} /dev/stdin {0}",
        path, error.what(), paths::collect_user)};
}

Membership::Membership(Bucket& bucket, Committer& commits) : bucket_{bucket}, commits_{commits} {
    commits.transact([this](Database& database) {
        database.run(
            "INSERT INTO membership SELECT ?, '', 0 WHERE NOT EXISTS (SELECT 1 FROM membership)",
            random_id_text());
        Rows row = database.query("SELECT host, is_moving FROM membership");
        row.next();
        host_ = row.text(0);
        is_moving_ = row.number(1) != 0;
    });
}

// Two threads may do this at once, to the same effect.
void Membership::join() {
    if (has_joined_) return;
    Document own;
    commits_.rehearse([&](Database& database) { own = standing_of(database); });
    std::optional<Document> identity = read_identity(bucket_);
    if (!identity && own.text("bucket").empty()) {
        const Document founded{{{"id", random_id_text()},
                                {"founder", own.text("store")},
                                {"is_moving", own.number("has_content")}}};
        bucket_.put(identity_key, founded.write(), "");
        identity = read_identity(bucket_);
    }
    require_admission(identity.value_or(Document{}), own);
    if (!identity) throw BucketFault{"the bucket did not keep what was written to it"};
    commits_.transact([&](Database& database) {
        if (database.number(
                "UPDATE membership SET bucket = ?, is_moving = ? WHERE bucket = '' RETURNING 1",
                identity->text("id"), identity->number("is_moving")) != 0) {
            database.run("UPDATE jobs SET host = ? WHERE expires_at IS NULL", host_);
        }
        is_moving_ = database.number("SELECT is_moving FROM membership") != 0;
    });
    has_joined_ = true;
}

void Membership::finish_move() {
    Document identity = read_identity(bucket_).value();
    identity.fields["is_moving"] = 0;
    bucket_.put(identity_key, identity.write());
    commits_.transact(
        [](Database& database) { database.run("UPDATE membership SET is_moving = 0"); });
    is_moving_ = false;
}

}  // namespace cordon::collect
