#include "collectd/bucket/heartbeat.hpp"

#include <sys/utsname.h>

#include "collectd/failure.hpp"
#include "common/log.hpp"

namespace cordon::collect {
namespace {

const std::string hosts_prefix = "hosts/";
const Party beating{"/beating"};
constexpr int beats_in_a_timeout = 6;
constexpr std::chrono::seconds recently{3};
constexpr int timeouts_remembered = 3;
constexpr std::chrono::milliseconds pause_in_an_outage{250};

std::string own_heartbeat() {
    utsname system{};
    ::uname(&system);
    return Document{{{"name", &system.nodename[0]}, {"version", paths::version}}}.write();
}

}  // namespace

Heartbeat::Heartbeat(SharedStore& shared, Duration timeout, Hooks hooks)
    : shared_{shared}, timeout_{timeout}, hooks_{std::move(hooks)} {
    hurry();
}

void Heartbeat::hurry() {
    if (!is_beating_) timer_ = Source::after({}, [this] { beat(); });
}

// Each object differs from the last, since its encryption does.
void Heartbeat::beat() {
    is_beating_ = true;
    Agenda agenda{.after = [](const Hosts&) {}};
    try_to("list the unfinished jobs", [&] { agenda = hooks_.agenda(); });
    const auto exchange = [&shared = shared_] {
        shared.membership.join();
        shared.bucket.put(hosts_prefix + shared.membership.host(), own_heartbeat());
        Etags etags;
        shared.bucket.list(hosts_prefix, [&](const ListedObject& object) {
            const std::string host = object.key.substr(hosts_prefix.size());
            if (Id<Heartbeat>::parse(host)) etags[host] = object.etag;
        });
        return etags;
    };
    shared_.background.run(
        beating, exchange, [this, agenda, began = Clock::now()](Result<Etags> etags) {
            is_beating_ = false;
            timer_ =
                Source::after(etags.error() ? pause_in_an_outage : timeout_ / beats_in_a_timeout,
                              [this] { beat(); });
            note_outage(etags.error());
            if (etags.error()) return sightings_.clear();
            try_to("look after other hosts' jobs",
                   [&] { take_stock(etags.take(), agenda, began); });
        });
}

void Heartbeat::note_outage(const std::exception_ptr& error) {
    // A beat that stalled may fail only when the outage is over.
    if (error && Clock::now() - shared_.replication.last_success() < recently)
        return log_failure("write this host's heartbeat", error);
    const std::exception_ptr before = shared_.replication.outage();
    shared_.replication.set_outage(error ? std::make_exception_ptr(BucketFault{message_of(error)})
                                         : nullptr);
    if ((before != nullptr) == (error != nullptr)) return;
    error ? log::alarm("cannot use the bucket, so nothing is served: " + message_of(error))
          : log::warning("the bucket can be used again");
    hooks_.outage_changed();
}

void Heartbeat::take_stock(const Etags& etags, const Agenda& agenda, Clock::time_point began) {
    for (const std::string& host : agenda.expected)
        sightings_.try_emplace(host, Sighting{"", Clock::now()});
    for (const auto& [host, etag] : etags) {
        if (sightings_[host].etag != etag) sightings_[host] = {etag, Clock::now()};
    }
    sightings_.erase(shared_.membership.host());
    std::erase_if(sightings_, [&](const auto& entry) {
        return !etags.contains(entry.first) && !agenda.expected.contains(entry.first) &&
               began - entry.second.since > timeouts_remembered * timeout_;
    });
    Hosts lost;
    bool has_lost_one = false;
    for (auto& [host, sighting] : sightings_) {
        if (began - sighting.since < timeout_) continue;
        lost.insert(host);
        if (std::exchange(sighting.is_lost, true) || sighting.etag.empty()) continue;
        has_lost_one = true;
        log::warning("the host " + host + " has fallen silent, and is given up");
        shared_.background.run(
            beating, [&bucket = shared_.bucket, key = hosts_prefix + host] { bucket.remove(key); },
            only_log("remove a silent host's heartbeat"));
    }
    if (has_lost_one) hooks_.host_lost();
    agenda.after(lost);
}

Heartbeat::Hosts Heartbeat::hosts() const {
    Hosts hosts{shared_.membership.host()};
    for (const auto& [host, sighting] : sightings_) {
        if (!sighting.is_lost && !sighting.etag.empty()) hosts.insert(host);
    }
    return hosts;
}

Share Heartbeat::share() const {
    const Hosts all = hosts();
    return {
        static_cast<std::size_t>(std::distance(all.begin(), all.find(shared_.membership.host()))),
        all.size()};
}

std::vector<HostReport> describe_hosts(Bucket& bucket) {
    std::vector<HostReport> hosts;
    bucket.list(hosts_prefix, [&](const ListedObject& object) {
        const Bucket::Object heartbeat = bucket.get(object.key);
        if (heartbeat.state != Fetched::State::found) return;
        const Document last = Document::read(heartbeat.text);
        hosts.push_back(
            {object.key.substr(hosts_prefix.size()), last.text("name"), last.text("version")});
    });
    return hosts;
}

}  // namespace cordon::collect
