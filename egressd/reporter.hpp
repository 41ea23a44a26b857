// One job's reports to collectd, which audits them and shows the denials to the agent.
#pragma once

#include <deque>
#include <functional>
#include <set>
#include <string>

#include "common/loop.hpp"
#include "common/protocol/egress.hpp"
#include "egressd/denied.hpp"
#include "egressd/waiters.hpp"

namespace cordon::egress {

class Reporter {
public:
    // `job_ended` is called once, when collectd says so or goes away.
    Reporter(Fd socket, std::function<void()> job_ended);

    void report(EgressReport report);
    // A flood of denials is counted, and reported as one by close().
    void report_denial(const EgressReport& attempt, const Denied& denied);

    // While reports wait to be sent the job must wait too, which bounds how many there can be.
    [[nodiscard]] bool is_behind() const { return lost_ || !unsent_.empty(); }
    [[nodiscard]] Ticket when_caught_up(std::function<void()> resume);

    // Sends what is left. `closed` may destroy this, and may be called at once.
    void close(std::function<void()> closed);

private:
    void send(Packet packet);
    void flush();
    void ready(std::uint32_t events);

    Fd socket_;
    Source watch_;
    std::deque<Packet> unsent_;
    bool lost_ = false;
    Waiters waiters_;
    std::function<void()> job_ended_;
    std::function<void()> closed_;

    std::set<std::string> limits_reported_;
    std::set<std::string> denials_reported_;
    std::uint64_t denials_sent_ = 0;
    std::uint64_t denials_withheld_ = 0;
};

}  // namespace cordon::egress
