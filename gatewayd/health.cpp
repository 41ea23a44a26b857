#include "gatewayd/health.hpp"

#include <fmt/core.h>

#include "common/mcp/extensions.hpp"
#include "common/paths.hpp"

namespace cordon::gateway {
namespace {

constexpr std::chrono::milliseconds life_of_health{250};
constexpr std::chrono::seconds patience_for_health{2};

std::string_view health_in(Result<mcp::Answer> answer) {
    if (answer.error()) return "unreachable";
    const mcp::Json state = answer.take().result;
    if (mcp::member(state, "cut_off") == true) return "cut_off";
    return mcp::member(state, "draining") == true ? "draining" : "ok";
}

}  // namespace

Health::Health() : broker_{mcp::Client::open({paths::broker_socket})} {}

void Health::serve(const TransactionPtr& http) {
    if (Clock::now() < good_until_) return tell(*http);
    if (!patience_) ask();
    waiting_.push_back(http);
}

// A question that is overdue stays open, so that no others pile up behind it.
void Health::ask() {
    broker_->ask(mcp::Question::for_method(mcp::readiness, mcp::Json::object()),
                 [this](Result<mcp::Answer> answer) {
                     patience_.reset();
                     settle(health_in(std::move(answer)), Clock::now() + life_of_health);
                 });
    patience_ = Source::after(patience_for_health,
                              [this] { settle("unreachable", Clock::time_point::max()); });
}

void Health::settle(std::string_view status, Clock::time_point good_until) {
    status_ = status;
    good_until_ = good_until;
    for (const auto& weak : std::exchange(waiting_, {})) {
        if (const TransactionPtr http = weak.lock()) tell(*http);
    }
}

void Health::tell(Transaction& http) const {
    http.respond(
        Response::json(status_ == "ok" ? 200 : 503, fmt::format(R"({{"status":"{}"}})", status_)));
}

}  // namespace cordon::gateway
