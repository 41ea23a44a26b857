#include "common/mcp/client.hpp"

#include <fmt/core.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "common/channel.hpp"
#include "common/error.hpp"
#include "common/id.hpp"
#include "common/io.hpp"
#include "common/mcp/extensions.hpp"
#include "common/mcp/line_stream.hpp"
#include "common/paths.hpp"

namespace cordon::mcp {
namespace {

constexpr std::chrono::seconds restart_patience{5};
constexpr std::chrono::milliseconds reconnect_pause{50};
// So that a request which brings brokerd down does not do so for ever.
constexpr int max_lost_answers = 3;
constexpr int max_sendings = 8;
constexpr std::uint64_t greeting_id = 0;

[[noreturn]] void refuse_as_unreachable(const std::string& path, int reason) {
    const bool stopped = reason == ENOENT || reason == ECONNREFUSED;
    const std::string cause =
        stopped ? "Cordon is not running on this host"
                : "Cordon cannot be reached: " + std::generic_category().message(reason);
    const char* remedy = stopped ? "An administrator can start it with `sudo systemctl start "
                                   "cordon-brokerd.socket`; `cordon doctor` finds other causes."
                                 : "`cordon doctor` finds the cause.";
    const char* note =
        path != paths::broker_socket ? " CORDON_SOCKET is set: check that it is right." : "";
    throw Refusal{"unavailable", fmt::format("{}. {}{}", cause, remedy, note)};
}

Fd connect_to_broker(const std::string& path) try {
    Fd socket = connect_to_socket(path, SOCK_STREAM | SOCK_NONBLOCK);
    if (const uid_t maker = peer_uid(socket); maker != 0 && maker != ::geteuid()) {
        throw Refusal{"unavailable",
                      "Another user, not root, made the socket where Cordon should be, so nothing "
                      "was sent to it. Check CORDON_SOCKET, and run `cordon doctor`."};
    }
    return socket;
} catch (const std::system_error& error) {
    refuse_as_unreachable(path, error.code().value());
} catch (const std::length_error&) {
    refuse_as_unreachable(path, ENAMETOOLONG);
}

bool has_no_second_effect(std::string_view name) {
    static constexpr auto names = std::to_array<std::string_view>(
        {"get_job", "cancel_job", "list_files", "read_file", "describe_environment", list_resources,
         read_resource, open_file, stat_file, match_files, make_set, read_set, list_jobs,
         read_output, list_sessions, identify, queue_status, readiness});
    return std::ranges::find(names, name) != names.end();
}

bool starts_a_job(std::string_view name) {
    return name == "run_code" || name == run_in_data;
}

std::exception_ptr lost_answer(std::string_view name) {
    const char* advice = "The request may have taken effect: check, and send it again if not.";
    if (has_no_second_effect(name)) advice = "Try again; if it persists, run `cordon doctor`.";
    if (starts_a_job(name)) {
        advice =
            "The code may have run in part and was not run again. Send it again to retry; "
            "if that fails too, run `cordon doctor`.";
    }
    return std::make_exception_ptr(
        Disconnected{fmt::format("Cordon restarted before it answered. {}", advice)});
}

std::exception_ptr never_delivered() {
    return std::make_exception_ptr(Refusal{"unavailable",
                                           "Cordon hung up before it had the request, so nothing "
                                           "ran. `cordon doctor` finds the cause."});
}

// Be it an error of JSON-RPC or a tool's result.
void throw_if_refused(const Json& response) {
    if (const Json& error = member(response, "error"); !error.is_null()) {
        throw Refusal{error.value(Json::json_pointer{"/data/code"}, "invalid_argument"),
                      error.value("message", "")};
    }
    const Json& result = response.at("result");
    if (!result.value("isError", false)) return;
    const Json object = object_in(result);
    if (const Json& error = member(object, "error"); !error.is_null()) {
        throw Refusal{error.at("code"), error.at("message")};
    }
}

void shorten_wait(Json& arguments, std::chrono::duration<double> spent) {
    const double wait = arguments.value("wait_seconds", double{default_wait_seconds});
    arguments["wait_seconds"] =
        std::max(std::min<double>(wait, max_wait_seconds) - spent.count(), 0.0);
}

// NOLINTNEXTLINE(bugprone-exception-escape): a null Json is made without throwing
struct Pending {
    Question question;
    Then<Answer> done;
    std::string key;  // run_code's, by which brokerd knows it when it comes again
    Clock::time_point asked_at = Clock::now();
    int sendings = 0;
    int lost_answers = 0;
    std::optional<std::uint64_t> line_end;  // on this connection, once it is sent

