// A real relay and the agent's file system. The test plays the guest's kernel.
#include <dirent.h>
#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <filesystem>
#include <future>
#include <set>

#include "common/io.hpp"
#include "microvm/agent/input_files.hpp"
#include "microvm/shim/relay.hpp"

namespace cordon::microvm {
namespace {

template <class Struct>
Struct take_struct(std::string_view bytes) {
    Struct value{};
    REQUIRE(bytes.copy(reinterpret_cast<char*>(&value), sizeof value) == sizeof value);
    return value;
}

template <class Struct>
std::string struct_bytes(const Struct& value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
}

class Guest {
public:
    Guest() {
        create_directories(top_ / "in/deep");
        for (const char* path : {"a.csv", "in/a.csv", "in/deep/b.csv", "index"}) {
            write_whole(open_path(top_ / path, O_WRONLY | O_CREAT, 0444), path);
        }
        std::array<int, 2> ends{};
        check(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), "make sockets");
        wire_.emplace(Fd{ends[0]});
        relay_ = std::async(std::launch::async, [this, end = ends[1]] {
            Wire wire{Fd{end}};
            Relay{wire, {.input_directory = open_path(top_, O_PATH)}}.run("");
        });
        Fd device;
        std::tie(kernel_, device) = packet_socket_pair();
        stop_blocking(kernel_);
        files_.emplace(*wire_, std::move(device));
        while (!started_) turn();
    }
    Guest(const Guest&) = delete;
    Guest& operator=(const Guest&) = delete;
    ~Guest() {
        std::error_code ignored;
        remove_all(top_, ignored);
    }

    // 0 if there is no such file.
    std::uint64_t node_of(const std::filesystem::path& path) {
        std::uint64_t node = FUSE_ROOT_ID;
        for (const std::filesystem::path& name : path) {
            const std::string entry = ask(FUSE_LOOKUP, node, name.string() + '\0');
            if (entry.empty()) return 0;
            node = take_struct<fuse_entry_out>(entry).nodeid;
        }
        return node;
    }

    std::string read(const char* path) {
        return ask(FUSE_READ, node_of(path), struct_bytes(fuse_read_in{.size = 4096}));
    }

    // With room for one entry at a time. A folder's name ends in a slash.
    std::set<std::string> list(const char* path) {
        std::set<std::string> names;
        for (fuse_read_in request{.size = FUSE_NAME_OFFSET + 8};;) {
            const std::string bytes = ask(FUSE_READDIR, node_of(path), struct_bytes(request));
            if (bytes.empty()) return names;
            const auto entry = take_struct<fuse_dirent>(bytes);
            names.insert(bytes.substr(FUSE_NAME_OFFSET, entry.namelen) +
                         (entry.type == DT_DIR ? "/" : ""));
            request.offset = entry.off;
        }
    }

    void await_relay() { relay_.get(); }

private:
    void turn() {
        Poller poller;
        wire_->watch(poller, true, [this](Packet packet) {
            if (packet.kind == Input::kind) return files_->add(decode<Input>(std::move(packet)));
            if (packet.kind == InputBytes::kind) {
                return files_->deliver(decode<InputBytes>(std::move(packet)));
            }
            started_ = true;
        });
        files_->watch(poller);
        poller.wait(Poller::forever);
    }

    std::string ask(fuse_opcode opcode, std::uint64_t node, const std::string& body) {
        write_whole(kernel_, struct_bytes(fuse_in_header{.opcode = opcode, .nodeid = node}) + body);
        for (;;) {
            turn();
            const auto reply = read_chunk(kernel_, max_chunk);
            if (reply) return reply->substr(sizeof(fuse_out_header));
        }
    }

    std::string pattern_ = std::filesystem::temp_directory_path() / "cordon-XXXXXX";
    std::filesystem::path top_ = ::mkdtemp(pattern_.data());
    std::future<void> relay_;
    std::optional<Wire> wire_;  // after `relay_`, which ends when this closes
    Fd kernel_;
    std::optional<InputFiles> files_;
    bool started_ = false;
};

TEST_CASE_FIXTURE(Guest, "inputs keep their folders") {
    using Names = std::set<std::string>;
    CHECK(list("") == Names{"a.csv", "in/", "index"});
    CHECK(list("in") == Names{"a.csv", "deep/"});
    for (const char* path : {"a.csv", "in/a.csv", "in/deep/b.csv"}) CHECK(read(path) == path);
    CHECK(node_of("in/index") == 0);
    CHECK(node_of("deep") == 0);
}

TEST_CASE_FIXTURE(Guest, "a guest that reads a folder as a file breaks the protocol") {
    REQUIRE_THROWS_AS(read("in"), WireClosed);
    CHECK_THROWS_AS(await_relay(), ProtocolError);
}

}  // namespace
}  // namespace cordon::microvm
