#include "cli/bridge/background.hpp"

#include <fmt/core.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <cerrno>
#include <system_error>

#include "common/error.hpp"

namespace cordon::cli {
namespace {

// Each has a connection to brokerd. Others wait their turn.
constexpr int max_running = 16;

Background::Sequel refusing(const std::string& code, const std::string& message) {
    return [=](const mcp::CallPtr& call) { call->refuse(code, message); };
}

Background::Sequel attempt(const Background::Work& work, const std::stop_token& cancelled) {
    try {
        return work(cancelled);
    } catch (const Refusal& refusal) {
        return refusing(refusal.code(), refusal.what());
    } catch (const std::system_error& error) {
        const bool full = error.code().value() == ENOSPC || error.code().value() == EDQUOT;
        return refusing(full ? "quota_exceeded" : "unavailable",
                        fmt::format("On the user's disk, Cordon could not {}. Ask the user to {}.",
                                    error.what(), full ? "free some space" : "check the folder"));
    } catch (const std::exception& error) {
        return refusing("unavailable", error.what());
    }
}

}  // namespace

Background::Background()
    : wake_{check(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an event descriptor")},
      watch_{Source::watch(wake_, EPOLLIN, [this](std::uint32_t) { collect(); })} {}

void Background::start(const mcp::CallPtr& call, Work work) {
    std::list<Task> made(1);
    Task& task = made.front();
    task.call = call;
    task.thread = std::jthread{[this, &task, work = std::move(work)](const std::stop_token& stop) {
        take_turn();
        if (!stop.stop_requested()) task.sequel = attempt(work, stop);
        end_turn();
        task.finished = true;
        ::eventfd_write(wake_.get(), 1);
    }};
    call->on_cancel([source = task.thread.get_stop_source()] { source.request_stop(); });
    tasks_.splice(tasks_.end(), made);
}

void Background::take_turn() {
    std::unique_lock lock{lock_};
    turn_ended_.wait(lock, [this] { return running_ < max_running; });
    ++running_;
}

void Background::end_turn() {
    const std::scoped_lock lock{lock_};
    --running_;
    turn_ended_.notify_one();
}

void Background::collect() {
    eventfd_t count = 0;
    ::eventfd_read(wake_.get(), &count);
    for (auto task = tasks_.begin(); task != tasks_.end();) {
        if (!task->finished) {
            ++task;
            continue;
        }
        if (task->call->is_pending()) {
            mcp::answer_exceptions(*task->call, [&] { task->sequel(task->call); });
        }
        task = tasks_.erase(task);
    }
}

}  // namespace cordon::cli
