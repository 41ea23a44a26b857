// Threads for the work that touches the user's disk, so that it stalls no other call.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <stop_token>
#include <thread>

#include "common/loop.hpp"
#include "common/mcp/call.hpp"

namespace cordon::cli {

class Background {
public:
    // What is left to do on the event loop. Only there may a Call be touched, copied or dropped.
    using Sequel = std::function<void(const mcp::CallPtr&)>;
    using Work = std::function<Sequel(const std::stop_token& cancelled)>;

    Background();
    // What `work` throws refuses the call, so its messages must name no host path.
    void start(const mcp::CallPtr& call, Work work);

private:
    struct Task {
        mcp::CallPtr call;
        Sequel sequel;
        std::atomic<bool> finished = false;
        std::jthread thread;
    };
    // Not std::counting_semaphore, which can lose a wake-up in libstdc++ (GCC bug 104928).
    void take_turn();
    void end_turn();
    void collect();

    std::mutex lock_;
    std::condition_variable turn_ended_;
    int running_ = 0;
    Fd wake_;
    Source watch_;
    std::list<Task> tasks_;
};

}  // namespace cordon::cli
