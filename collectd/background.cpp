#include "collectd/background.hpp"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include <thread>

#include "collectd/failure.hpp"
#include "common/error.hpp"

namespace cordon::collect {
namespace {

constexpr unsigned threads_per_tenant = 4;
constexpr off_t quickly_freed = 256 << 10;
constexpr const char* cleaning_lane = "";  // no tenant has this name

}  // namespace

Background::Background()
    : wake_{check(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an event descriptor")},
      watch_{Source::watch(wake_, EPOLLIN, [this](auto) { deliver(); })} {}

void Background::run(const std::string& tenant, Work work, Finished finished) {
    const std::lock_guard lock{mutex_};
    Task task{std::move(work), std::move(finished)};
    Lane& lane = lanes_[tenant];
    try {
        if (lane.threads < threads_per_tenant) {
            std::thread{[this, tenant] { work_through(tenant); }}.detach();
            ++lane.threads;
        }
    } catch (const std::system_error&) {
        if (lane.threads == 0) {
            task.error = std::current_exception();
            return hand_back(std::move(task));
        }
    }
    lane.waiting.push_back(std::move(task));
}

void Background::work_through(const std::string& tenant) {
    std::unique_lock lock{mutex_};
    Lane& lane = lanes_[tenant];
    while (!lane.waiting.empty()) {
        Task task = std::move(lane.waiting.front());
        lane.waiting.pop_front();
        lock.unlock();
        task.error = attempt(task.work);
        lock.lock();
        hand_back(std::move(task));
    }
    if (--lane.threads == 0) lanes_.erase(tenant);
}

void Background::hand_back(Task task) {
    finished_.push_back(std::move(task));
    ::eventfd_write(wake_.get(), 1);
}

void Background::deliver() {
    eventfd_t count = 0;
    ::eventfd_read(wake_.get(), &count);
    std::unique_lock lock{mutex_};
    const std::vector<Task> tasks = std::exchange(finished_, {});
    lock.unlock();
    for (const Task& task : tasks) task.finished(task.error);
}

void Background::clean_up(Work work) {
    run(cleaning_lane, std::move(work), [](const auto& error) { log_failure("clean up", error); });
}

void Background::close(Fd descriptor) {
    clean_up([held = std::make_shared<Fd>(std::move(descriptor))] { held->reset(); });
}

void Background::unlink(const Fd& directory, const std::string& name) {
    // The name goes now, and the blocks with the last descriptor.
    Fd file{::openat(directory.get(), name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC)};
    ::unlinkat(directory.get(), name.c_str(), 0);
    struct stat status {};
    if (file && ::fstat(file.get(), &status) == 0 && status.st_size > quickly_freed) {
        close(std::move(file));
    }
}

}  // namespace cordon::collect
