#include "spawnd/rotation.hpp"

#include <doctest/doctest.h>

#include <set>

namespace cordon::spawnd {
namespace {

TEST_CASE("a block of uids rests until every other has been lent") {
    Rotation blocks{4, 10};
    std::set<std::uint32_t> lent;
    for (int turn = 0; turn < 4; ++turn) lent.insert(*blocks.lend(100));
    CHECK(lent == std::set<std::uint32_t>{100, 110, 120, 130});
}

TEST_CASE("no block overlaps one that is held, wherever that begins") {
    for (const std::uint32_t held : {101, 105, 109}) {
        Rotation blocks{3, 10};
        auto old = blocks.take(held);
        const auto only = blocks.lend(100);
        CHECK(*only == 120);
        CHECK_THROWS_WITH(blocks.lend(100), "every sandbox uid is in use");
        old.reset();
        CHECK(*blocks.lend(100) < 120);
    }
}

TEST_CASE("blocks may touch") {
    Rotation blocks{3, 10};
    const auto below = blocks.take(100);
    const auto above = blocks.take(120);
    CHECK(*blocks.lend(100) == 110);
}

}  // namespace
}  // namespace cordon::spawnd
