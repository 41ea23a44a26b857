#include "spawnd/disks.hpp"

#include <linux/loop.h>

#include "common/channel.hpp"
#include "common/disk.hpp"
#include "common/launch_paths.hpp"
#include "common/protocol/sandbox.hpp"
#include "spawnd/cgroup.hpp"
#include "spawnd/child.hpp"
#include "worker/launch/template_root.hpp"

namespace cordon::spawnd {
namespace {

Fd mount_file(const Fd& file, bool is_synchronous) {
    const Fd control = open_path("/dev/loop-control", O_RDWR);
    loop_config config{.fd = static_cast<std::uint32_t>(file.get()), .block_size = disk_block};
    config.info.lo_flags = LO_FLAGS_AUTOCLEAR | LO_FLAGS_DIRECT_IO;
    for (int tries = 1;; ++tries) {
        const int number = check(::ioctl(control.get(), LOOP_CTL_GET_FREE), "find a loop device");
        const std::string device = "/dev/loop" + std::to_string(number);
        const Fd loop{::open(device.c_str(), O_RDWR | O_CLOEXEC)};
        if (loop && ::ioctl(loop.get(), LOOP_CONFIGURE, &config) == 0)
            return mount_disk(device, is_synchronous);
        // Someone else may have been quicker, or be detaching it.
        if ((errno != EBUSY && errno != ENXIO) || tries == 100) throw_errno("set up", device);
    }
}

}  // namespace

void serve_disks(const Fd& spawnd) {
    const auto order = receive<MakeDisks>(spawnd);
    // cgroup v1 can slow only the writes that the job itself waits for.
    const bool is_synchronous = order.spec.limits.io != 0 && !has_cgroup_v2();
    Disks disks = ask(run_unprivileged(paths::disk_maker), order);
    for (Fd* disk : {&disks.output, &disks.scratch}) *disk = mount_file(*disk, is_synchronous);
    send_packet(spawnd, encode(std::move(disks), reply_kind, first_call));
}

void discard_disk(const Fd& directory) noexcept {
    std::uint32_t without_flush = 2;
    ::ioctl(directory.get(), _IOR('X', 125, std::uint32_t), &without_flush);  // EXT4_IOC_SHUTDOWN
}

}  // namespace cordon::spawnd
