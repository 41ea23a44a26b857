// Plays bucketd, on threads of its own, with a bucket in memory.
#pragma once

#include <map>
#include <mutex>
#include <thread>

#include "common/channel.hpp"
#include "common/io.hpp"
#include "common/protocol/bucket.hpp"
#include "tests/unit/listening.hpp"

namespace cordon::test {

// Its clients must go first. A test may touch the members while no request is under way.
class FakeBucketd {
public:
    explicit FakeBucketd(const std::filesystem::path& path) : listener_{listen_at(path)} {}
    FakeBucketd(const FakeBucketd&) = delete;
    FakeBucketd& operator=(const FakeBucketd&) = delete;
    ~FakeBucketd() { ::shutdown(listener_.get(), SHUT_RDWR); }

    std::map<std::string, std::string> objects;
    int requests = 0;
    int failing_request = 0;  // takes effect, and is then refused

private:
    static std::string etag_of(const std::string& bytes) {
        return std::to_string(std::hash<std::string>{}(bytes));
    }

    void accept_all() {
        std::vector<std::jthread> servers;
        while (Fd socket{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)})
            servers.emplace_back([this, client = std::move(socket)] { serve(client); });
    }

    void serve(const Fd& client) {
        while (auto request = receive_packet(client)) {
            const std::lock_guard lock{mutex_};
            Packet reply = answer(std::move(*request));
            if (++requests == failing_request)
                reply = encode(Failure{"unavailable", "the bucket is away"}, failure_kind);
            send_packet(client, reply);
        }
    }

    Packet answer(Packet request) {
        switch (request.kind) {
            case PutObject::kind:
                return encode(put(decode<PutObject>(std::move(request))), reply_kind);
            case GetObject::kind:
                return encode(get(decode<GetObject>(std::move(request))), reply_kind);
            case ListObjects::kind:
                return encode(list(decode<ListObjects>(std::move(request))), reply_kind);
            default:
                objects.erase(decode<DeleteObject>(std::move(request)).key);
                return encode(Done{}, reply_kind);
        }
    }

    Written put(const PutObject& asked) {
        const std::string etag = objects.contains(asked.key) ? etag_of(objects.at(asked.key)) : "";
        if (asked.replaces.value_or(etag) != etag) return {};
        return {etag_of(objects[asked.key] = read_whole(asked.content, largest_transfer))};
    }

    [[nodiscard]] Fetched get(const GetObject& asked) const {
        const auto found = objects.find(asked.key);
        if (found == objects.end()) return {};
        return {Fetched::State::found, etag_of(found->second), sealed_file(found->second)};
    }

    [[nodiscard]] ObjectPage list(const ListObjects& asked) const {
        constexpr std::size_t keys_on_a_page = 20;
        ObjectPage page;
        for (const auto& [key, bytes] : objects) {
            if (!key.starts_with(asked.prefix) || key <= asked.from || !page.next.empty()) continue;
            page.objects.push_back({key, etag_of(bytes)});
            if (page.objects.size() == keys_on_a_page) page.next = key;
        }
        return page;
    }

    Fd listener_;
    std::mutex mutex_;
    std::jthread acceptor_{[this] { accept_all(); }};
};

}  // namespace cordon::test
