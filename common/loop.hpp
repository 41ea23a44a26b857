// The calling thread's sd-event loop. Each source stops when its object is destroyed, which its
// own callback may do. An exception that leaves a callback ends the daemon.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>

#include "common/fd.hpp"

struct sd_event;

namespace cordon {

using Clock = std::chrono::steady_clock;

sd_event* event_loop();

class Source {
public:
    using Callback = std::function<void(std::uint32_t)>;

    Source() = default;

    // `events` are epoll's. The descriptor must outlive the source.
    static Source watch(const Fd& descriptor, std::uint32_t events, Callback ready) {
        return watch(descriptor.get(), events, std::move(ready));
    }
    // For a descriptor that a library owns.
    static Source watch(int descriptor, std::uint32_t events, Callback ready);
    static Source after(Clock::duration delay, std::function<void()> due);
    static Source on_signal(int number, std::function<void()> raised);

    // For a watch. With no events it is paused, and hears of no hang-up either.
    void set_events(std::uint32_t events);

private:
    struct State;
    explicit Source(Callback callback);
    static int dispatch(void* state, std::uint32_t events) noexcept;

    struct Stop {
        void operator()(State* state) const;
    };
    std::unique_ptr<State, Stop> state_;
};

// Runs `task` from the loop, after the current callback has returned.
void post(std::function<void()> task);

}  // namespace cordon
