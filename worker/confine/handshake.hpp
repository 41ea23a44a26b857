// Between a worker's init and its job process, which has no C++ library to decode messages with.
#pragma once

#include <sys/socket.h>

#include <array>
#include <cstdint>

namespace cordon::worker {

inline constexpr const char* init_path = "/opt/cordon/job-init";

// Where init finds its sockets.
inline constexpr int spawnd_socket_number = 100;
inline constexpr int job_socket_number = 101;

// A line for /proc/self/uid_map, padded with spaces.
using IdMap = std::array<char, 32>;

// Sent by init, with the write ends of stdout and stderr, once the mounts are in place. The job
// process answers with one byte when it is confined, or else with the name of the step that failed.
struct Confinement {
    std::uint32_t uid;
    std::uint64_t open_files;
    std::uint64_t file_size;
    std::uint64_t core_size;
    IdMap uid_map;
    IdMap gid_map;
    std::uint8_t warm_up;  // a WarmUp
};

// A control message of descriptors, laid out as cmsghdr and its data.
template <std::size_t count>
struct Rights {
    std::size_t length = CMSG_LEN(count * sizeof(int));
    int level = SOL_SOCKET;
    int type = SCM_RIGHTS;
    std::array<int, count> descriptors{};
};

}  // namespace cordon::worker
