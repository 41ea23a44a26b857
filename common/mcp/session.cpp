#include "common/mcp/session.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "common/error.hpp"
#include "common/file_name.hpp"
#include "common/mcp/catalogue.hpp"
#include "common/mcp/exchange.hpp"
#include "common/mcp/extensions.hpp"
#include "common/mcp/schema.hpp"
#include "common/mcp/text.hpp"

namespace cordon::mcp {
namespace {

using ExchangePtr = std::shared_ptr<Exchange>;
using Sender = std::function<void(std::string, Fd)>;

constexpr std::size_t max_id_size = 1024;
constexpr std::size_t max_workspace_size = 256;

// Null if `object` lacks it, or is no object.
const Json& member(const Json& object, std::string_view key) {
    static const Json none;
    const auto found = object.find(key);
    return found == object.end() ? none : *found;
}

// Empty for anything but a string.
std::string_view text_of(const Json& value) {
    return value.is_string() ? value.get_ref<const std::string&>() : std::string_view{};
}

bool is_id(const Json& value) {
    return value.is_number_integer() || (value.is_string() && text_of(value).size() <= max_id_size);
}

// Empty for one that we do not speak.
Revision known_revision(const Json& name) {
    const auto* const found = std::find(revisions.begin(), revisions.end(), text_of(name));
    return found == revisions.end() ? Revision{} : *found;
}

Json introduction() {
    return {{"capabilities", {{"tools", Json::object()}, {"resources", Json::object()}}},
            {"instructions", catalogue::instructions}};
}

std::string workspace_of(const Json& meta) {
    const Json& key = member(meta, workspace_key);
    const std::string_view text = text_of(key);
    if ((!key.is_null() && !key.is_string()) || text.size() > max_workspace_size ||
        printable(text) != text) {
        throw Refusal{"invalid_argument",
                      fmt::format("A workspace is named by a string of up to {} bytes, without "
                                  "control characters.",
                                  max_workspace_size)};
    }
    return std::string{text};
}

// Gathers the answers to a batch, and sends them when the last of its senders has gone.
class Batch {
public:
    Batch(Sender send, AllowancePtr allowance)
        : send_{std::move(send)}, charge_{std::move(allowance)} {}
    Batch(const Batch&) = delete;
    Batch& operator=(const Batch&) = delete;
    ~Batch() {
        if (!answers_.empty()) send_(answers_ + ']', {});
    }
    void add(const std::string& answer) {
        answers_.append(answers_.empty() ? "[" : ",").append(answer);
        charge_.set(answers_.size());
    }

private:
    Sender send_;
    Charge charge_;
    std::string answers_;
};

class Server final : public Session, public std::enable_shared_from_this<Server> {
public:
    Server(Fd input, Fd output, Settings settings) : settings_{std::move(settings)} {
        stream_ = LineStream::open(
            std::move(input), std::move(output),
            {.max_line = settings_.max_line,
             .allowance = settings_.allowance,
             .received = [this](Line line) { shared_from_this()->receive(std::move(line)); },
             .ended = [this] { shared_from_this()->wind_down(Clock::now() + settings_.grace); }});
    }
    Server(const Server&) = delete;
    Server& operator=(const Server&) = delete;
    ~Server() override { cancel_all(); }

    void set_max_line(std::size_t bytes) override {
        settings_.max_line = bytes;
        stream_->set_max_line(bytes);
    }

private:
    [[nodiscard]] Sender line_sender() const {
        return [weak = std::weak_ptr{stream_}](std::string line, Fd descriptor) {
            if (const auto stream = weak.lock())
                stream->send(std::move(line), std::move(descriptor));
        };
    }

    // `send` gets the answer, if there is one.
    ExchangePtr begin_exchange(const Json& message, Sender send) {
        const Json& id = member(message, "id");
        const std::uint64_t serial = ++last_serial_;
        Outlet outlet;
        outlet.finished = [weak = weak_from_this(), serial, send](std::string answer, Fd fd) {
            if (const auto self = weak.lock()) self->pending_.erase(serial);
            if (!answer.empty()) send(std::move(answer), std::move(fd));
        };
        outlet.notify = [weak = std::weak_ptr{stream_}](std::string line) {
            // Progress is dispensable, so it never piles up behind a peer that does not read.
            const auto stream = weak.lock();
            if (stream && !stream->has_unsent()) stream->send(std::move(line));
        };
        auto exchange = std::make_shared<Exchange>(std::move(outlet), settings_.allowance);
        exchange->request = {.id = is_id(id) ? id : Json{},
                             .revision = agreed_.empty() ? stateless_revision : agreed_,
                             .method = std::string{text_of(member(message, "method"))}};
        pending_[serial] = exchange;
        return exchange;
    }

