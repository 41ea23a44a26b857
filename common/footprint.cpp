#include "common/footprint.hpp"

#include "common/disk.hpp"
#include "common/file_set.hpp"

namespace cordon {
namespace {

std::uint64_t rounded_up(std::uint64_t amount, std::uint64_t unit) {
    return (amount + unit - 1) / unit * unit;
}

// A page and an inode to spare, so that a full one means that the limit was passed, not just met.
Room room_for(std::uint64_t bytes, std::uint64_t inodes, bool on_disk) {
    if (!on_disk) return {rounded_up(bytes, page_size()) + page_size(), inodes + 1};
    // Folders and the maps of files take blocks too.
    Room room{rounded_up(bytes + bytes / 65536, disk_block) + 16 * disk_block, inodes + 1};
    // Bitmaps, tables of inodes, the unused end, and what ext4 holds back: on some kernels 1/256.
    room.disk = rounded_up(room.bytes + room.bytes / 128 + inodes * 320 + 32 * mib, mib);
    return room;
}

// collectd counts files and bytes exactly. This leaves room for folders and for part-filled pages.
Room output_room(const Limits& limits) {
    const std::uint64_t spare = limits.on_disk
                                    ? 3 * limits.output_files * disk_block + nearly_full_disk
                                    : limits.output_files * page_size();
    // Removing an input or a session's file takes an inode for a whiteout, and perhaps one for its
    // folder. cordon_notebook/room.py knows these numbers.
    const std::uint64_t whiteouts = 2 * max_set_size;
    return room_for(limits.output + spare, 2 * limits.output_files + 40 + whiteouts,
                    limits.on_disk);
}

}  // namespace

Footprint footprint_of(const TenantPolicy& tenant, const std::string& size) {
    const Limits& limits = tenant.limits_of(size);
    // The inodes of its top, /tmp and /dev/shm are not the job's.
    Footprint job{limits.memory, output_room(limits),
                  room_for(limits.scratch, limits.scratch_files + 3, limits.on_disk)};
    if (tenant.isolation != "microvm") return job;

    // A guest's RAM also holds its kernel, that kernel's page descriptors, and the template.
    job.guest_ram = limits.memory + limits.memory / 32 + 384 * mib;
    // The VMM, and the outputs' copy.
    job.memory = job.guest_ram + 256 * mib + (limits.on_disk ? 0 : limits.output);
    job.guest_scratch = job.scratch;
    if (limits.on_disk) job.scratch = room_for(job.disk() + job.disk() / 256 + 8 * mib, 16, true);
    return job;
}

}  // namespace cordon
