#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <filesystem>

#include "common/error.hpp"
#include "common/fd.hpp"

namespace cordon::test {

// For a test that plays a daemon.
inline Fd listen_at(const std::filesystem::path& path) {
    std::filesystem::create_directories(path.parent_path());
    Fd listener{::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)};
    sockaddr_un address{.sun_family = AF_UNIX};
    path.string().copy(address.sun_path, sizeof address.sun_path - 1);
    check(::bind(listener.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), "bind");
    check(::listen(listener.get(), SOMAXCONN), "listen");
    return listener;
}

}  // namespace cordon::test
