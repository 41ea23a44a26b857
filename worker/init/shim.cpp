#include "worker/init/shim.hpp"

#include <array>
#include <csignal>

#include "common/channel.hpp"

namespace cordon::worker {

void take_guests_ending(const Fd& shim, JobExited& report) {
    constexpr std::array causes{
        "",
        "the microVM's kernel crashed or stopped",
        "the microVM's QEMU process was killed or failed",
        "the microVM sent something that its channel does not allow",
        "the microVM's shim was killed or failed",
    };
    GuestEnded ended{GuestFault::shim};
    if (report.wait_status == 0) ended = receive<GuestEnded>(shim);
    report.fault = causes.at(static_cast<std::size_t>(ended.fault));
    report.wait_status = ended.fault == GuestFault::none ? ended.wait_status : SIGKILL;
    report.writer_killed = ended.writer_killed;
}

}  // namespace cordon::worker
