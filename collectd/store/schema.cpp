#include "collectd/store/schema.hpp"

#include <fmt/format.h>

#include <array>
#include <stdexcept>

namespace cordon::collect {
namespace {

// Entry N turns format N into N + 1. A released entry never changes: append another.
constexpr std::array migrations{
#include "collectd/store/formats/1.inc"
#include "collectd/store/formats/2.inc"
#include "collectd/store/formats/3.inc"
#include "collectd/store/formats/4.inc"
};

}  // namespace

std::size_t format_of(Database& database) {
    return static_cast<std::size_t>(database.number("PRAGMA user_version"));
}

void migrate(Database& database) {
    std::size_t format = format_of(database);
    if (format > migrations.size()) {
        throw std::runtime_error{fmt::format(
            "{} has format {}, but this Cordon knows only formats up to {}; install the newer "
            "release again, or restore a backup",
            database.path(), format, migrations.size())};
    }
    for (; format < migrations.size(); ++format) {
        database.transact([&] {
            database.script(migrations.at(format));
            database.script(fmt::format("PRAGMA user_version = {}", format + 1));
        });
    }
}

}  // namespace cordon::collect
