// One direction of a tunnel. Bytes are peeked at, sent, and only then taken from their source, so a
// tunnel holds no buffer of its own and a slow reader slows the sender.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "common/fd.hpp"
#include "egressd/budget.hpp"

namespace cordon::egress {

class Flow {
public:
    enum class State { reading, writing, ended, source_failed, sink_failed };
    // Appends what is to be sent for the bytes read. Returns false to let the rest pass as it is.
    using Filter = std::function<bool(std::string_view read, std::string& to_send)>;

    // Each byte sent is spent from `budget` and added to `total`.
    Flow(const Fd& source, const Fd& sink, Budget& budget, std::uint64_t& total)
        : source_{source}, sink_{sink}, budget_{budget}, total_{total} {}

    // Both throw Denied at the first byte over the budget, having sent all before it.
    void start(std::string first, Filter filter);
    void step();

    [[nodiscard]] State state() const { return state_; }

private:
    void read();
    std::size_t send(std::string_view bytes);

    const Fd& source_;
    const Fd& sink_;
    Budget& budget_;
    std::uint64_t& total_;
    State state_ = State::reading;
    std::string queued_;
    Filter filter_;
};

}  // namespace cordon::egress
