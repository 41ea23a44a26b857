#include "worker/launch/format_disk.hpp"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "common/disk.hpp"

namespace cordon {
namespace {

// No job can write here, where udev and mdadm would look for the label of a RAID.
constexpr std::uint64_t unused_end = 2 << 20;

// No journal, and nothing else that a job has no use for.
constexpr const char* features =
    "none,64bit,dir_index,dir_nlink,ext_attr,extent,extra_isize,filetype,flex_bg,huge_file,"
    "large_file,sparse_super2,uninit_bg";

}  // namespace

Fd format_disk(const char* directory, const Room& room, std::uint32_t owner) {
    Fd file = open_path(directory, O_TMPFILE | O_RDWR, 0600);
    // On btrfs a reservation otherwise covers only each block's first write. Others refuse this.
    int flags = 0;
    if (::ioctl(file.get(), FS_IOC_GETFLAGS, &flags) == 0) {
        flags |= FS_NOCOW_FL;
        ::ioctl(file.get(), FS_IOC_SETFLAGS, &flags);
    }
    check(::ftruncate(file.get(), static_cast<off_t>(room.disk)), "size a disk");
    const std::string id = std::to_string(owner);
    const std::string options =
        "nodiscard,assume_storage_prezeroed=1,num_backup_sb=0,root_owner=" + id + ':' + id;
    const std::string inodes = std::to_string(room.inodes + 64);  // some are ext4's own
    const std::string blocks = std::to_string((room.disk - unused_end) / disk_block);
    // Its built-in settings, whatever /etc/mke2fs.conf says.
    const std::array<const char*, 2> environment{"MKE2FS_CONFIG=/nonexistent"};

    if (std::signal(SIGCHLD, SIG_DFL) == SIG_ERR) throw_errno("await children");
    const pid_t child = check(::fork(), "start mke2fs");
    if (child == 0) {
        ::dup2(file.get(), STDIN_FILENO);
        ::execle("/usr/sbin/mke2fs", "mke2fs", "-qF", "-b4096", "-I256", "-m0", "-eremount-ro",
                 "-N", inodes.c_str(), "-O", features, "-E", options.c_str(), "/proc/self/fd/0",
                 blocks.c_str(), nullptr, environment.data());
        ::_exit(EXIT_FAILURE);
    }
    int status = 0;
    check(::waitpid(child, &status, 0), "wait for mke2fs");
    if (status != 0)
        throw std::runtime_error{"mke2fs failed; scratch on disk needs e2fsprogs 1.47"};
    return file;
}

}  // namespace cordon
