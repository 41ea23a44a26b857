#include "common/mcp/descriptor_passing.hpp"

#include <sys/socket.h>

#include <array>
#include <cstring>

namespace cordon::mcp {
namespace {

// One buffer, with room for one descriptor.
struct Parcel {
    Parcel(char* bytes, std::size_t size) : part{bytes, size} {
        message.msg_iov = &part;
        message.msg_iovlen = 1;
        message.msg_control = control.data();
        message.msg_controllen = control.size();
    }
    iovec part;
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
    msghdr message{};
};

}  // namespace

ssize_t send_with_descriptor(const Fd& socket, std::string& bytes, int descriptor) {
    Parcel parcel{bytes.data(), bytes.size()};
    cmsghdr* rights = CMSG_FIRSTHDR(&parcel.message);
    *rights = {
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(rights), &descriptor, sizeof descriptor);
    return ::sendmsg(socket.get(), &parcel.message, MSG_NOSIGNAL);
}

ssize_t receive_with_descriptor(const Fd& socket, std::span<char> bytes, std::deque<Fd>& received) {
    Parcel parcel{bytes.data(), bytes.size()};
    const ssize_t size = ::recvmsg(socket.get(), &parcel.message, MSG_CMSG_CLOEXEC);
    const cmsghdr* rights = size > 0 ? CMSG_FIRSTHDR(&parcel.message) : nullptr;
    if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
        int descriptor = -1;
        std::memcpy(&descriptor, CMSG_DATA(rights), sizeof descriptor);
        received.emplace_back(descriptor);
    }
    return size;
}

}  // namespace cordon::mcp
