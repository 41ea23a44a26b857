#include "common/loop.hpp"

#include <systemd/sd-event.h>

#include <csignal>

#include "common/error.hpp"

namespace cordon {

struct Source::State {
    std::shared_ptr<Callback> callback;
    sd_event_source* source = nullptr;
};

sd_event* event_loop() {
    thread_local sd_event* loop = nullptr;
    if (loop == nullptr) check_sd(sd_event_default(&loop), "make the event loop");
    return loop;
}

Source::Source(Callback callback)
    : state_{new State{std::make_shared<Callback>(std::move(callback))}} {}

void Source::Stop::operator()(State* state) const {
    sd_event_source_disable_unref(state->source);
    delete state;
}

int Source::dispatch(void* state, std::uint32_t events) noexcept {
    const auto keep_alive = static_cast<State*>(state)->callback;
    (*keep_alive)(events);
    return 0;
}

Source Source::watch(int descriptor, std::uint32_t events, Callback ready) {
    Source made{std::move(ready)};
    const auto run = [](sd_event_source*, int, std::uint32_t happened, void* state) {
        return dispatch(state, happened);
    };
    check_sd(sd_event_add_io(event_loop(), &made.state_->source, descriptor, events, run,
                             made.state_.get()),
             "watch a descriptor");
    return made;
}

Source Source::after(Clock::duration delay, std::function<void()> due) {
    Source made{[due = std::move(due)](std::uint32_t) { due(); }};
    const auto run = [](sd_event_source*, std::uint64_t, void* state) {
        return dispatch(state, 0);
    };
    const auto when = (Clock::now() + delay).time_since_epoch() / std::chrono::microseconds{1};
    constexpr std::uint64_t accuracy_us = 1;  // the default is a quarter of a second
    check_sd(
        sd_event_add_time(event_loop(), &made.state_->source, CLOCK_MONOTONIC,
                          static_cast<std::uint64_t>(when), accuracy_us, run, made.state_.get()),
        "set a timer");
    return made;
}

Source Source::on_signal(int number, std::function<void()> raised) {
    Source made{[raised = std::move(raised)](std::uint32_t) { raised(); }};
    const auto run = [](sd_event_source*, const signalfd_siginfo*, void* state) {
        return dispatch(state, 0);
    };
    check_sd(sd_event_add_signal(event_loop(), &made.state_->source,
                                 number | SD_EVENT_SIGNAL_PROCMASK, run, made.state_.get()),
             "catch a signal");
    return made;
}

void Source::set_events(std::uint32_t events) {
    check_sd(sd_event_source_set_io_events(state_->source, events), "change a watch");
    check_sd(sd_event_source_set_enabled(state_->source, events != 0 ? SD_EVENT_ON : SD_EVENT_OFF),
             "switch a watch");
}

void post(std::function<void()> task) {
    auto holder = std::make_shared<Source>();
    *holder = Source::after({}, [holder, task = std::move(task)] {
        *holder = {};
        task();
    });
}

}  // namespace cordon
