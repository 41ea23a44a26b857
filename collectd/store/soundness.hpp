// Checking blobs before they are used. One whose stamp has changed is not refused for that, since
// any copy or restore changes it: it is read again.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "collectd/files/files.hpp"
#include "collectd/store/blobs.hpp"
#include "common/protocol/admin.hpp"

namespace cordon::collect {

struct Store;

enum class Depth { stamps, hashes };

// What is done about a blob that the bucket has. A damaged copy is always fetched anew.
enum class Purpose {
    use,     // it is fetched if it is not here
    glance,  // it is left there
    verify,  // it is left there, but read
};
using Problems = std::map<std::string, std::string>;  // by the blob's path

// Records and logs what has changed. Calls `done` at once if no blob has to be read. The blobs are
// pinned while it runs.
void check_blobs(Store& store, const Party& party, const std::vector<std::string>& paths,
                 Depth depth, Purpose purpose, const Then<Problems>& done);

// The same for a tenant's files. If one is damaged, the error is a Refusal that names it.
void require_sound(Store& store, const Owner& owner, const std::vector<LocatedFile>& files,
                   Purpose purpose, const Then<>& done);

// Whether so much of them is only in the bucket that nobody else should wait for it.
bool takes_long_to_fetch(Store& store, const std::vector<std::string>& paths);

// The files and sessions that have this blob as their content.
std::vector<DamagedFile> users_of(Database& database, const std::string& path,
                                  const std::string& problem);

}  // namespace cordon::collect
