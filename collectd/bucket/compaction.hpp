// Replacing a workspace's log with a snapshot, and removing the objects that nothing names then.
// Any host may do it at any time, and two at once do no harm.
#pragma once

#include "collectd/bucket/shared_store.hpp"

namespace cordon::collect {

enum class Urgency { if_due, now };
void compact(SharedStore& shared, const Owner& owner, Urgency urgency, const Then<>& done);

// Compacts one of the logs that are due. Gives false if there was none.
void compact_one(SharedStore& shared, Database& database, const Then<bool>& done);

}  // namespace cordon::collect
