// brokerd's connection to collectd.
#pragma once

#include "common/link.hpp"
#include "common/mcp/call.hpp"
#include "common/protocol/store.hpp"

namespace cordon::broker {

class Store {
public:
    explicit Store(Upstream upstream) : upstream_{std::move(upstream)} {}

    // `done` takes (Result<Reply>).
    template <class Request, class Callback>
    void call(Request request, Callback done) {
        ++outstanding_;
        upstream_.link().call(std::move(request), [this, done](auto result) {
            --outstanding_;
            done(std::move(result));
        });
    }

    // `then` takes the reply. A failure, or whatever `then` throws, answers the call.
    template <class Request, class Then>
    void ask(const mcp::CallPtr& asker, Request request, Then then) {
        call(std::move(request), [asker, then](auto result) {
            if (!result.reply) return asker->refuse(result.failure.code, result.failure.message);
            if (!asker->is_pending()) return;
            mcp::answer_exceptions(*asker, [&] { then(std::move(*result.reply)); });
        });
    }

    void notify(AbandonJob notice) { upstream_.link().notify(std::move(notice)); }

    // Well short of where a link gives up on its peer, which would end every tenant's queued jobs.
    [[nodiscard]] bool is_overloaded() const { return outstanding_ >= 2048; }

private:
    Upstream upstream_;
    std::size_t outstanding_ = 0;
};

}  // namespace cordon::broker
