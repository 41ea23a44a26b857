#include "egressd/resolver.hpp"

#include <ares.h>
#include <sys/epoll.h>

#include <algorithm>
#include <stdexcept>

#include "egressd/sockets.hpp"

namespace cordon::egress {
namespace {

constexpr std::size_t max_addresses = 32;

}  // namespace

const Answer* Resolver::known(const std::string& name) const {
    const auto query = queries_.find(name);
    if (query == queries_.end() || query->second.answer.addresses.empty()) return nullptr;
    return &query->second.answer;
}

Ticket Resolver::look_up(const std::string& name, std::function<void(const Answer&)> done) {
    if (!channel_) open();
    Query& query = queries_[name];
    Ticket ticket = query.waiters.add([&query, done = std::move(done)] { done(query.answer); });
    if (!std::exchange(query.running, true)) {
        // Sorting would connect a socket to addresses that nobody has checked yet.
        const ares_addrinfo_hints hints{.ai_flags = ARES_AI_NOSORT, .ai_socktype = SOCK_STREAM};
        ares_getaddrinfo(channel_.get(), name.c_str(), nullptr, &hints, answered, &query);
        set_timer();
    }
    return ticket;
}

void Resolver::answered(void* query, int status, int /*timeouts*/, ares_addrinfo* found) noexcept {
    const std::unique_ptr<ares_addrinfo, void (*)(ares_addrinfo*)> owned{found, ares_freeaddrinfo};
    if (status == ARES_EDESTRUCTION) return;

    std::vector<Address> addresses;
    for (auto* node = owned ? owned->nodes : nullptr; node != nullptr; node = node->ai_next) {
        if (const auto address = Address::of(node->ai_addr)) addresses.push_back(*address);
    }
    std::stable_partition(addresses.begin(), addresses.end(), std::mem_fn(&Address::is_ipv4));
    addresses.resize(std::min(addresses.size(), max_addresses));

    Query& asked = *static_cast<Query*>(query);
    asked.answer = {addresses, ares_strerror(status == ARES_SUCCESS ? ARES_ENODATA : status)};
    asked.delivery = Source::after({}, [&asked] {
        asked.running = false;
        asked.waiters.wake();
    });
}

void Resolver::open() {
    ares_options options{.timeout = 2000, .tries = 3, .sock_state_cb_data = this};
    options.sock_state_cb = [](void* self, int socket, int read, int write) {
        static_cast<Resolver*>(self)->watch(socket, events_for(read != 0, write != 0));
    };
    ares_channel channel = nullptr;
    const int status = ares_init_options(
        &channel, &options, ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB);
    if (status != ARES_SUCCESS) throw std::runtime_error{ares_strerror(status)};
    channel_.reset(channel);
}

void Resolver::Close::operator()(ares_channeldata* channel) const {
    ares_destroy(channel);
}

void Resolver::watch(int socket, std::uint32_t events) {
    watches_.erase(socket);
    if (events == 0) return;
    watches_[socket] = Source::watch(socket, events, [this, socket](std::uint32_t happened) {
        process(happened != EPOLLOUT ? socket : ARES_SOCKET_BAD,
                (happened & EPOLLOUT) != 0 ? socket : ARES_SOCKET_BAD);
    });
}

void Resolver::process(int readable, int writable) {
    ares_process_fd(channel_.get(), readable, writable);
    set_timer();
}

void Resolver::set_timer() {
    timer_ = {};
    timeval wait{};
    if (ares_timeout(channel_.get(), nullptr, &wait) == nullptr) return;
    const auto delay = std::chrono::seconds{wait.tv_sec} + std::chrono::microseconds{wait.tv_usec};
    timer_ = Source::after(delay, [this] { process(ARES_SOCKET_BAD, ARES_SOCKET_BAD); });
}

}  // namespace cordon::egress