    [[nodiscard]] Json params() const {
        Json params = question.arguments;
        if (sendings > 0 && (starts_a_job(question.name) || question.name == "get_job")) {
            shorten_wait(params, Clock::now() - asked_at);
        }
        if (question.method == call_tool)
            params = {{"name", question.name}, {"arguments", std::move(params)}};
        if (!key.empty()) params["_meta"][call_key] = {{"key", key}, {"repeat", lost_answers > 0}};
        return params;
    }
};

class BrokerLink final : public Client, public std::enable_shared_from_this<BrokerLink> {
public:
    explicit BrokerLink(Settings settings) : settings_{std::move(settings)} {}

    Cancel ask(Question question, Then<Answer> done) override {
        // Room for the longest request, and then still for the longest response.
        if (!settings_.allowance->has_room(3 * longest_line)) {
            throw Refusal{"busy",
                          "Cordon has not yet read the earlier requests. Try again shortly."};
        }
        const std::uint64_t id = ++last_id_;
        Pending& request = requests_[id] = {std::move(question), std::move(done)};
        if (starts_a_job(request.question.name)) request.key = random_id_text();
        if (state_ == State::open) send(id, request);
        if (state_ == State::closed) connect_after({});
        return [weak = weak_from_this(), id] {
            if (const auto self = weak.lock()) self->cancel(id);
        };
    }

private:
    enum class State { closed, connecting, greeting, open };
    using Failures = std::vector<std::pair<Then<Answer>, std::exception_ptr>>;

    void cancel(std::uint64_t id) {
        const auto request = requests_.extract(id);
        if (request && request.mapped().line_end) stream_->send(cancellation_line(id));
    }

    void connect_after(Clock::duration pause) {
        state_ = State::connecting;
        next_try_ = Source::after(pause, [this] { shared_from_this()->connect(); });
    }

    void connect() {
        if (requests_.empty()) return close();
        const auto error = attempt([this] {
            Fd input = connect_to_broker(settings_.socket);
            Fd output = duplicate(input);
            stream_ = LineStream::open(
                std::move(input), std::move(output),
                {.allowance = settings_.allowance,
                 .is_client = true,
                 .received = [this](const Line& line) { shared_from_this()->receive(line); },
                 .ended = [this] { shared_from_this()->recover(); }});
        });
        if (error && Clock::now() < patient_until_) return connect_after(reconnect_pause);
        if (error) return give_up(error);
        if (!settings_.greeting) return send_all();
        state_ = State::greeting;
        Pending greeting{*settings_.greeting};
        send(greeting_id, greeting);
    }

    void close() {
        state_ = State::closed;
        stream_.reset();
        knows_keys_ = false;
    }

    void send_all() {
        state_ = State::open;
        for (auto& [id, request] : requests_) send(id, request);
    }

    void send(std::uint64_t id, Pending& request) {
        const Question& question = request.question;
        stream_->send(request_line(id, question.method, request.params(), question.workspace,
                                   static_cast<bool>(question.progress)));
        request.line_end = stream_->bytes_given();
        ++request.sendings;
    }

    void receive(const Line& line) {
        Json message = Json::parse(line.text, nullptr, false);
        if (!message.is_object()) return recover();
        if (message.contains("method")) return take_notification(message);
        const Json& id = member(message, "id");
        Answer answer;
        const auto error = attempt([&] {
            throw_if_refused(message);
            answer.result = std::move(message["result"]);
            if (answer.result.contains("descriptor"))
                answer.descriptor = stream_->take_descriptor();
        });
        // An error without an id turns the connection away.
        if (id.is_null() || state_ == State::greeting) {
            if (error) return give_up(error);
            if (id == greeting_id) send_all();
        } else if (const auto found = find(id); found != requests_.end()) {
            const Then<Answer> done = std::move(requests_.extract(found).mapped().done);
            error ? done(error) : done(std::move(answer));
        }
    }

