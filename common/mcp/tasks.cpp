#include "common/mcp/tasks.hpp"

#include <fmt/core.h>

#include "common/error.hpp"
#include "common/mcp/client.hpp"
#include "common/mcp/extensions.hpp"

namespace cordon::mcp {
namespace {

constexpr const char* tasks_extension = "io.modelcontextprotocol/tasks";
constexpr const char* related_task_key = "io.modelcontextprotocol/related-task";
constexpr int task_poll_ms = 2000;

std::string status_message(const Json& job) {
    std::string status = job.at("status");
    if (!job.contains("queue_position")) return status;
    return fmt::format("{}, number {} in line", status, job.at("queue_position").get<int>());
}

class TaskRequest : public std::enable_shared_from_this<TaskRequest> {
public:
    TaskRequest(std::shared_ptr<Exchange> exchange, std::function<void(const CallPtr&)> handle,
                bool is_brief)
        : exchange_{std::move(exchange)},
          handle_{std::move(handle)},
          is_brief_{is_brief},
          is_extension_{exchange_->request.revision == stateless_revision} {}

    void start() {
        exchange_->request.brief.reset();  // the tools' results are cut
        exchange_->on_cancel([self = shared_from_this()] {
            if (const auto current = self->current_.lock()) current->cancel();
        });
        const std::string& method = exchange_->method();
        if (method == call_tool) {
            if (!is_extension_ || exchange_->arguments().contains("size"))
                exchange_->arguments()["wait_seconds"] = 0;
            return call("run_code", std::move(exchange_->arguments()), &TaskRequest::created);
        }
        if (method == "tasks/result") return await_result();
        look(0, method == "tasks/get"      ? &TaskRequest::report
                : method == "tasks/cancel" ? &TaskRequest::cancel
                                           : &TaskRequest::acknowledge);
    }

private:
    using Next = void (TaskRequest::*)();

    void call(const char* tool, Json arguments, Next next) {
        const auto heard = [self = shared_from_this(), next](const std::string& answer, Fd) {
            if (answer.empty() || !self->exchange_->is_pending()) return;
            refuse_for(*self->exchange_, attempt([&] { self->hear(Json::parse(answer), next); }));
        };
        const auto progressed = [exchange = exchange_](const std::string& notice) {
            exchange->progress(Json::parse(notice).at("params").at("message"));
        };
        const auto inner = std::make_shared<Exchange>(
            Outlet{heard, progressed, [exchange = exchange_] { return exchange->is_backed_up(); }},
            std::make_shared<Allowance>());
        inner->request = {.id = 0,
                          .revision = last_handshake_revision,
                          .method = std::string{call_tool},
                          .name = tool,
                          .arguments = std::move(arguments),
                          .workspace = exchange_->workspace(),
                          .key = exchange_->key(),
                          .progress_token = exchange_->request.progress_token};
        if (is_brief_) inner->request.brief.emplace(tool, inner->request.arguments);
        current_ = inner;
        step(refusing(inner), handle_)(inner);
    }

    void hear(Json answer, Next next) {
        result_ = std::move(answer.at("result"));
        job_ = object_in(result_);
        if (const Json& error = member(job_, "error"); !error.is_null())
            throw Refusal{error.at("code"), error.at("message")};
        (this->*next)();
    }

    void look(int wait_seconds, Next next) {
        call("get_job",
             {{"job_id", exchange_->arguments().at("taskId")}, {"wait_seconds", wait_seconds}},
             next);
    }

    [[nodiscard]] Json task() const {
        const Json& times = result_.at("_meta").at(times_key);
        // The extension keeps "failed" for errors of the protocol.
        const char* status =
            result_.at("isError") == true && !is_extension_ ? "failed" : "completed";
        if (job_.at("status") == "cancelled") status = "cancelled";
        return {{"taskId", job_.at("job_id")},
                {"status", has_ended(job_) ? status : "working"},
                {"statusMessage", status_message(job_)},
                {"createdAt", times.at("created")},
                {"lastUpdatedAt", times.at("changed")},
                {is_extension_ ? "ttlMs" : "ttl", times.at("kept_ms")},
                {is_extension_ ? "pollIntervalMs" : "pollInterval", task_poll_ms}};
    }

    void created() {
        if (is_extension_ && has_ended(job_)) return exchange_->reply(std::move(result_));
        Json made = task();
        made["status"] = "working";  // as every task begins
        if (!is_extension_) return exchange_->reply({{"task", std::move(made)}});
        made["resultType"] = "task";
        exchange_->reply(std::move(made));
    }

    void report() {
        Json state = task();
        if (is_extension_ && state.at("status") == "completed") {
            result_["resultType"] = "complete";
            state["result"] = std::move(result_);
        }
        exchange_->reply(std::move(state));
    }

    void acknowledge() { exchange_->reply(Json::object()); }

    void cancel() {
        if (!is_extension_ && has_ended(job_))
            throw Refusal{"invalid_argument", "That task has ended already."};
        call("cancel_job", {{"job_id", job_.at("job_id")}},
             is_extension_ ? &TaskRequest::acknowledge : &TaskRequest::report);
    }

    void await_result() { look(default_wait_seconds, &TaskRequest::give_result); }

    void give_result() {
        if (!has_ended(job_)) return await_result();
        result_["_meta"][related_task_key] = {{"taskId", job_.at("job_id")}};
        exchange_->reply(std::move(result_));
    }

    std::shared_ptr<Exchange> exchange_;
    std::function<void(const CallPtr&)> handle_;
    bool is_brief_;
    bool is_extension_;
    std::weak_ptr<Exchange> current_;
    Json result_;  // of the last tool
    Json job_;     // the object in it
};

}  // namespace

Json task_capabilities(Revision revision) {
    const Json yes = Json::object();
    if (revision == stateless_revision) return {{"extensions", {{tasks_extension, yes}}}};
    if (revision != last_handshake_revision) return Json::object();
    return {{"tasks", {{"cancel", yes}, {"requests", {{"tools", {{"call", yes}}}}}}}};
}

void screen_for_task(Exchange& exchange, const Json& params) {
    Request& request = exchange.request;
    const bool is_stateless = request.revision == stateless_revision;
    const Json& capabilities = member(member(params, "_meta"), capabilities_key);
    const bool has_extension =
        member(member(capabilities, "extensions"), tasks_extension).is_object();
    if (request.method.starts_with("tasks/")) {
        request.concerns_task = true;
        if (request.revision < last_handshake_revision ||
            request.method == (is_stateless ? "tasks/result" : "tasks/update")) {
            exchange.fail(ErrorCode::unknown_method, "This revision has no such method.");
        } else if (is_stateless && !has_extension) {
            exchange.fail(ErrorCode::missing_capability, "Declare the extension for tasks.",
                          {{"requiredCapabilities", task_capabilities(request.revision)}});
        }
    } else if (request.revision == last_handshake_revision && member(params, "task").is_object()) {
        request.concerns_task = request.name == "run_code";
        if (!request.concerns_task)
            exchange.fail(ErrorCode::unknown_method, "Only run_code can be a task.");
    } else {
        // Whoever says how long to wait wants the job's id then.
        request.concerns_task = is_stateless && has_extension && request.name == "run_code" &&
                                member(member(params, "arguments"), "wait_seconds").is_null();
    }
}

void serve_task(std::shared_ptr<Exchange> exchange, std::function<void(const CallPtr&)> handle,
                bool is_brief) {
    std::make_shared<TaskRequest>(std::move(exchange), std::move(handle), is_brief)->start();
}

}  // namespace cordon::mcp
