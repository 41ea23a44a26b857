// cordon-bucketd: the only holder of the bucket's credentials, and Cordon's voice to Slurm. It is
// given nothing but ciphertext and ids. Each connection has a thread, whose calls block.

#include <fcntl.h>

#include <atomic>
#include <mutex>
#include <thread>

#include "bucketd/s3.hpp"
#include "bucketd/slurm.hpp"
#include "common/channel.hpp"
#include "common/log.hpp"
#include "common/paths.hpp"
#include "common/protocol/reload.hpp"
#include "common/service.hpp"
#include "common/steps.hpp"

namespace cordon::bucket {
namespace {

constexpr int most_connections = 2048;

class Daemon {
    void accept(Fd socket) {
        if (const uid_t uid = peer_uid(socket); uid != 0 && uid != collector_) {
            return log::warning("turned away uid " + std::to_string(uid) +
                                ": only collectd and root may ask");
        }
        if (connections_ >= most_connections) return log::warning("too many connections");
        ++connections_;
        const auto error = attempt([&] {
            check(::fcntl(socket.get(), F_SETFL, 0), "make a socket block");
            std::thread{[this, own = std::move(socket)] {
                if (const auto fault = attempt([&] { converse(own); })) report(message_of(fault));
                --connections_;
            }}.detach();
        });
        if (!error) return;
        --connections_;
        report(message_of(error));
    }

    void converse(const Fd& socket) {
        S3 s3{bucket_, paths::bucket_credentials};
        while (std::optional<Packet> request = receive_packet(socket, large_message)) {
            const std::uint32_t serial = request->serial;
            Packet reply = answer(s3, std::move(*request));
            reply.serial = serial;
            send_packet(socket, reply);
        }
    }

    Packet answer(S3& s3, Packet request) try {
        const auto reply = [](auto message) { return encode(std::move(message), reply_kind); };
        switch (request.kind) {
            case PutObject::kind:
                return reply(s3.serve(decode<PutObject>(std::move(request))));
            case GetObject::kind:
                return reply(s3.serve(decode<GetObject>(std::move(request))));
            case DeleteObject::kind:
                return reply(s3.serve(decode<DeleteObject>(std::move(request))));
            case ListObjects::kind:
                return reply(s3.serve(decode<ListObjects>(std::move(request))));
            case BeginParts::kind:
                return reply(s3.serve(decode<BeginParts>(std::move(request))));
            case PutPart::kind:
                return reply(s3.serve(decode<PutPart>(std::move(request))));
            case FinishParts::kind:
                return reply(s3.serve(decode<FinishParts>(std::move(request))));
            case AbortParts::kind:
                return reply(s3.serve(decode<AbortParts>(std::move(request))));
            case SubmitToSlurm::kind:
                return reply(submit(decode<SubmitToSlurm>(std::move(request)), batch()));
            case ReadSlurmQueue::kind:
                return reply(read_queue());
            case CancelInSlurm::kind:
                return reply(cancel(decode<CancelInSlurm>(std::move(request))));
            case ReloadPolicy::kind:
                return reply(reload());
            default:
                throw ProtocolError{"an unexpected message"};
        }
    } catch (const ProtocolError&) {
        throw;
    } catch (const std::exception& error) {
        report(error.what());
        return encode(Failure{"unavailable", error.what()}, failure_kind);
    }

    BatchPolicy batch() {
        const std::lock_guard lock{mutex_};
        return batch_;
    }

    // Not [bucket]: collectd's cache is of the one that it started with.
    Done reload() {
        const Policy policy = load_policy(paths::policy);
        const std::lock_guard lock{mutex_};
        batch_ = policy.batch;
        return {};
    }

    // In an outage every request fails.
    void report(const std::string& fault) {
        const std::lock_guard lock{mutex_};
        if (Clock::now() < quiet_until_) return;
        quiet_until_ = Clock::now() + std::chrono::seconds{5};
        log::warning(fault);
    }

public:
    explicit Daemon(const Policy& policy) : bucket_{policy.bucket}, batch_{policy.batch} {}

private:
    const BucketPolicy bucket_;
    const uid_t collector_ = account_of(paths::collect_user).uid;
    std::atomic<int> connections_ = 0;
    std::mutex mutex_;
    BatchPolicy batch_;
    Clock::time_point quiet_until_;
    Source hangup_ = reload_on_hangup([this] { reload(); });
    Listener listener_{[this](Fd socket) { accept(std::move(socket)); }};
};

}  // namespace
}  // namespace cordon::bucket

int main() {
    return cordon::run_daemon([] {
        if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
            throw std::runtime_error{"cannot set up libcurl"};
        }
        cordon::bucket::Daemon daemon{cordon::salvage_policy(cordon::paths::policy)};
        cordon::serve_until_stopped();
        std::_Exit(EXIT_SUCCESS);  // threads may still be using the daemon and the libraries
    });
}
