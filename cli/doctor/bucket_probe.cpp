#include <algorithm>
#include <future>
#include <latch>

#include "cli/doctor/doctor.hpp"
#include "cli/places.hpp"
#include "common/channel.hpp"
#include "common/io.hpp"
#include "common/protocol/bucket.hpp"
#include "common/steps.hpp"

namespace cordon::cli {
namespace {

constexpr std::size_t racing_writers = 4;

class UnfitServer : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

void expect_of_server(bool holds, const char* otherwise) {
    if (!holds) throw UnfitServer{otherwise};
}

class BucketProbe {
public:
    BucketProbe() {
        while (sockets_.size() < racing_writers) {
            sockets_.push_back(connect_to_daemon(socket_path("bucket")));
        }
    }

    void run() {
        const Version first = race("");
        expect_of_server(!write(0, ""), "it lets If-None-Match: * replace an object");
        const Version second = race(first.etag);
        expect_of_server(!write(0, first.etag), "it lets a stale If-Match replace an object");
        expect_of_server(holds(second, first.etag), "it takes a replaced object to be unchanged");
        const ObjectPage page = ask(sockets_[0], ListObjects{key_});
        expect_of_server(page.objects.size() == 1 && page.objects[0].etag == second.etag,
                         "it does not list what was just written");
        remove();
        expect_of_server(ask(sockets_[0], GetObject{key_}).state == Fetched::State::missing,
                         "it still gives what was deleted");
    }

    void remove() { ask(sockets_[0], DeleteObject{key_}); }

private:
    struct Version {
        std::string etag;
        std::string content;
    };

    // Nothing if the condition did not hold.
    std::optional<Version> write(std::size_t writer, const std::string& replaces) {
        const std::string content = random_id_text();
        const auto etag =
            ask(sockets_[writer], PutObject{key_, sealed_file(content), replaces}).etag;
        if (!etag) return std::nullopt;
        return Version{*etag, content};
    }

    bool holds(const Version& version, const std::string& unless = {}) {
        const Fetched fetched = ask(sockets_[0], GetObject{key_, unless});
        return fetched.content && fetched.etag == version.etag &&
               read_whole(*fetched.content) == version.content;
    }

    // Returns what the winner wrote.
    Version race(const std::string& replaces) {
        std::latch start{racing_writers};
        std::vector<std::future<std::optional<Version>>> writes;
        while (writes.size() < racing_writers) {
            writes.push_back(std::async(std::launch::async, [&, writer = writes.size()] {
                start.arrive_and_wait();
                return write(writer, replaces);
            }));
        }
        std::vector<Version> winners;
        for (auto& written : writes) {
            if (const auto version = written.get()) winners.push_back(*version);
        }
        expect_of_server(!winners.empty(), "it refuses a write whose condition holds");
        expect_of_server(winners.size() == 1,
                         replaces.empty() ? "it lets several writers with If-None-Match: * win"
                                          : "it lets several writers with the same If-Match win");
        expect_of_server(holds(winners[0]), "it does not give back what was just written");
        return winners[0];
    }

    std::string key_ = "probe/" + random_id_text();
    std::vector<Fd> sockets_;  // one for each writer
};

}  // namespace

Finding probe_bucket() try {
    BucketProbe probe;
    if (const auto error = attempt([&] { probe.run(); })) {
        attempt([&] { probe.remove(); });
        std::rethrow_exception(error);
    }
    return {"bucket", Health::ok, "it stores, lists and deletes, and one of racing writers wins"};
} catch (const UnfitServer& error) {
    return {"bucket", Health::failed, std::string{"its server is unfit: "} + error.what(),
            "Hosts would undo each other's changes. Upgrade the server, or use one with "
            "conditional writes and strong consistency."};
} catch (const Refusal& refusal) {
    return {"bucket", Health::failed, refusal.what(),
            "After a change of [bucket], run `sudo systemctl restart cordon-bucketd "
            "cordon-collectd`."};
} catch (const std::exception& error) {
    return {"bucket", Health::failed, std::string{"bucketd does not answer: "} + error.what(),
            "Install cordon-bucket, and run `sudo systemctl enable --now cordon-bucketd`."};
}

}  // namespace cordon::cli
