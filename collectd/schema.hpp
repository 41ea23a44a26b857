#pragma once

#include "collectd/database.hpp"

namespace cordon::collect {

// Brings the database to this release's format. Throws if a later release wrote it.
void migrate(Database& database);

}  // namespace cordon::collect