    void receive(Line line) {
        const bool within_limits = line.fate == Line::Fate::kept &&
                                   line.outline.depth() <= max_depth &&
                                   line.outline.values() <= max_values;
        if (!within_limits) return turn_away(line);
        Json message = Json::parse(line.text, nullptr, false);
        if (message.is_discarded()) return turn_away(line);
        const std::size_t size = std::exchange(line.text, {}).size();
        if (message.is_array()) return take_batch(std::move(message), size);
        take(std::move(message), size, line_sender());
    }

    void turn_away(const Line& line) {
        const Json top = Json::parse(line.outline.top_level(), nullptr, false);
        const ExchangePtr exchange = begin_exchange(top, line_sender());
        const auto refuse = [&](const char* code, const std::string& message) {
            if (exchange->method() == call_tool && !exchange->request.id.is_null()) {
                return exchange->refuse(code, message);
            }
            exchange->fail(ErrorCode::invalid_request, message, {{"code", code}});
        };
        if (line.fate == Line::Fate::too_long) {
            refuse("too_large", fmt::format("A request may be up to {}. The user can give a larger "
                                            "file with `cordon put` or `cordon mcp --share`.",
                                            size_text(settings_.max_line)));
        } else if (line.fate == Line::Fate::no_room) {
            refuse("busy", "Too many large requests are in flight; wait for their answers.");
        } else if (line.outline.depth() > max_depth || line.outline.values() > max_values) {
            refuse("too_large", fmt::format("A request may nest {} deep and hold {} values.",
                                            max_depth, max_values));
        } else {
            exchange->fail(ErrorCode::unparsable,
                           "The line is not valid JSON in UTF-8; send one message on each line.");
        }
    }

    void take_batch(Json messages, std::size_t size) {
        if (agreed_ != batching_revision || messages.empty() || messages.size() > max_batch) {
            return begin_exchange({}, line_sender())
                ->fail(ErrorCode::invalid_request,
                       fmt::format("A batch needs revision {}, and holds 1 to {} messages.",
                                   batching_revision, max_batch));
        }
        const auto batch = std::make_shared<Batch>(line_sender(), settings_.allowance);
        const Sender add = [batch](const std::string& answer, Fd) { batch->add(answer); };
        for (Json& message : messages) take(std::move(message), size / messages.size(), add, true);
    }

    void take(Json message, std::size_t size, const Sender& send, bool in_batch = false) {
        const bool has_method = member(message, "method").is_string();
        if (has_method && !message.contains("id")) return take_notification(message);
        // We send no requests, so no response is ours to act on.
        if (!has_method && (message.contains("result") || message.contains("error"))) return;

        const bool id_in_use = find_pending(member(message, "id")) != nullptr;
        const ExchangePtr exchange = begin_exchange(message, send);
        const auto invalid = [&](const char* why) {
            exchange->fail(ErrorCode::invalid_request, why);
        };
        if (!has_method || exchange->request.id.is_null() || member(message, "jsonrpc") != "2.0") {
            return invalid(
                R"(A request has "jsonrpc": "2.0", a method, and a string or integer id.)");
        }
        if (id_in_use) return invalid("A request with this id is still pending.");
        if (in_batch && (exchange->method() == "initialize" || is_extension(exchange->method()))) {
            return invalid("This method cannot be part of a batch.");
        }
        Json& params = message["params"];
        if (params.is_null()) params = Json::object();
        if (!params.is_object()) {
            return exchange->fail(ErrorCode::invalid_params, "`params` must be an object.");
        }
        if (exchange->method() == "initialize") return initialize(*exchange, params);
        if (!settle_revision(*exchange, member(params, "_meta"))) return;
        if (answer_from_catalogue(*exchange, params)) return;
        answer_exceptions(*exchange, [&] { hand_over(exchange, std::move(params), size); });
    }

    static bool is_extension(const std::string& method) { return method.starts_with("cordon/"); }

    void take_notification(const Json& message) {
        if (member(message, "method") != "notifications/cancelled") return;
        if (const auto exchange = find_pending(member(member(message, "params"), "requestId"))) {
            exchange->cancel();
        }
    }

    [[nodiscard]] ExchangePtr find_pending(const Json& id) const {
        for (const auto& [serial, exchange] : pending_) {
            if (exchange->request.id == id) return exchange;
        }
        return nullptr;
    }

    void initialize(Exchange& exchange, const Json& params) {
        const Revision wanted = known_revision(member(params, "protocolVersion"));
        const bool acceptable = !wanted.empty() && wanted != stateless_revision;
        exchange.request.revision = agreed_ = acceptable ? wanted : last_handshake_revision;
        Json result = introduction();
        result.update({{"protocolVersion", agreed_}, {"serverInfo", server_info()}});
        exchange.reply(std::move(result));
    }

