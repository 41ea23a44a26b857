#include "egressd/dialer.hpp"

#include <sys/epoll.h>

#include <system_error>

#include "egressd/sockets.hpp"

namespace cordon::egress {
namespace {

// For an address that is not the last: enough for one lost SYN.
constexpr std::chrono::seconds patience{2};

}  // namespace

void Dialer::dial(const std::vector<Address>& addresses, std::uint16_t port,
                  std::function<void(Fd)> connected) {
    untried_.assign(addresses.begin(), addresses.end());
    port_ = port;
    connected_ = std::move(connected);
    try_next(0);
}

void Dialer::try_next(int last_error) {
    watch_ = {};
    patience_ = {};
    socket_.reset();
    for (; !socket_; untried_.pop_front()) {
        if (untried_.empty()) {
            throw Denied{Status::unreachable, "the host is allowed, but connecting failed: " +
                                                  std::generic_category().message(last_error)};
        }
        socket_ = start_dial(untried_.front(), port_);
        last_error = errno;
    }
    if (!untried_.empty()) patience_ = connection_.after(patience, [this] { try_next(ETIMEDOUT); });
    watch_ = connection_.watch(socket_.get(), EPOLLOUT, [this](std::uint32_t events) {
        if (events != EPOLLOUT) return try_next(dial_error(socket_));
        watch_ = {};
        patience_ = {};
        connected_(std::move(socket_));
    });
}

}  // namespace cordon::egress
