// What the Server does for root's commands.
#include "collectd/answering.hpp"
#include "collectd/audit/audit.hpp"
#include "collectd/backup/snapshot.hpp"
#include "collectd/bucket/compaction.hpp"
#include "collectd/jobs/drains.hpp"
#include "collectd/server.hpp"
#include "collectd/store/verification.hpp"
#include "collectd/workspaces/listing.hpp"
#include "common/error_kinds.hpp"
#include "common/protocol/admin.hpp"
#include "common/protocol/policy.hpp"
#include "common/protocol/reload.hpp"

namespace cordon::collect {
namespace {

constexpr Audience admin = Audience::admin;

}  // namespace

// `read` takes a connection of its own to the database, and returns the reply.
template <class Reader, class Reply>
void Server::read_on_a_thread(Reader read, const Then<Reply>& done) {
    const auto work = [read, path = store_.database.path()] {
        Database database{path, Database::Access::read};
        return read(database);
    };
    store_.background.run(administering, work, done);
}

// A damaged workspace is left out; `cordon store verify` tells of it.
void Server::catch_up_with_all(bool is_needed, const Then<>& done) {
    if (!store_.shared || !is_needed) return done(Done{});
    survey(*store_.shared, {}, [done](const Result<Done>& surveyed) {
        done(is_a<BucketDamage>(surveyed.error()) ? Done{} : surveyed);
    });
}

void Server::serve_quarantine(Link& link) {
    Quarantine& held = store_.quarantine;
    answer_later<ListQuarantine, admin>(link, [&](const auto& asked, const auto& done) {
        catch_up_with_all(asked.after == 0,
                          step(done, [&held, asked, done] { done(held.list(asked)); }));
    });
    answer_later<ExportQuarantined, admin>(link, [this](const auto& asked, const auto& done) {
        catch_up_with_all(true,
                          step(done, [this, asked, done] { export_quarantined(asked.id, done); }));
    });
    answer_later<PurgeQuarantine, admin>(link, [&](const auto& asked, const auto& done) {
        catch_up_with_all(held.list({asked.filter}).files.empty(),
                          step(done, [&held, asked, done] { held.purge(asked.filter, done); }));
    });
}

void Server::serve_admin(Link& link) {
    answer_later<Drain, admin>(link, [this](const auto& asked, const auto& done) {
        add_drain(store_, asked.reason, announcing(done));
    });
    answer_later<Resume, admin>(link, [this](const auto& asked, const auto& done) {
        end_drain(store_, asked.reason, announcing(done));
    });
    answer_later<BackUpStore, admin>(link, [this](BackUpStore asked, const auto& done) {
        if (store_.shared) {
            throw Refusal{
                "invalid_argument",
                "this host has only a cache of the bucket; back up the bucket and its key"};
        }
        send_snapshot(store_, std::move(asked), [this, done](const Result<Done>& sent) {
            housekeeping_.wake();  // for what was deleted meanwhile
            done(sent);
        });
    });
    answer_later<ListWorkspaces, admin>(link, [this](const auto& asked, const auto& done) {
        const auto list = [asked](Database& database) { return list_workspaces(database, asked); };
        catch_up_with_all(asked.after.tenant.empty(),
                          step(done, [this, list, done] { read_on_a_thread(list, done); }));
    });
    answer_later<RemoveWorkspace, admin>(link, [this](const auto& asked, const auto& done) {
        const Owner owner{.tenant = asked.tenant, .workspace = asked.workspace, .uid = 0};
        store_.catch_up(owner, step(done, [this, owner, done] { remove_workspace(owner, done); }));
    });
    answer_later<ReadAudit, admin>(link, [this](const auto& asked, const auto& done) {
        AuditCopy* copy = asked.host.empty() ? nullptr : &cluster().audit_copy();
        read_on_a_thread(
            [copy, asked](Database& log) {
                return copy ? copy->read(asked) : read_audit(log, asked);
            },
            done);
    });
    answer_later<VerifyAudit, admin>(link, [this](const auto& asked, const auto& done) {
        AuditCopy* copy = asked.host.empty() ? nullptr : &cluster().audit_copy();
        read_on_a_thread(
            [copy, asked](Database& log) {
                return copy ? copy->verify(asked.host) : verify_audit(log);
            },
            done);
    });
    answer_later<VerifyDatabase, admin>(link, [this](const auto& asked, const auto& done) {
        const auto verify = [this, asked](Database& database) {
            return verify_database(database, store_.state, asked.thorough);
        };
        const auto go_on = step(done, [this, verify, done] { read_on_a_thread(verify, done); });
        store_.shared&& asked.thorough ? survey(*store_.shared, {}, go_on) : go_on();
    });
    answer_later<VerifyFiles, admin>(link, std::bind_front(verify_files, std::ref(store_)));
    answer_later<GetBucketReport, admin>(
        link, [this](auto, const auto& done) { cluster().report(done); });
    answer_later<MoveStore, admin>(
        link, [this](auto, const auto& done) { cluster().move().take_step(done); });
    answer<GetStoreMetrics, admin>(link, [this](auto) {
        return StoreMetrics{store_.metrics.text(store_.database, store_.state)};
    });
    answer<GetPolicyFaults>(link, [this](auto) {
        PolicyFaults all;
        for (const PolicyError& fault : store_.policy.faults) all.faults.emplace_back(fault.what());
        return all;
    });
    answer<ReloadPolicy>(link, [this](auto) {
        reload_policy_();
        housekeeping_.wake();
        return Done{};
    });
}

void Server::export_quarantined(const QuarantineId& id, const Then<ExportedFile>& done) {
    const std::string path = blob_path(store_.quarantine.get(id).id);
    const auto reply = [this, id, path, done](const Problems& problems) {
        if (problems.empty()) return store_.quarantine.open(id, done);
        throw Refusal{"damaged", store_.directory + '/' + path + ' ' + problems.at(path) +
                                     "; copy it back from a backup, or purge it"};
    };
    check_blobs(store_, administering, {path}, Depth::hashes, Purpose::use, step(done, reply));
}

void Server::remove_workspace(const Owner& owner, const Then<RemovalProgress>& done) {
    using enum RemovalProgress::State;
    uploads_.abandon_all_of(owner);
    if (!jobs_.stop_all_of(owner)) return done(RemovalProgress{awaits_jobs});
    remove_some_of(store_, jobs_.steps(), owner,
                   step(done, [this, owner, done](RemovalProgress progress) {
                       if (!store_.shared || progress.state != is_empty) return done(progress);
                       // Its log still has all that it held.
                       compact(*store_.shared, owner, Urgency::now,
                               step(done, [progress, done] { done(progress); }));
                   }));
}

}  // namespace cordon::collect
