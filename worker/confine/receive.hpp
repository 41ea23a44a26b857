#pragma once

#include <sys/socket.h>

#include <array>
#include <cstddef>

#include "worker/confine/handshake.hpp"
#include "worker/confine/syscall.hpp"

namespace cordon::worker {

// Receives one packet with exactly `count` descriptors. Exits once the peer has gone.
template <std::size_t count>
std::array<int, count> receive_with_descriptors(int socket, void* body, std::size_t size) {
    Rights<count> control{.length = 0};
    iovec part{body, size};
    msghdr message{.msg_iov = &part,
                   .msg_iovlen = 1,
                   .msg_control = &control,
                   .msg_controllen = sizeof control};
    const long received = sys(SYS_recvmsg, socket, &message, MSG_CMSG_CLOEXEC);
    if (received <= 0 || control.length != Rights<count>{}.length) leave(0);
    return control.descriptors;
}

}  // namespace cordon::worker
