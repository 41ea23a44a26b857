// Each host rewrites an object of its own, six times in `bucket.host_timeout`. A host is lost when
// this one has seen that object stand still for so long, and could reach the bucket all the while.
// No clocks are compared, and being wrong costs a job its result, but never gives it two.
#pragma once

#include "collectd/bucket/survey.hpp"
#include "common/protocol/hosts.hpp"

namespace cordon::collect {

class Heartbeat {
public:
    using Hosts = std::set<std::string>;
    // Taken before each beat.
    struct Agenda {
        Hosts expected;  // those that hold jobs, whether or not they have an object
        std::function<void(const Hosts& lost)> after;
    };

    struct Hooks {
        std::function<Agenda()> agenda;
        std::function<void()> outage_changed;  // the replication's
        std::function<void()> host_lost;
    };

    Heartbeat(SharedStore& shared, Duration timeout, Hooks hooks);

    // After a fault, to find out whether there is an outage.
    void hurry();
    // Those that are not lost, this one included.
    [[nodiscard]] Hosts hosts() const;
    [[nodiscard]] Share share() const;

private:
    struct Sighting {
        std::string etag;  // empty if there is no object
        Clock::time_point since;
        bool is_lost = false;
    };
    using Etags = std::map<std::string, std::string>;  // by host

    void beat();
    void take_stock(const Etags& etags, const Agenda& agenda, Clock::time_point began);
    void note_outage(const std::exception_ptr& error);

    SharedStore& shared_;
    Duration timeout_;
    Hooks hooks_;
    std::map<std::string, Sighting> sightings_;
    bool is_beating_ = false;
    Source timer_;
};

// For a thread.
std::vector<HostReport> describe_hosts(Bucket& bucket);

}  // namespace cordon::collect
