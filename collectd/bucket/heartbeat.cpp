#include "collectd/bucket/heartbeat.hpp"

#include <sys/utsname.h>

#include "collectd/failure.hpp"
#include "common/error_kinds.hpp"
#include "common/log.hpp"

namespace cordon::collect {
namespace {

const std::string hosts_prefix = "hosts/";
const Party beating{"/beating"};
const Party burying{"/burying"};
constexpr int beats_in_a_timeout = 6;
constexpr int timeouts_remembered = 3;
constexpr std::chrono::milliseconds pause_in_an_outage{250};

std::string heartbeat_of(const std::vector<Owner>& busy) {
    utsname system{};
    ::uname(&system);
    Document document{{{"name", &system.nodename[0]}, {"version", paths::version}}};
    for (const Owner& owner : busy)
        document.records.push_back({"workspace", owner.workspace, Cells{{"tenant", owner.tenant}}});
    return document.write();
}

Document read_heartbeat(Bucket& bucket, const std::string& host) {
    const Bucket::Object object = bucket.get(hosts_prefix + host);
    return object.state == Fetched::State::found ? Document::read(object.text) : Document{};
}

}  // namespace

Heartbeat::Heartbeat(SharedStore& shared, Duration timeout, std::function<Agenda()> agenda,
                     std::function<void()> outage_changed)
    : shared_{shared},
      timeout_{timeout},
      agenda_{std::move(agenda)},
      outage_changed_{std::move(outage_changed)} {
    hurry();
}

void Heartbeat::hurry() {
    if (!is_beating_) timer_ = Source::after({}, [this] { beat(); });
}

// Each object differs from the last, since its encryption does.
void Heartbeat::beat() {
    is_beating_ = true;
    Agenda agenda{.after = [](const Hosts&) {}};
    try_to("list the unfinished jobs", [&] { agenda = agenda_(); });
    const auto exchange = [&shared = shared_, busy = agenda.busy] {
        shared.membership.join();
        shared.bucket.put(hosts_prefix + shared.membership.host(), heartbeat_of(busy));
        Etags etags;
        shared.bucket.list(hosts_prefix, [&](const ListedObject& object) {
            etags[object.key.substr(hosts_prefix.size())] = object.etag;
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
    const std::exception_ptr before = shared_.replication.outage();
    shared_.replication.set_outage(error ? std::make_exception_ptr(BucketFault{message_of(error)})
                                         : nullptr);
    if ((before != nullptr) == (error != nullptr)) return;
    error ? log::alarm("cannot use the bucket, so nothing is served: " + message_of(error))
          : log::warning("the bucket can be used again");
    outage_changed_();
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
    for (auto& [host, sighting] : sightings_) {
        sighting.is_lost = began - sighting.since >= timeout_;
        if (!sighting.is_lost) continue;
        lost.insert(host);
        if (etags.contains(host)) bury(host);
    }
    agenda.after(lost);
}

// Once this host knows of its jobs, the next beats deal with them.
void Heartbeat::bury(const std::string& host) {
    if (!burying_.insert(host).second) return;
    const Then<> done = [this, host](const Result<Done>& buried) {
        burying_.erase(host);
        log_failure("give up a silent host", buried.error());
    };
    const auto remove = [this, host, done](const Result<Done>& synced) {
        if (is_a<BucketFault>(synced.error())) return done(synced);
        shared_.background.run(
            burying, [this, host] { shared_.bucket.remove(hosts_prefix + host); }, done);
    };
    const auto catch_up = [this, host, remove](const Document& last) {
        log::warning(fmt::format("the host {} ({}) has fallen silent, and is given up", host,
                                 last.text("name")));
        std::vector<Owner> busy;
        busy.reserve(last.records.size());
        for (const Record& record : last.records)
            busy.push_back({Document{record.cells.value()}.text("tenant"), record.key});
        shared_.replication.sync_each(std::move(busy), remove);
    };
    shared_.background.run(
        burying, [this, host] { return read_heartbeat(shared_.bucket, host); },
        step(done, catch_up));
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
        const std::string host = object.key.substr(hosts_prefix.size());
        const Document last = read_heartbeat(bucket, host);
        hosts.push_back({host, last.text("name"), last.text("version")});
    });
    return hosts;
}

}  // namespace cordon::collect
