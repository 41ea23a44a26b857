#include <doctest/doctest.h>
#include <sys/socket.h>
#include <systemd/sd-event.h>

#include "common/io.hpp"
#include "common/link.hpp"
#include "common/protocol/handover.hpp"
#include "common/protocol/spawn.hpp"
#include "common/protocol/store.hpp"

namespace cordon {
namespace {

RunJob sample_request() {
    return {JobId::random(), "acme", 1500, sealed_file("print(1)")};
}

void run_until(const bool& done) {
    while (!done) REQUIRE(sd_event_run(event_loop(), 10'000'000) > 0);
}

TEST_CASE("an id is 32 lower-case hexadecimal digits") {
    const JobId id = JobId::random();
    CHECK((JobId::parse(id.str()) == id));
    CHECK(id.str() != JobId::random().str());
    CHECK_FALSE(JobId::parse(id.str() + "0"));
    CHECK_FALSE(JobId::parse("../" + id.str().substr(3)));
    CHECK_FALSE(JobId::parse(std::string(id_length, 'A')));
}

TEST_CASE("a message arrives with its descriptor") {
    const auto [near, far] = packet_socket_pair();
    send(near, sample_request());
    const auto request = receive<RunJob>(far);
    CHECK(request.tenant == "acme");
    CHECK(request.timeout_ms == 1500);
    CHECK(read_whole(request.program) == "print(1)");
}

TEST_CASE("a message that is cut anywhere, or has anything left over, is refused") {
    for (std::size_t size = 0; size < encode(sample_request()).body.size(); ++size) {
        Packet cut = encode(sample_request());
        cut.body.resize(size);
        CHECK_THROWS_AS(decode<RunJob>(std::move(cut)), ProtocolError);
    }
    Packet packet = encode(sample_request());
    SUBCASE("a byte more") {
        packet.body += 'x';
    }
    SUBCASE("a descriptor more") {
        packet.descriptors.push_back(sealed_file(""));
    }
    SUBCASE("no descriptor") {
        packet.descriptors.clear();
    }
    SUBCASE("a path for an id") {
        packet.body.replace(0, 3, "../");
    }
    CHECK_THROWS_AS(decode<RunJob>(std::move(packet)), ProtocolError);
}

TEST_CASE("an enumeration's value must be one of its own") {
    Packet packet = encode(AbandonJob{});
    packet.body.at(id_length) = static_cast<char>(job_status_names.size());
    CHECK_THROWS_AS(decode<AbandonJob>(std::move(packet)), ProtocolError);
}

TEST_CASE("a large message needs the receiver's consent") {
    const auto [near, far] = packet_socket_pair();
    const ExpectTenant large{std::string(small_message * 4, 'x')};
    for (int copy = 0; copy < 3; ++copy) send(near, large);
    CHECK(receive<ExpectTenant>(far, large_message).tenant == large.tenant);
    CHECK_THROWS(receive<ExpectTenant>(far));
    CHECK_THROWS(receive<ExpectTenant>(far, small_message * 2));
}

TEST_CASE("a link answers, refuses, and hangs up on a request that it does not serve") {
    auto [near, far] = packet_socket_pair();
    const auto client = Link::open(std::move(near), "server");
    const auto server = Link::open(std::move(far), "client");
    server->serve<GetPoolStatus>([](auto, const auto& answer) { answer.reply({.jobs = 3}); });
    server->serve<ReloadPolicy>([](auto, const auto&) { throw Refusal{"busy", "later"}; });

    std::vector<std::string> seen;
    bool done = false;
    client->call(GetPoolStatus{},
                 [&](auto result) { seen.push_back(std::to_string(result.reply->jobs)); });
    client->call(ReloadPolicy{}, [&](const auto& result) { seen.push_back(result.failure.code); });
    client->call(MakeStaging{}, [&](const auto& result) {
        seen.push_back(result.failure.code);
        done = true;
    });
    run_until(done);
    CHECK(seen == std::vector<std::string>{"3", "busy", "unavailable"});
    CHECK_FALSE(server->is_open());
}

TEST_CASE("a link drops a peer that never reads") {
    auto [near, far] = packet_socket_pair();
    const auto link = Link::open(std::move(near), "a deaf peer");
    bool closed = false;
    link->on_close([&] { closed = true; });
    for (int count = 0; count < 10'000; ++count) link->notify(KillJob{});
    run_until(closed);
    CHECK_FALSE(link->is_open());
}

}  // namespace
}  // namespace cordon
