#include "collectd/bucket/survey.hpp"

namespace cordon::collect {
namespace {

const Party surveying{"/surveying"};

struct Changed {
    std::vector<Owner> owners;
    std::exception_ptr damage;
};

Changed changed_heads(SharedStore& shared, Share share) {
    shared.membership.join();
    Database database{shared.backing.database_path, Database::Access::read};
    Changed changed;
    shared.bucket.list(heads_prefix, [&](const ListedObject& head) {
        const std::string alias = head.key.substr(heads_prefix.size());
        Rows known = database.query(
            "SELECT tenant, workspace, etag != ? OR is_broken FROM replicas WHERE alias = ?",
            head.etag, alias);
        if (known.next()) {
            if (known.number(2) != 0) changed.owners.push_back({known.text(0), known.text(1)});
            return;
        }
        known.stop();
        if (static_cast<std::size_t>(number_in(alias.substr(0, 8))) % share.hosts != share.number)
            return;
        try {
            changed.owners.push_back(Head::read(shared.bucket.get(head.key).text).owner);
        } catch (const BucketFault&) {
            throw;
        } catch (const std::runtime_error& error) {
            changed.damage = std::make_exception_ptr(BucketDamage{error.what()});
        }
    });
    return changed;
}

}  // namespace

void survey(SharedStore& shared, Share share, const Then<>& done) {
    const auto catch_up = [&shared, done](Changed changed) {
        shared.replication.sync_each(std::move(changed.owners),
                                     step(done, [damage = changed.damage, done] {
                                         done(damage ? Result<Done>{damage} : Done{});
                                     }));
    };
    shared.background.run(
        surveying, [&shared, share] { return changed_heads(shared, share); }, step(done, catch_up));
}

}  // namespace cordon::collect
