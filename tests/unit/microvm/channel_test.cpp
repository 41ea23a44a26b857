#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/socket.h>

#include <array>
#include <filesystem>

#include "common/io.hpp"
#include "microvm/shim/relay.hpp"

namespace cordon::microvm {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

std::pair<Fd, Fd> stream_pair() {
    std::array<int, 2> ends{};
    check(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), "make sockets");
    return {Fd{ends[0]}, Fd{ends[1]}};
}

struct Outputs {
    Outputs() = default;
    Outputs(const Outputs&) = delete;
    Outputs& operator=(const Outputs&) = delete;
    ~Outputs() {
        std::error_code ignored;
        remove_all(top, ignored);
    }
    std::string pattern = fs::temp_directory_path() / "cordon-XXXXXX";
    fs::path top = ::mkdtemp(pattern.data());
    Unpacker unpacker{open_path(top, O_PATH)};
};

TEST_CASE_FIXTURE(Outputs, "holes, folders and hard links are rebuilt") {
    unpacker.add({0, "folder", EntryKind::directory});
    unpacker.add({1, "first", EntryKind::file, 5, 77});
    unpacker.fill({1, "abc"});
    unpacker.add({0, "second", EntryKind::file, 5, 77});
    CHECK(read_whole(open_path(top / "second", O_RDONLY)) == std::string{"\0abc\0", 5});
    CHECK(equivalent(top / "second", top / "folder/first"));
}

TEST_CASE_FIXTURE(Outputs, "an output's name is one new name") {
    unpacker.add({0, "folder", EntryKind::directory});
    for (const std::string& name : std::initializer_list<std::string>{
             "", ".", "..", "folder", "folder/x", top / "x", {"a\0b", 3}, std::string(256, 'x')}) {
        for (const auto kind : {EntryKind::file, EntryKind::directory, EntryKind::link}) {
            CHECK_THROWS_AS(unpacker.add({0, name, kind}), ProtocolError);
        }
    }
}

TEST_CASE_FIXTURE(Outputs, "nothing goes below or into a link, past a file's size, or too deep") {
    unpacker.add({0, "file", EntryKind::file, 2});
    CHECK_THROWS_AS(unpacker.fill({0, "abc"}), ProtocolError);
    CHECK_THROWS_AS(unpacker.fill({~0ULL, "ab"}), ProtocolError);
    unpacker.add({0, "link", EntryKind::link});
    CHECK_THROWS_AS(unpacker.fill({0, "a"}), ProtocolError);
    CHECK_THROWS_AS(unpacker.add({1, "below"}), ProtocolError);
    for (std::uint32_t depth = 0; depth < max_output_depth; ++depth) {
        unpacker.add({depth, "d", EntryKind::directory});
    }
    CHECK_THROWS_AS(unpacker.add({max_output_depth, "d"}), ProtocolError);
}

TEST_CASE("a guest that asks and never listens is no longer read") {
    auto [ours, guests] = stream_pair();
    Wire wire{std::move(ours)};
    write_whole(guests, std::string(8000, '\0'));  // a thousand empty messages
    int answered = 0;
    for (int turn = 0; turn < 20; ++turn) {
        Poller poller;
        wire.watch(poller, false, [&](const Packet&) {
            wire.send(InputBytes{0, std::string(max_chunk, 'x')});
            ++answered;
        });
        poller.wait(0ms);
    }
    CHECK((answered > 0 && answered < 50));
}

// Both ends of a channel. Its sockets are local, so turns without waiting settle everything.
struct Tunnelled {
    std::pair<Fd, Fd> ends = stream_pair();
    std::array<Wire, 2> wires{Wire{std::move(ends.first)}, Wire{std::move(ends.second)}};
    std::array<Tunnels, 2> sides{Tunnels{wires[0]}, Tunnels{wires[1]}};

    std::array<Fd, 2> open(std::uint64_t id) {
        std::array<Fd, 2> outer;
        for (const int side : {0, 1}) {
            Fd inner;
            std::tie(inner, outer[side]) = stream_pair();
            sides[side].add(id, std::move(inner));
        }
        return outer;
    }
    void settle() {
        for (int turn = 0; turn < 100; ++turn) {
            Poller poller;
            Tunnels& side = sides[turn % 2];
            wires[turn % 2].watch(poller, true, [&](Packet got) { side.handle(std::move(got)); });
            side.watch(poller);
            poller.wait(0ms);
        }
    }
};

TEST_CASE_FIXTURE(Tunnelled, "a tunnel that nobody reads holds up no other, and loses nothing") {
    const auto stalled = open(1);
    const std::string block(4096, 'x');
    std::size_t sent = 0;
    for (int round = 0; round < 10; ++round, settle()) {
        while (::write(stalled[0].get(), block.data(), block.size()) > 0) sent += block.size();
    }
    CHECK(::write(stalled[0].get(), block.data(), block.size()) < 0);

    const auto lively = open(2);
    write_whole(lively[0], "question");
    ::shutdown(lively[0].get(), SHUT_WR);
    settle();
    CHECK(read_chunk(lively[1], 99) == "question");
    CHECK(read_chunk(lively[1], 99) == "");
    write_whole(lively[1], "answer");
    settle();
    CHECK(read_chunk(lively[0], 99) == "answer");

    for (; const auto bytes = read_chunk(stalled[1], max_chunk); settle()) sent -= bytes->size();
    CHECK(sent == 0);
}

TEST_CASE_FIXTURE(Tunnelled, "a sender that does not wait for its receipts is refused") {
    const auto unread = open(1);
    const auto flood = [&] {
        for (int n = 0; n < 999; ++n)
            sides[0].handle(encode(TunnelBytes{1, std::string(9999, 'x')}));
    };
    CHECK_THROWS_AS(flood(), ProtocolError);
}

}  // namespace
}  // namespace cordon::microvm
