#include "collectd/store/soundness.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <set>

#include "collectd/bucket/shared_store.hpp"
#include "collectd/failure.hpp"
#include "collectd/store/store.hpp"
#include "common/log.hpp"

namespace cordon::collect {
namespace {

constexpr std::uint64_t quickly_fetched = 64 * mib;

struct Suspect {
    Blobs::Pin pin;
    Blob blob;
    std::optional<BlobObject> object;
    Examination found;
};
using Suspects = std::vector<Suspect>;

// Nothing if it need not be read.
std::optional<Suspect> suspect_at(Store& store, const Blobs::Pin& pin, Depth depth,
                                  Purpose purpose) {
    const std::string& path = pin->path;
    if (store.shared && purpose == Purpose::use) {
        const std::array<timespec, 2> used{{{0, UTIME_NOW}, {0, UTIME_OMIT}}};  // for the cache
        ::utimensat(store.state.get(), path.c_str(), used.data(), AT_SYMLINK_NOFOLLOW);
    }
    if (depth == Depth::stamps && still_has(pin->sound, store.state, path)) return std::nullopt;
    Suspect suspect{pin, {path}};
    if (store.shared) suspect.object = BlobObject::find(store.database, path);
    if (suspect.object && purpose == Purpose::glance && !has_entry(store.state, path))
        return std::nullopt;
    // A queued job's input may have no row left.
    pin->newly_written = pin->newly_written || suspect.object;
    suspect.blob = store.blobs.find(path).value_or(suspect.blob);
    suspect.blob.last.sound = pin->sound;
    return suspect;
}

// On a thread.
Examination look_at(const Store& store, const Suspect& suspect, Purpose purpose) {
    if (!suspect.object) return examine(store.state, suspect.blob);
    Contents& contents = store.shared->contents;
    Examination found;
    if (purpose == Purpose::use || has_entry(store.state, suspect.blob.path))
        found = contents.fetch(*suspect.object);
    if (purpose == Purpose::verify && found.problem.empty())
        found.problem = contents.check(*suspect.object);
    return found;
}

// An object may be gone only because another host has just deleted the last file that had it.
void excuse_deleted(Store& store, const std::shared_ptr<Suspects>& suspects, Purpose purpose,
                    const Then<>& done) {
    const auto lacks_object = [](const Suspect& suspect) {
        return suspect.object && !suspect.found.problem.empty();
    };
    std::vector<Owner> owners;
    for (const Suspect& suspect : *suspects) {
        if (lacks_object(suspect)) owners.push_back(suspect.object->owner);
    }
    if (owners.empty()) return done(Done{});
    store.shared->replication.sync_each(
        owners, step(done, [=, &store] {
            const auto deleted = std::erase_if(*suspects, [&](const Suspect& suspect) {
                const auto object = BlobObject::find(store.database, suspect.blob.path);
                return lacks_object(suspect) && (!object || object->name != suspect.object->name);
            });
            if (deleted > 0 && purpose == Purpose::use)
                throw Refusal{"not_found", "A file that this needs has just been deleted."};
            done(Done{});
        }));
}

// The findings hold even if they cannot be written.
void record_findings(Store& store, const std::vector<Suspect>& suspects,
                     const std::function<void()>& recorded) {
    std::map<std::string, Examination> changed;
    for (const Suspect& suspect : suspects) {
        // An upload may have mended it meanwhile.
        if (suspect.pin->sound != suspect.blob.last.sound) continue;
        suspect.pin->sound = suspect.found.sound;
        if (suspect.found == suspect.blob.last) continue;
        changed[suspect.blob.path] = suspect.found;
        if (suspect.found.sound || suspect.found.problem.empty()) continue;
        log::alarm(
            fmt::format("{}/{} {}, and will not be served; `cordon store verify` says "
                        "whose it is. Copy it back from a backup, or upload it again",
                        store.directory, suspect.blob.path, suspect.found.problem));
    }
    if (changed.empty()) return recorded();
    const auto note_all = [changed](Database& database) {
        for (const auto& [path, found] : changed) Blobs::note(database, path, found);
    };
    store.commits.commit(note_all, [recorded](const Result<Done>& result) {
        log_failure("record the state of blobs", result.error());
        recorded();
    });
}

}  // namespace

void check_blobs(Store& store, const Party& party, const std::vector<std::string>& paths,
                 Depth depth, Purpose purpose, const Then<Problems>& done) {
    std::vector<Blobs::Pin> pins;
    const auto suspects = std::make_shared<Suspects>();
    for (const std::string& path : std::set(paths.begin(), paths.end())) {
        if (auto suspect =
                suspect_at(store, pins.emplace_back(store.blobs.pin(path)), depth, purpose))
            suspects->push_back(std::move(*suspect));
    }
    if (suspects->empty()) return done(Problems{});

    const auto report = [suspects, pins = std::move(pins), purpose, done] {
        Problems problems;
        for (const auto& [pin, blob, object, found] : *suspects) {
            const bool is_bad =
                object ? !found.problem.empty() && (!pin->sound || purpose == Purpose::verify)
                       : !pin->sound;
            if (is_bad) problems[blob.path] = found.problem;
        }
        done(std::move(problems));
    };
    const auto record = [&store, suspects, report] { record_findings(store, *suspects, report); };
    const auto look = [suspects, &store, purpose] {
        const auto look_at_one = [&](std::size_t index) {
            suspects->at(index).found = look_at(store, suspects->at(index), purpose);
        };
        if (store.shared) return in_parallel(suspects->size(), look_at_one);
        for (std::size_t index = 0; index < suspects->size(); ++index) look_at_one(index);
    };
    store.background.run(store.shared ? awaiting_bucket(party, "transfers") : party, look,
                         step(done, [&store, suspects, purpose, record, done] {
                             excuse_deleted(store, suspects, purpose, step(done, record));
                         }));
}

void require_sound(Store& store, const Owner& owner, const std::vector<LocatedFile>& files,
                   Purpose purpose, const Then<>& done) {
    std::vector<std::string> paths;
    paths.reserve(files.size());
    for (const LocatedFile& file : files) paths.push_back(file.blob);
    const auto judge = [files, paths, done](const Problems& problems) {
        for (std::size_t index = 0; index < files.size(); ++index) {
            const auto problem = problems.find(paths[index]);
            if (problem == problems.end()) continue;
            throw Refusal{
                "damaged",
                fmt::format("The stored copy of \"{}\" ({}) is damaged: it {}. Upload or make the "
                            "file again, which also mends this id, and ask an admin to run `cordon "
                            "store verify`.",
                            files[index].name, files[index].id.str(), problem->second)};
        }
        done(Done{});
    };
    check_blobs(store, party_of(owner), paths, Depth::stamps, purpose, step(done, judge));
}

bool takes_long_to_fetch(Store& store, const std::vector<std::string>& paths) {
    if (!store.shared) return false;
    std::uint64_t bytes = 0;
    for (const std::string& path : std::set(paths.begin(), paths.end())) {
        if (has_entry(store.state, path)) continue;
        if (const auto object = BlobObject::find(store.database, path)) bytes += object->size;
    }
    return bytes > quickly_fetched;
}

std::vector<DamagedFile> users_of(Database& database, const std::string& path,
                                  const std::string& problem) {
    std::vector<DamagedFile> users;
    Rows rows = database.query(
        "SELECT id, tenant, workspace, 'file_id' FROM files WHERE blob = ?1 UNION ALL "
        "SELECT id, tenant, workspace, 'quarantine_id' FROM quarantine WHERE id = ?1 UNION ALL "
        "SELECT DISTINCT name, tenant, workspace, 'session' FROM session_parts "
        "JOIN sessions ON session = sessions.serial WHERE blob = ?1",
        path.substr(path.find('/') + 1));
    while (rows.next()) {
        users.push_back({rows.text(0), rows.text(1), rows.text(2), rows.text(3), path, problem});
    }
    return users;
}

}  // namespace cordon::collect
