// A template takes over a second to start. So systemd's descriptor store holds each one for the
// spawnd that follows a crash. Jobs and workers are never kept.
#pragma once

#include "spawnd/spec.hpp"

namespace cordon::spawnd {

struct KeptTemplate {
    static constexpr MessageKind kind = 713;
    SandboxSpec spec;
    std::uint32_t first_uid = 0;
    std::uint32_t uid_range = 0;
    Fd init;
    Fd socket;
    Fd sender;  // Deposit's own
    CORDON_FIELDS(spec, first_uid, uid_range, init, socket, sender)
};

// What systemd holds is a socket with one unread message, and it holds that until the socket hangs
// up: when this object goes, or when a successor has read the message and with it the sending end.
class Deposit {
public:
    explicit Deposit(KeptTemplate kept);
    Deposit(const Deposit&) = delete;
    Deposit& operator=(const Deposit&) = delete;
    ~Deposit();

private:
    Fd receiver_;
};

// Call it once, after the Listener has taken its socket.
std::vector<KeptTemplate> withdraw_deposits();

}  // namespace cordon::spawnd
