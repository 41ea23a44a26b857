#pragma once

#include <fmt/core.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <mutex>
#include <thread>
#include <vector>

#include "common/error.hpp"
#include "common/fd.hpp"

namespace cordon::test {

inline std::string http_answer(int status, const std::string& body = {},
                               const std::string& headers = "ETag: \"e1\"\r\n") {
    return fmt::format("HTTP/1.1 {} X\r\n{}Content-Length: {}\r\n\r\n{}", status, headers,
                       body.size(), body);
}

// An HTTP server on loopback that gives its answers in order, and then repeats the last.
class ScriptedServer {
public:
    static constexpr const char* hang_up = "hang up";
    static constexpr const char* silence = "";

    explicit ScriptedServer(std::vector<std::string> answers) : answers_{std::move(answers)} {
        sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
        socklen_t size = sizeof address;
        auto* generic = reinterpret_cast<sockaddr*>(&address);
        check(::bind(listener_.get(), generic, size), "bind");
        check(::listen(listener_.get(), 8), "listen");
        check(::getsockname(listener_.get(), generic, &size), "find the port");
        url_ = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
        thread_ = std::jthread{[this] {
            while (const Fd peer{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
                ++connections_;
                while (serve(peer)) {
                }
            }
        }};
    }
    ScriptedServer(const ScriptedServer&) = delete;
    ScriptedServer& operator=(const ScriptedServer&) = delete;
    // Its client must have gone.
    ~ScriptedServer() { ::shutdown(listener_.get(), SHUT_RDWR); }

    [[nodiscard]] const std::string& url() const { return url_; }
    [[nodiscard]] int connections() const { return connections_; }
    std::vector<std::string> requests() {
        const std::lock_guard lock{mutex_};
        return requests_;
    }

private:
    static bool is_whole(const std::string& request) {
        const std::size_t end = request.find("\r\n\r\n");
        const std::size_t length = request.find("Content-Length: ");
        if (end == std::string::npos || length > end) return end != std::string::npos;
        return request.size() >= end + 4 + std::stoul(request.substr(length + 16, 20));
    }

    bool serve(const Fd& peer) {
        std::string request;
        for (std::array<char, 16384> block{}; !is_whole(request);) {
            const auto size = ::read(peer.get(), block.data(), block.size());
            if (size <= 0) return false;
            request.append(block.data(), static_cast<std::size_t>(size));
        }
        std::unique_lock lock{mutex_};
        const std::string& answer = answers_[std::min(requests_.size(), answers_.size() - 1)];
        requests_.push_back(request);
        lock.unlock();
        return answer != hang_up &&
               ::send(peer.get(), answer.data(), answer.size(), MSG_NOSIGNAL) >= 0;
    }

    std::vector<std::string> answers_;
    Fd listener_{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    std::string url_;
    std::atomic<int> connections_ = 0;
    std::mutex mutex_;
    std::vector<std::string> requests_;
    std::jthread thread_;
};

}  // namespace cordon::test
