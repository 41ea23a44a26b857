#include "collectd/daemon.hpp"

#include <sys/epoll.h>
#include <sys/socket.h>

#include <cstdlib>

#include "collectd/failure.hpp"
#include "common/log.hpp"
#include "common/protocol/backup.hpp"

namespace cordon::collect {
namespace {

// Leaves the message unread.
MessageKind next_kind(const Fd& socket) {
    MessageKind kind = failure_kind;
    ::recv(socket.get(), &kind, sizeof kind, MSG_PEEK);
    return kind;
}

}  // namespace

Daemon::Daemon(Settings settings)
    : settings_{std::move(settings)}, restorer_{settings_.directory, [this] { exit(); }} {
    open_store();
}

bool Daemon::open_store() try {
    if (server_) return true;
    store_ = std::make_unique<Store>(settings_.directory, settings_.policy, settings_.inspectors);
    server_ = std::make_unique<Server>(*store_, restorer_, settings_.reload_policy);
    return true;
} catch (const std::exception& error) {
    store_.reset();
    const std::string fault = std::string{"cannot open the store: "} + error.what();
    if (std::exchange(fault_, fault) != fault) log::alarm(fault);
    return false;
}

void Daemon::accept(Fd socket, uid_t uid) {
    const Peer peer = uid == 0 ? Peer::root : uid == settings_.broker ? Peer::broker : Peer::slurm;
    if (peer == Peer::slurm && !settings_.runs_batch_jobs(uid)) {
        return log::warning("turned away a connection from uid " + std::to_string(uid));
    }
    if (server_) return server_->accept(std::move(socket), peer);
    const auto asker = askers_.insert(askers_.end(), {std::move(socket), peer});
    asker->watch =
        Source::watch(asker->socket, EPOLLIN, [this, asker](auto) { answer_without_store(asker); });
}

// Each request is another try, so service resumes as soon as the store is mended.
void Daemon::answer_without_store(std::list<Asker>::iterator asker) {
    if (open_store()) {
        asker->watch = {};
        server_->accept(std::move(asker->socket), asker->peer);
    } else if (asker->peer == Peer::root && next_kind(asker->socket) == StageRestore::kind) {
        asker->watch = {};
        serve_restore(std::move(asker->socket));
    } else {
        bool answered = false;
        try_to("answer a request", [&] {
            const std::optional<Packet> request = receive_packet(asker->socket, large_message);
            if (!request) return;
            const Failure failure{"unavailable",
                                  asker->peer == Peer::root ? fault_ : store_needs_an_admin};
            const bool is_notice = request->serial == 0 && asker->peer != Peer::root;
            answered = is_notice ||
                       send_packet(asker->socket, encode(failure, failure_kind, request->serial));
        });
        if (answered) return;
    }
    askers_.erase(asker);
}

void Daemon::serve_restore(Fd socket) {
    const auto link =
        restorers_links_.insert(restorers_links_.end(), Link::open(std::move(socket), "root"));
    restorer_.serve(**link);
    (*link)->on_close([this, link] {
        restorer_.disconnected(**link);
        restorers_links_.erase(link);
    });
}

void Daemon::exit() {
    if (store_) try_to("write back the database's log", [this] { store_->commits.stop(); });
    // Threads may still be at work. To them stopping is a crash, which the store is made for.
    std::_Exit(EXIT_SUCCESS);
}

}  // namespace cordon::collect
