// Threads for the work that would hold up the event loop. Each tenant has a few of its own, which
// exist only while it has work, so no tenant waits for another.
#pragma once

#include <deque>
#include <exception>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "common/loop.hpp"

namespace cordon::collect {

// Must last until the process exits.
class Background {
public:
    using Work = std::function<void()>;
    using Finished = std::function<void(const std::exception_ptr&)>;

    Background();

    // `finished` is called later with what `work` threw, if anything. It runs on the loop, and
    // both are destroyed there.
    void run(const std::string& tenant, Work work, Finished finished);

    // These free space, which is slow for large files. Any thread may call them.
    void clean_up(Work work);
    void close(Fd descriptor);
    void unlink(const Fd& directory, const std::string& name);

private:
    struct Task {
        Work work;
        Finished finished;
        std::exception_ptr error;
    };
    struct Lane {
        std::deque<Task> waiting;
        unsigned threads = 0;
    };

    void work_through(const std::string& tenant);
    void hand_back(Task task);
    void deliver();

    std::mutex mutex_;
    std::map<std::string, Lane> lanes_;
    std::vector<Task> finished_;
    Fd wake_;
    Source watch_;
};

}  // namespace cordon::collect