    void take_notification(const Json& message) {
        const std::string_view method = text_of(member(message, "method"));
        if (method == repeatable_notice) knows_keys_ = true;
        if (method != "notifications/progress") return;
        const Json& params = member(message, "params");
        const auto found = find(member(params, "progressToken"));
        if (found == requests_.end()) return;
        if (const auto progress = found->second.question.progress) {
            progress(std::string{text_of(member(params, "message"))});
        }
    }

    std::map<std::uint64_t, Pending>::iterator find(const Json& id) {
        return id.is_number_unsigned() ? requests_.find(id) : requests_.end();
    }

    // Null if the request may go again, now that its connection is lost.
    std::exception_ptr settle_loss(Pending& request) const {
        const std::string& name = request.question.name;
        const auto line_end = std::exchange(request.line_end, {});
        if (!line_end) ++request.sendings;  // it waited for the greeting's answer
        if (line_end && stream_->peer_may_have_read(*line_end)) {
            const bool is_safe = request.key.empty() ? has_no_second_effect(name) : knows_keys_;
            if (++request.lost_answers == max_lost_answers || !is_safe) return lost_answer(name);
        }
        if (request.sendings < max_sendings) return nullptr;
        return request.lost_answers > 0 ? lost_answer(name) : never_delivered();
    }

    void recover() {
        Failures failures;
        for (auto& [id, request] : std::exchange(requests_, {})) {
            if (const auto error = settle_loss(request)) {
                failures.emplace_back(std::move(request.done), error);
            } else {
                requests_.emplace(id, std::move(request));
            }
        }
        close();
        patient_until_ = Clock::now() + restart_patience;
        // Not at once: a socket that is being closed may still take a connection, and then drop it.
        connect_after(reconnect_pause);
        for (const auto& [done, error] : failures) done(error);
    }

    void give_up(const std::exception_ptr& error) {
        close();
        for (const auto& [id, request] : std::exchange(requests_, {})) {
            // The refusal would say that nothing ran.
            const bool may_have_run = !request.key.empty() && request.lost_answers > 0;
            request.done(may_have_run ? lost_answer(request.question.name) : error);
        }
    }

    Settings settings_;
    State state_ = State::closed;
    std::shared_ptr<LineStream> stream_;
    bool knows_keys_ = false;  // the brokerd of this connection has said so
    std::map<std::uint64_t, Pending> requests_;
    std::uint64_t last_id_ = greeting_id;
    Clock::time_point patient_until_;
    Source next_try_;
};

}  // namespace

Question Question::for_method(std::string_view method, Json params, std::string workspace) {
    return {std::string{method}, std::string{method}, std::move(params), std::move(workspace)};
}

Question Question::for_tool(std::string_view tool, Json arguments, std::string workspace) {
    return {std::string{call_tool}, std::string{tool}, std::move(arguments), std::move(workspace)};
}

Json object_in(const Json& result) {
    return Json::parse(result.at("content").at(0).at("text").get_ref<const std::string&>());
}

bool has_ended(const Json& job) {
    return job.at("status") != "queued" && job.at("status") != "running";
}

std::shared_ptr<Client> Client::open(Settings settings) {
    return std::make_shared<BrokerLink>(std::move(settings));
}

void Client::forward(const CallPtr& call, std::string workspace, Then<Answer> done) {
    Question question{call->method(), call->name(), call->arguments(), std::move(workspace)};
    if (call->wants_progress()) {
        question.progress = [call](const std::string& message) { call->progress(message); };
    }
    call->on_cancel(ask(std::move(question), std::move(done)));
}

void Client::forward(const CallPtr& call, std::string workspace) {
    forward(call, std::move(workspace),
            step(refusing(call), [call](Answer answer) { call->reply(std::move(answer.result)); }));
}

}  // namespace cordon::mcp
