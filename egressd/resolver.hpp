// One job's name look-ups, by c-ares on the event loop. Each job has its own, so a slow name delays
// nobody else, and a change to /etc/hosts or resolv.conf holds from the next job on.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/egress/address.hpp"
#include "common/loop.hpp"
#include "egressd/waiters.hpp"

struct ares_channeldata;
struct ares_addrinfo;

namespace cordon::egress {

struct Answer {
    std::vector<Address> addresses;  // IPv4 first
    std::string error;               // if there is none
};

class Resolver {
public:
    // The first addresses found for a name stand for the rest of the job. Null if there are none.
    [[nodiscard]] const Answer* known(const std::string& name) const;
    // `done` is called from the loop, never from within this call.
    [[nodiscard]] Ticket look_up(const std::string& name, std::function<void(const Answer&)> done);

private:
    struct Query {
        bool running = false;
        Answer answer;
        Waiters waiters;
        Source delivery;
    };
    struct Close {
        void operator()(ares_channeldata* channel) const;
    };

    static void answered(void* query, int status, int timeouts, ares_addrinfo* found) noexcept;
    void open();
    void watch(int socket, std::uint32_t events);
    void process(int readable, int writable);
    void set_timer();

    std::map<std::string, Query> queries_;
    std::map<int, Source> watches_;
    Source timer_;
    std::unique_ptr<ares_channeldata, Close> channel_;  // last: closing it uses the members above
};

}  // namespace cordon::egress
