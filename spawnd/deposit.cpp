#include "spawnd/deposit.hpp"

#include <sys/socket.h>
#include <systemd/sd-daemon.h>

#include "common/channel.hpp"
#include "common/io.hpp"
#include "common/log.hpp"

namespace cordon::spawnd {

Deposit::Deposit(KeptTemplate kept) {
    std::tie(receiver_, kept.sender) = packet_socket_pair();
    const Fd sender = duplicate(kept.sender);
    send(sender, std::move(kept));
    const int number = receiver_.get();
    check_sd(sd_pid_notify_with_fds(0, 0, "FDSTORE=1", &number, 1), "deposit a template");
}

Deposit::~Deposit() {
    ::shutdown(receiver_.get(), SHUT_RDWR);
}

std::vector<KeptTemplate> withdraw_deposits() {
    std::vector<KeptTemplate> kept;
    const int count = check_sd(sd_listen_fds(1), "find the deposited templates");
    for (int index = 1; index < count; ++index) {  // the first is the listener
        try {
            kept.push_back(receive<KeptTemplate>(Fd{SD_LISTEN_FDS_START + index}));
        } catch (const ProtocolError& error) {
            log::warning(std::string{"could not take over a template: "} + error.what());
        }
    }
    return kept;
}

}  // namespace cordon::spawnd
