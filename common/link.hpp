// A connection between two of Cordon's processes, on the event loop. A request has a `Reply` type
// and is answered once; a notice is not. A message that was not asked for ends the connection.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "common/channel.hpp"
#include "common/loop.hpp"

namespace cordon {

template <class Reply>
struct Result {
    std::optional<Reply> reply;
    Failure failure;  // why there is no reply
};

template <class Reply>
class Responder;

// Destroying a link calls none of its callbacks. None is ever called from within call() or
// notify(), and each may destroy the link.
class Link : public std::enable_shared_from_this<Link> {
public:
    // `peer` names the other side in messages. Without a socket, every call fails.
    static std::shared_ptr<Link> open(Fd socket, std::string peer,
                                      std::size_t limit = small_message);

    // The handler takes (Request, Responder<Reply>). If it throws, that is the answer.
    template <class Request, class Handler>
    void serve(Handler handler) {
        handlers_[Request::kind] = [this, handler](Packet packet) {
            const std::uint32_t serial = packet.serial;
            auto request = decode<Request>(std::move(packet));
            answer_exceptions(serial, [&] {
                handler(std::move(request),
                        Responder<typename Request::Reply>{weak_from_this(), serial});
            });
        };
    }

    // The handler takes (Notice). If it throws, the connection ends.
    template <class Notice, class Handler>
    void on(Handler handler) {
        handlers_[Notice::kind] = [handler](Packet packet) {
            handler(decode<Notice>(std::move(packet)));
        };
    }

    // `done` takes (Result<Reply>): a failure `unavailable` if the connection ends first.
    template <class Request, class Callback>
    void call(Request request, Callback done) {
        using Reply = typename Request::Reply;
        start_call(encode(std::move(request)), [done](Packet packet) {
            if (packet.kind == failure_kind) {
                done(Result<Reply>{std::nullopt, decode<Failure>(std::move(packet))});
            } else {
                done(Result<Reply>{decode<Reply>(std::move(packet)), {}});
            }
        });
    }

    template <class Notice>
    void notify(Notice notice) {
        send(encode(std::move(notice)));
    }

    // Called once, when the connection ends, before the calls that wait are failed.
    void on_close(std::function<void()> closed) { closed_ = std::move(closed); }
    [[nodiscard]] bool is_open() const { return static_cast<bool>(socket_); }
    void send(Packet packet);

private:
    using PacketHandler = std::function<void(Packet)>;
    Link() = default;
    void start_call(Packet request, PacketHandler done);
    void answer_exceptions(std::uint32_t serial, const std::function<void()>& work);
    void ready(std::uint32_t events);
    void dispatch(Packet packet);
    void flush();
    void close();

    Fd socket_;
    Source watch_;
    std::string peer_;
    std::size_t limit_ = 0;
    std::uint32_t last_serial_ = 0;
    std::deque<Packet> unsent_;
    std::map<MessageKind, PacketHandler> handlers_;
    std::map<std::uint32_t, PacketHandler> calls_;
    std::function<void()> closed_;
};

// Answers one request, now or later. Does nothing if the asker has gone.
template <class Reply>
class Responder {
public:
    Responder(std::weak_ptr<Link> link, std::uint32_t serial)
        : link_{std::move(link)}, serial_{serial} {}
    void reply(Reply reply = {}) const { answer(encode(std::move(reply), reply_kind, serial_)); }
    void fail(Failure failure) const { answer(encode(std::move(failure), failure_kind, serial_)); }

private:
    void answer(Packet packet) const {
        if (const auto link = link_.lock()) link->send(std::move(packet));
    }
    std::weak_ptr<Link> link_;
    std::uint32_t serial_;
};

// A link to a daemon, made when first needed and again after the daemon has restarted.
class Upstream {
public:
    // `prepare` sets the handlers of each new link.
    Upstream(std::string name, std::string path, std::size_t limit = small_message,
             std::function<void(Link&)> prepare = {})
        : name_{std::move(name)},
          path_{std::move(path)},
          limit_{limit},
          prepare_{std::move(prepare)} {}
    Link& link();

private:
    std::string name_;
    std::string path_;
    std::size_t limit_;
    std::function<void(Link&)> prepare_;
    std::shared_ptr<Link> link_;
};

}  // namespace cordon
