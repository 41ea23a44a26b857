// cordon-collectd keeps the files, the records of jobs, the quarantine and the audit log.
#include <fcntl.h>
#include <pwd.h>
#include <systemd/sd-daemon.h>

#include "collectd/daemon.hpp"
#include "common/live_policy.hpp"
#include "common/paths.hpp"
#include "common/service.hpp"

namespace {

// That user comes with another package, perhaps after collectd has started.
bool is_bucket_user(uid_t uid) {
    const passwd* user = ::getpwnam(cordon::paths::bucket_user);
    return user != nullptr && user->pw_uid == uid;
}

}  // namespace

int main() {
    using namespace cordon;
    return run_daemon([] {
        Inspectors inspectors;
        LivePolicy policy{[&](const Policy& candidate) { inspectors.adopt(candidate); }};
        collect::Daemon daemon{{paths::state, *policy, inspectors,
                                account_of(paths::broker_user).uid, [&] { policy.reload(); },
                                is_bucket_user}};
        // collect.sock and, with cordon-bucket, batch.sock. The peer's uid says what it may ask.
        std::list<Listener> listeners;
        for (int index = sd_listen_fds(0) - 1; index >= 0; --index) {
            check(::fcntl(SD_LISTEN_FDS_START + index, F_SETFL, O_NONBLOCK), "take a socket");
            listeners.emplace_back(SD_LISTEN_FDS_START + index, [&](Fd socket) {
                const uid_t peer = peer_uid(socket);
                daemon.accept(std::move(socket), peer);
            });
        }
        serve_until_stopped();
        daemon.exit();
    });
}
