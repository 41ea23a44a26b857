// cordon-egressd: the only way out of a sandbox, and the only reader of secrets.
#include <list>

#include "common/link.hpp"
#include "common/log.hpp"
#include "common/protocol/egress.hpp"
#include "common/service.hpp"

namespace cordon::egress {
namespace {

class Daemon {
    void accept(Fd socket) {
        if (const uid_t uid = peer_uid(socket); uid != 0) {
            return log::warning("turned away uid " + std::to_string(uid) + ": only root may ask");
        }
        const auto place = links_.insert(links_.end(), Link::open(std::move(socket), "root"));
        Link& link = **place;
        link.on_close([this, place] { links_.erase(place); });
        link.serve<ReloadPolicy>([this](ReloadPolicy, const Responder<Done>& responder) {
            policy_.reload();
            responder.reply();
        });
        // Closing the listener denies everything.
        link.serve<OpenEgress>([](OpenEgress, const Responder<Done>& done) { done.reply(); });
    }

    LivePolicy policy_;
    std::list<std::shared_ptr<Link>> links_;
    Listener listener_{[this](Fd socket) { accept(std::move(socket)); }};
};

}  // namespace
}  // namespace cordon::egress

int main() {
    return cordon::run_daemon([] {
        cordon::egress::Daemon daemon;
        cordon::serve_until_stopped();
    });
}
