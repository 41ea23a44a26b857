#include "tests/unit/spawnd/stand_ins.hpp"

#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <systemd/sd-event.h>
#include <unistd.h>

#include "common/io.hpp"

namespace cordon::test {

void run_until(const std::function<bool()>& condition) {
    while (!condition()) REQUIRE(sd_event_run(event_loop(), 60'000'000) > 0);
}

void settle() {
    while (sd_event_run(event_loop(), 0) > 0) {
    }
}

Neighbour::Neighbour()
    : path_{std::filesystem::temp_directory_path() / ("cordon-test-" + random_id_text())},
      listener_{::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)},
      upstream_{"a neighbour", path_} {
    sockaddr_un address{.sun_family = AF_UNIX};
    path_.string().copy(address.sun_path, sizeof address.sun_path - 1);
    check(::bind(listener_.get(), reinterpret_cast<sockaddr*>(&address), sizeof address), "bind");
    check(::listen(listener_.get(), 1), "listen");
    watch_ = Source::watch(listener_, EPOLLIN, [this](auto) {
        link_ =
            Link::open(Fd{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}, "spawnd");
        const auto keep_in = [](auto& queue) {
            return [&queue](auto request, const auto& answer) {
                queue.push_back({std::move(request), answer});
            };
        };
        link_->serve<BeginJob>(keep_in(begun));
        link_->serve<EndJob>(keep_in(ended));
        link_->serve<OpenEgress>(keep_in(opened));
    });
}

Neighbour::~Neighbour() {
    ::unlink(path_.c_str());
}

}  // namespace cordon::test

namespace cordon::spawnd {

using test::host;

std::vector<KeptTemplate> withdraw_deposits() {
    return {};
}

Deposit::~Deposit() = default;

Template::Template(SandboxSpec spec, Rotation::Lease uid, std::function<void()> changed)
    : spec_{std::move(spec)}, changed_{std::move(changed)}, uid_{std::move(uid)} {}

Template::~Template() = default;

std::shared_ptr<Template> Template::start(const SandboxSpec& spec, bool is_bare,
                                          std::function<void()> changed) {
    host.started_templates.push_back((is_bare ? "bare " : "") + spec.tenant);
    std::shared_ptr<Template> made{new Template{spec, {}, std::move(changed)}};
    made->is_bare = is_bare;
    made->link_ = Link::open({}, "a template");
    made->running_ = made->has_forked = true;
    post(made->changed_);
    return made;
}

std::shared_ptr<Template> Template::resume(KeptTemplate kept, std::function<void()> changed) {
    return start(kept.spec, false, std::move(changed));
}

void Template::retire() {
    if (std::exchange(link_, {})) host.retired_templates.push_back(spec_.tenant);
}

Cgroup::Cgroup(const Scope& scope, std::string membership, std::string root)
    : name_{scope.name}, membership_{std::move(membership)}, root_{std::move(root)}, v2_{true} {}

Counters Cgroup::counters() const {
    return v2_ ? host.counters : Counters{};
}

Worker::Worker(std::shared_ptr<Template> source, Upstream& collectd, std::function<void()> changed)
    : source_{std::move(source)}, collectd_{collectd}, changed_{std::move(changed)} {}

Worker::~Worker() {
    host.inits.erase(this);
}

void Worker::start() {
    ++host.started_workers;
    if (host.failing_workers > 0) {
        --host.failing_workers;
        return fail(fault("no namespace could be made"));
    }
    const auto become_ready = step(&Worker::prepare);
    if (!host.workers_are_slow) return become_ready();
    host.slow_workers.emplace_back(become_ready);
}

void Worker::prepare() {
    const pid_t pid = check(::fork(), "fork");
    if (pid == 0) {
        ::close_range(0, ~0U, 0);
        ::pause();
    }
    init_.emplace(Fd{static_cast<int>(::syscall(SYS_pidfd_open, pid, 0))});
    auto [ours, theirs] = packet_socket_pair();
    link_ = Link::open(std::move(ours), "a sandbox");
    host.inits[this] = std::move(theirs);
    cgroup_.emplace(Scope{}, "");
    staging_ = StagingId::random();
    ready_ = {sealed_file(""), sealed_file(""), sealed_file("outputs"), sealed_file(""),
              sealed_file("listener")};
    post(changed_);
}

StagingId Worker::put_to_work() {
    static int workers_at_work = 0;
    counted_in_ = &workers_at_work;
    return std::exchange(staging_, std::nullopt).value();
}

void Worker::give_up_room() {
    descriptors() = {};
}

std::uint8_t Worker::gauges() const {
    return counted_in_ != nullptr ? host.gauges : 0;
}

void Worker::fail(const std::exception_ptr& error) {
    error_ = error;
    post(changed_);
}

}  // namespace cordon::spawnd
