#include "microvm/agent/results.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>
#include <set>

#include "common/io.hpp"
#include "common/read_range.hpp"

namespace cordon::microvm {
namespace {

EntryKind kind_of(mode_t mode) {
    if (S_ISREG(mode)) return EntryKind::file;
    if (S_ISDIR(mode)) return EntryKind::directory;
    if (S_ISLNK(mode)) return EntryKind::link;
    return S_ISFIFO(mode) ? EntryKind::pipe : EntryKind::socket;
}

// Holes and hard links are kept, so that the copy fits wherever the original did.
struct Packer {
    Wire& wire;
    const std::function<void()>& make_room;
    std::set<ino_t> sent;

    void send_bytes(const Fd& file) const {
        for (off_t at = 0; (at = ::lseek(file.get(), at, SEEK_DATA)) >= 0;) {
            const off_t end = check(::lseek(file.get(), at, SEEK_HOLE), "find a hole");
            while (at < end) {
                const std::size_t size = std::min<std::size_t>(max_chunk, end - at);
                make_room();
                wire.send(OutputBytes{static_cast<std::uint64_t>(at), read_range(file, at, size)});
                at += static_cast<off_t>(size);
            }
        }
    }

    void send_directory(const Fd& directory, std::uint32_t depth) {
        if (depth == max_output_depth) return;
        const std::string path = "/proc/self/fd/" + std::to_string(directory.get());
        for (const auto& entry : std::filesystem::directory_iterator{path}) {
            const std::string name = entry.path().filename();
            struct stat facts {};
            check(::lstat(entry.path().c_str(), &facts), "examine an output");
            const EntryKind kind = kind_of(facts.st_mode);
            make_room();
            wire.send(OutputEntry{depth, name, kind, static_cast<std::uint64_t>(facts.st_size),
                                  facts.st_nlink > 1 ? facts.st_ino : 0});
            if (kind == EntryKind::directory) {
                send_directory(open_at(directory, name, O_PATH), depth + 1);
            } else if (kind == EntryKind::file && sent.insert(facts.st_ino).second) {
                send_bytes(open_at(directory, name, O_RDONLY));
            }
        }
    }
};

}  // namespace

void send_outputs(Wire& wire, const Fd& directory, const std::function<void()>& make_room) {
    Packer{wire, make_room}.send_directory(directory, 0);
}

void send_value(Wire& wire, const Fd& file, const std::function<void()>& make_room) {
    for (std::size_t at = 0; at < max_value; at += max_chunk) {
        std::string bytes = read_range(file, at, max_chunk);
        if (bytes.empty()) return;
        make_room();
        wire.send(StreamBytes{Stream::value, std::move(bytes)});
    }
}

}  // namespace cordon::microvm
