#include "spawnd/child.hpp"

#include "common/channel.hpp"
#include "common/io.hpp"
#include "common/launch_paths.hpp"
#include "common/service.hpp"
#include "common/steps.hpp"
#include "worker/launch/process.hpp"

namespace cordon::spawnd {

Fd fork_child(const std::function<void(const Fd&)>& work) {
    auto [ours, theirs] = packet_socket_pair();
    if (check(::fork(), "start a helper") != 0) return std::move(ours);
    const Fd spawnd{::dup2(theirs.get(), STDIN_FILENO)};
    try {
        check(::close_range(STDERR_FILENO + 1, ~0U, 0), "close spawnd's descriptors");
        work(spawnd);
    } catch (const std::exception& error) {
        const Failure failure{"unavailable", error.what()};
        attempt([&] { send_packet(spawnd, encode(failure, failure_kind, first_call)); });
    }
    ::_exit(EXIT_FAILURE);
}

Fd run_unprivileged(const char* program, const char* argument) {
    return fork_child([&](const Fd&) {
        const Account helper = account_of(paths::policy_user);
        take_ids(helper.uid, helper.gid);
        ::execl(program, program, argument, nullptr);
        throw_errno("run", program);
    });
}

}  // namespace cordon::spawnd
