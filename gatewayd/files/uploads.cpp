#include "gatewayd/files/uploads.hpp"

#include <fmt/core.h>

#include "common/owning_steps.hpp"
#include "gatewayd/http/ranges.hpp"

namespace cordon::gateway {
namespace {

constexpr std::size_t longest_resume_key = 128;
constexpr std::chrono::minutes patience_for_resuming{15};
// A paused upload holds one of its tenant's places in collectd.
constexpr std::size_t paused_of_caller = 8;
constexpr std::size_t finished_of_caller = 64;
constexpr std::size_t kept_of_tenant = 1024;

// None if the request has the whole file.
std::optional<ByteRange> part_in(const Request& request) {
    const auto field = request.field("Content-Range");
    if (!field) return std::nullopt;
    const ByteRange part = sent_range(*field);
    if (request.length != part.size()) {
        throw Refusal{"invalid_argument", "Content-Length must be the size of the Content-Range."};
    }
    return part.size() == part.total ? std::nullopt : std::optional{part};
}

std::string name_in(const Request& request) {
    if (auto name = request.parameter("name")) return std::move(*name);
    throw Refusal{"invalid_argument", "Name the file in the URL, as in /files?name=sales.csv."};
}

}  // namespace

struct Uploads::Upload {
    Principal owner;
    std::string key;
    std::optional<std::uint64_t> size;
    std::shared_ptr<FileSink> sink;  // from its start until it is stored or has failed
    std::string stored;              // the file, as JSON
    std::weak_ptr<Transaction> sender;
    Clock::time_point last_used = Clock::now();

    [[nodiscard]] bool has_sender() const {
        const TransactionPtr http = sender.lock();
        return http && !http->is_over();
    }
    // Its connection may be dead without our knowing.
    void dismiss_sender() const {
        if (const TransactionPtr http = sender.lock()) http->abort();
    }
    [[nodiscard]] Response state() const {
        if (!stored.empty()) return Response::json(200, stored);
        mcp::Json progress{{"received", sink->size()}};
        if (size) progress["size"] = *size;
        return Response::json(202, mcp::to_text(progress));
    }
};

// One request's body, on its way into an upload.
class Uploads::Put : public OwningSteps<Put> {
public:
    Put(Visit visit, UploadPtr upload) : visit_{std::move(visit)}, upload_{std::move(upload)} {}

    void start() {
        upload_->sender = visit_.http;
        visit_.http->on_over(
            [self = shared_from_this()] { self->upload_->last_used = Clock::now(); });
        if (upload_->sink) return go_on();
        FileSink::open(visit_.caller, name_in(visit_.request()), upload_->size, step(&Put::adopt));
    }

    void fail(const std::exception_ptr& error) {
        upload_->sink.reset();
        fail_request(*visit_.http, error);
    }

private:
    void adopt(std::shared_ptr<FileSink> sink) {
        upload_->sink = std::move(sink);
        go_on();
    }

    // Once the last byte has come, the file is stored even if its sender has gone.
    void go_on() {
        if (upload_->size == upload_->sink->size()) return finish();
        visit_.http->read(step(&Put::take));
    }

    void take(const std::string& bytes) {
        visit_.renew_admission();
        if (bytes.empty()) return upload_->size ? visit_.http->respond(upload_->state()) : finish();
        const auto sink = upload_->sink;
        if (!sink) throw Refusal{"unavailable", "The upload has failed. Send the file again."};
        const bool is_last = upload_->size == sink->size() + bytes.size();
        sink->write(bytes, is_last ? Then<>{owning_step(&Put::finish)} : step(&Put::go_on));
    }

    void finish() {
        upload_->size = upload_->sink->size();
        upload_->sink->finish(owning_step(&Put::answer));
    }

    void answer(const mcp::Json& file) {
        upload_->stored = mcp::to_text(file);
        upload_->sink.reset();
        visit_.http->respond(upload_->state());
    }

    Visit visit_;
    UploadPtr upload_;
};

void Uploads::put_whole(const Visit& visit) {
    if (part_in(visit.request())) {
        throw Refusal{"invalid_argument",
                      "To send a file in parts, use /files?name=NAME&resume=KEY, with a key of "
                      "your choice."};
    }
    const auto upload = std::make_shared<Upload>(Upload{.size = visit.request().length});
    std::make_shared<Put>(visit, upload)->start();
}

void Uploads::put(const Visit& visit) {
    const auto key = visit.request().parameter("resume");
    if (!key) return put_whole(visit);
    if (key->empty() || key->size() > longest_resume_key) {
        throw Refusal{"invalid_argument", "`resume` is a key of your choice, of 1 to 128 bytes."};
    }
    const auto part = part_in(visit.request());
    UploadPtr upload;
    if (part && part->first > 0) {
        upload = require(*visit.caller, *key);
        if (upload->size.value_or(part->total) != part->total) {
            throw HttpError{409, "invalid_argument",
                            fmt::format("That upload is of a file of {} bytes.", *upload->size)};
        }
        if (!upload->stored.empty()) return visit.http->respond(upload->state());
        if (upload->sink->size() != part->first) {
            throw HttpError{
                409, "invalid_argument",
                fmt::format("{} bytes have come; go on from there.", upload->sink->size())};
        }
        upload->dismiss_sender();
        upload->size = part->total;
    } else {
        upload = std::make_shared<Upload>(
            Upload{visit.caller->principal, *key, part ? part->total : visit.request().length});
        keep(upload);
    }
    std::make_shared<Put>(visit, upload)->start();
}

void Uploads::report(const Visit& visit) {
    const auto key = visit.request().parameter("resume");
    if (!key) {
        throw Refusal{
            "invalid_argument",
            "Ask for /files/ID, or for /files?resume=KEY. The tool list_files has the ids."};
    }
    visit.http->respond(require(*visit.caller, *key)->state());
}

Uploads::UploadPtr Uploads::find(const Caller& caller, const std::string& key) const {
    for (const UploadPtr& upload : kept_) {
        if (upload->owner == caller.principal && upload->key == key) return upload;
    }
    return nullptr;
}

Uploads::UploadPtr Uploads::require(const Caller& caller, const std::string& key) const {
    UploadPtr upload = find(caller, key);
    if (upload && (upload->sink || !upload->stored.empty())) return upload;
    throw Refusal{"not_found", "No upload is kept under that key. Send the file from its start."};
}

// The oldest give way.
void Uploads::keep(const UploadPtr& upload) {
    if (kept_.empty()) sweep_later();
    std::size_t of_tenant = 0;
    std::size_t paused = 0;
    std::size_t finished = 0;
    kept_.remove_if([&](const UploadPtr& old) {
        const bool is_own = old->owner == upload->owner;
        if (is_own && old->key == upload->key) return old->dismiss_sender(), true;
        if (old->owner.tenant != upload->owner.tenant || old->has_sender()) return false;
        if (old->sink) return is_own && ++paused >= paused_of_caller;
        return (is_own && ++finished >= finished_of_caller) || ++of_tenant >= kept_of_tenant;
    });
    kept_.push_front(upload);
}

void Uploads::sweep_later() {
    sweep_ = Source::after(std::chrono::minutes{1}, [this] {
        kept_.remove_if([before = Clock::now() - patience_for_resuming](const UploadPtr& upload) {
            return !upload->has_sender() && upload->last_used < before;
        });
        if (!kept_.empty()) sweep_later();
    });
}

}  // namespace cordon::gateway
