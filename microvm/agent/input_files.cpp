#include "microvm/agent/input_files.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <algorithm>

#include "common/io.hpp"
#include "microvm/agent/boot.hpp"
#include "spawnd/template_root.hpp"

namespace cordon::microvm {
namespace {

constexpr const char* mount_point = "/input";
constexpr std::uint64_t first_input_node = FUSE_ROOT_ID + 1;
constexpr std::uint64_t cache_seconds = 1 << 30;  // nothing here ever changes

template <class Struct>
std::string_view bytes_of(const Struct& value) {
    return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <class Struct>
Struct struct_at(std::string_view bytes) {
    Struct value{};
    bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
}

}  // namespace

InputFiles::InputFiles(Wire& wire)
    : wire_{wire}, device_{open_path("/dev/fuse", O_RDWR | O_NONBLOCK)} {
    const std::string options = "fd=" + std::to_string(device_.get()) +
                                ",max_read=" + std::to_string(max_chunk) +
                                ",rootmode=40000,user_id=0,group_id=0,allow_other";
    mount_new("input", mount_point, "fuse", MS_RDONLY, options.c_str());
}

Fd InputFiles::mount() {
    return spawnd::read_only_mount(AT_FDCWD, mount_point, MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC);
}

void InputFiles::watch(Poller& poller) {
    poller.on(device_, POLLIN, [this] { serve(); });
}

void InputFiles::serve() {
    const std::optional<std::string> request = read_chunk(device_, max_chunk);
    if (!request) return;
    const auto header = struct_at<fuse_in_header>(*request);
    const std::string_view body = std::string_view{*request}.substr(sizeof header);
    const std::uint64_t ticket = header.unique;
    switch (header.opcode) {
        case FUSE_INIT:
            return reply(ticket, bytes_of(fuse_init_out{.major = FUSE_KERNEL_VERSION,
                                                        .minor = FUSE_KERNEL_MINOR_VERSION,
                                                        .max_readahead = max_chunk,
                                                        .flags = FUSE_ASYNC_READ}));
        case FUSE_LOOKUP:
            return look_up(ticket, body.substr(0, body.find('\0')));
        case FUSE_GETATTR:
            return reply(ticket, bytes_of(fuse_attr_out{.attr_valid = cache_seconds,
                                                        .attr = attributes(header.nodeid)}));
        case FUSE_READDIR:
            return list(ticket, struct_at<fuse_read_in>(body));
        case FUSE_READ: {
            const auto read = struct_at<fuse_read_in>(body);
            const auto input = static_cast<std::uint32_t>(header.nodeid - first_input_node);
            if (read.offset >= inputs_.at(input).size) return reply(ticket, "");
            return wire_.send(ReadInput{ticket, input, read.offset, read.size});
        }
        case FUSE_STATFS:
            return reply(ticket, bytes_of(fuse_kstatfs{.bsize = 4096, .namelen = NAME_MAX}));
        case FUSE_FORGET:
        case FUSE_BATCH_FORGET:
        case FUSE_INTERRUPT:
            return;
        default:
            return reply(ticket, "", ENOSYS);  // for open and the like: the kernel needs no help
    }
}

void InputFiles::look_up(std::uint64_t ticket, std::string_view name) const {
    const auto found = std::ranges::find(inputs_, name, &Input::name);
    if (found == inputs_.end()) return reply(ticket, "", ENOENT);
    const std::uint64_t node = first_input_node + (found - inputs_.begin());
    reply(ticket, bytes_of(fuse_entry_out{.nodeid = node,
                                          .entry_valid = cache_seconds,
                                          .attr_valid = cache_seconds,
                                          .attr = attributes(node)}));
}

void InputFiles::list(std::uint64_t ticket, const fuse_read_in& request) const {
    std::string entries;
    for (std::uint64_t at = request.offset; at < inputs_.size(); ++at) {
        const std::string& name = inputs_[at].name;
        const std::size_t end = entries.size() + FUSE_DIRENT_ALIGN(FUSE_NAME_OFFSET + name.size());
        if (end > request.size) break;
        const fuse_dirent entry{.ino = first_input_node + at,
                                .off = at + 1,
                                .namelen = static_cast<std::uint32_t>(name.size()),
                                .type = DT_REG};
        entries.append(bytes_of(entry)).append(name).resize(end);
    }
    reply(ticket, entries);
}

fuse_attr InputFiles::attributes(std::uint64_t node) const {
    if (node == FUSE_ROOT_ID) return {.ino = node, .mode = S_IFDIR | 0555, .nlink = 2};
    const Input& input = inputs_.at(node - first_input_node);
    const auto time = static_cast<std::uint64_t>(input.modified);
    return {.ino = node,
            .size = input.size,
            .blocks = (input.size + 511) / 512,
            .atime = time,
            .mtime = time,
            .ctime = time,
            .mode = input.mode,
            .nlink = 1};
}

void InputFiles::reply(std::uint64_t ticket, std::string_view body, int error) const {
    const auto size = static_cast<std::uint32_t>(sizeof(fuse_out_header) + body.size());
    const std::string whole =
        std::string{bytes_of(fuse_out_header{size, -error, ticket})}.append(body);
    // ENOENT: whoever asked has been killed.
    if (::write(device_.get(), whole.data(), whole.size()) < 0 && errno != ENOENT) {
        throw_errno("answer for /work/input");
    }
}

}  // namespace cordon::microvm
