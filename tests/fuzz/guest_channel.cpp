// All that a guest sends to its shim. It ends in the guest's last message, the channel's end or a
// ProtocolError, and leaves nothing outside the output directory and no link that leads anywhere.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include <array>
#include <filesystem>
#include <iterator>

#include "common/io.hpp"
#include "microvm/shim/relay.hpp"
#include "tests/fuzz/property.hpp"

namespace cordon::microvm {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t socket_room = std::size_t{64} << 10;

std::pair<Fd, Fd> stream_pair() {
    std::array<int, 2> ends{};
    check(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), "make sockets");
    return {Fd{ends[0]}, Fd{ends[1]}};
}

Fd make_directory(const fs::path& path) {
    create_directory(path);
    return open_path(path, O_PATH);
}

void relay(std::string_view bytes, const fs::path& top) {
    auto [ours, guests] = stream_pair();
    write_whole(guests, bytes.substr(0, socket_room));
    ::shutdown(guests.get(), SHUT_WR);
    Reach reach{.standard_output = open_path("/dev/null", O_WRONLY),
                .standard_error = open_path("/dev/null", O_WRONLY),
                .input_directory = make_directory(top / "input"),
                .output_directory = make_directory(top / "output"),
                .value_directory = make_directory(top / "value"),
                .gauges = Fd{::memfd_create("gauges", 0)},
                .connect_to_proxy = [] { return stream_pair().first; }};
    write_whole(open_path(top / "input/a", O_WRONLY | O_CREAT, 0444), "an input");
    Wire wire{std::move(ours)};
    try {
        Relay{wire, std::move(reach)}.run("python\nmain.py\n");
    } catch (const ProtocolError&) {
    } catch (const WireClosed&) {
    }
}

long entries_in(const fs::path& directory) {
    return std::distance(fs::directory_iterator{directory}, {});
}

void try_channel(std::string_view bytes) {
    std::string name = "/dev/shm/cordon-fuzz-XXXXXX";
    require(::mkdtemp(name.data()) != nullptr, "there is a directory to work in");
    const fs::path top = name;
    relay(bytes, top);
    require(entries_in(top) == 3 && entries_in(top / "input") == 1 && entries_in(top / "value") < 2,
            "nothing is made outside the output directory");
    require(file_size(top / "input/a") == 8, "the input is unchanged");
    for (const auto& entry : fs::recursive_directory_iterator{top / "output"}) {
        if (!is_symlink(entry.symlink_status())) continue;
        require(read_symlink(entry.path()) == entry.path().filename(), "a link leads nowhere");
    }
    remove_all(top);
}

}  // namespace
}  // namespace cordon::microvm

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    cordon::microvm::try_channel({reinterpret_cast<const char*>(data), size});
    return 0;
}
