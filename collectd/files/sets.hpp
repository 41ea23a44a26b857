// Sets of files: lists of ids, which keep no file and grant none.
#pragma once

#include <optional>
#include <vector>

#include "collectd/store/store.hpp"
#include "common/protocol/sets.hpp"

namespace cordon::collect {

// Works on a thread, since it reads every name of the workspace.
void match_files(Store& store, const MatchFiles& request, const Then<Matches>& done);
// Keeps the set for as long as a file that is stored now.
void make_set(Store& store, const MakeSet& request, const Then<MadeSet>& done);
// Throws Refusal `not_found`.
SetPage read_set(Store& store, const ReadSet& request);
std::optional<std::vector<FileId>> members_of_set(Database& database, const Owner& owner,
                                                  const std::string& id);
}  // namespace cordon::collect