    // A request that names a revision is served in it, whatever came before on the connection.
    bool settle_revision(Exchange& exchange, const Json& meta) const {
        const Json& named = member(meta, revision_key);
        if (named.is_null() && (!agreed_.empty() || exchange.method() == "ping")) {
            if (agreed_.empty()) exchange.request.revision = last_handshake_revision;
        } else if (named.is_string() && known_revision(named).empty()) {
            exchange.fail(
                ErrorCode::unsupported_revision, "Unsupported protocol version.",
                {{"supported", revisions}, {"requested", utf8_prefix(text_of(named), 64)}});
        } else if (!named.is_string() || !member(meta, capabilities_key).is_object()) {
            exchange.fail(ErrorCode::invalid_params,
                          fmt::format("Send `initialize` first, or put {} and {} in `_meta`.",
                                      revision_key, capabilities_key));
        } else {
            exchange.request.revision = known_revision(named);
        }
        return exchange.is_pending();
    }

    bool answer_from_catalogue(Exchange& exchange, const Json& params) const {
        const std::string& method = exchange.method();
        Revision& revision = exchange.request.revision;
        const auto list = [&](const char* key, Json items) {
            if (text_of(member(params, "cursor")).empty()) {
                return exchange.reply({{key, std::move(items)}});
            }
            exchange.fail(ErrorCode::invalid_params, "This list has one page; send no cursor.");
        };
        if (method == "ping" && revision != stateless_revision) {
            exchange.reply(Json::object());
        } else if (method == "server/discover") {
            revision = stateless_revision;
            Json result = introduction();
            result["supportedVersions"] = revisions;
            exchange.reply(std::move(result));
        } else if (method == "tools/list") {
            list("tools", tool_list(revision, settings_.offers_save_file));
        } else if (method == "resources/templates/list") {
            list("resourceTemplates", Json::parse(catalogue::resource_templates));
        }
        return !exchange.is_pending();
    }

    // Null, and the request is answered, if it names nothing that this server offers.
    const Json* find_schema(Exchange& exchange) const {
        const std::string& name = exchange.name();
        if (exchange.method() != call_tool) {
            const bool offered = settings_.offers_extensions || !is_extension(name);
            if (const Json* schema = method_schema(name); schema != nullptr && offered)
                return schema;
            exchange.fail(ErrorCode::unknown_method, "There is no method " + in_quotes(name) + ".");
        } else if (name == "save_file" && !settings_.offers_save_file) {
            exchange.fail(ErrorCode::invalid_params,
                          "There is no tool save_file unless the user starts `cordon mcp` with "
                          "--save-to DIR.");
        } else if (const Json* schema = tool_schema(name)) {
            return schema;
        } else {
            exchange.fail(ErrorCode::invalid_params, "There is no tool " + in_quotes(name) + ".");
        }
        return nullptr;
    }

    void hand_over(const ExchangePtr& exchange, Json params, std::size_t size) {
        Request& request = exchange->request;
        const bool is_tool = request.method == call_tool;
        request.name = is_tool ? text_of(member(params, "name")) : request.method;
        const Json* schema = find_schema(*exchange);
        if (schema == nullptr) return;

        const Json meta = std::move(params["_meta"]);  // which leaves a null, as good as absent
        request.workspace = workspace_of(meta);
        if (const Json& token = member(meta, "progressToken"); is_id(token)) {
            request.progress_token = token;
        }
        request.arguments = std::move(is_tool ? params["arguments"] : params);
        fit_to_schema(request.arguments, *schema);
        if (pending_.size() > max_calls_in_flight || !exchange->reserve(size)) {
            throw Refusal{"busy", "Too many requests are in flight; wait for their answers."};
        }
        settings_.handle(exchange);
    }

    void wind_down(Clock::time_point deadline) {
        if (Clock::now() < deadline && (!pending_.empty() || stream_->has_unsent())) {
            winding_down_ = Source::after(std::chrono::milliseconds{2}, [this, deadline] {
                shared_from_this()->wind_down(deadline);
            });
            return;
        }
        cancel_all();
        settings_.closed();
    }

    // The newest first, so that no queued job starts in the place of one just cancelled.
    void cancel_all() {
        auto calls = std::exchange(pending_, {});
        for (auto call = calls.rbegin(); call != calls.rend(); ++call) call->second->cancel();
    }

    Settings settings_;
    std::shared_ptr<LineStream> stream_;
    Revision agreed_;  // by `initialize`
    std::uint64_t last_serial_ = 0;
    std::map<std::uint64_t, ExchangePtr> pending_;
    Source winding_down_;
};

}  // namespace

std::shared_ptr<Session> Session::open(Fd input, Fd output, Settings settings) {
    return std::make_shared<Server>(std::move(input), std::move(output), std::move(settings));
}

}  // namespace cordon::mcp
