// POST /v1/upload and /v1/upload/batch.
#include <fmt/core.h>

#include "common/error_kinds.hpp"
#include "common/file_name.hpp"
#include "common/id.hpp"
#include "common/owning_steps.hpp"
#include "gatewayd/files/file_sink.hpp"
#include "gatewayd/librechat/code_api.hpp"
#include "gatewayd/librechat/ids.hpp"
#include "gatewayd/librechat/multipart.hpp"

namespace cordon::gateway::librechat {
namespace {

constexpr std::size_t max_form_parts = 1024;
constexpr std::size_t longest_form_field = 1024;

// A file is stored once the next part or the body's end has come. If no answer follows, the files
// are deleted again, since nobody has their ids.
class FormUpload : public OwningSteps<FormUpload> {
public:
    FormUpload(const Visit& visit, Callers& callers)
        : visit_{visit},
          callers_{callers},
          is_batch_{visit.request().path().ends_with("/batch")},
          reader_{visit.request().field("Content-Type").value_or("")} {}

    void start() {
        visit_.http->on_over([self = shared_from_this()] { self->take_back(); });
        pump();
    }

    void fail(const std::exception_ptr& error) {
        sink_.reset();
        take_back();
        refuse(*visit_.http, error);
    }

private:
    // A step whose error is that of the present file.
    template <class Method>
    auto as_files_step(Method method) {
        return
            [next = owning_step(method), skip = owning_step(&FormUpload::skip_file)](auto result) {
                result.error() ? skip(result.error()) : next(std::move(result));
            };
    }

    void pump() {
        for (;;) {
            FormEvent event = reader_.next();
            has_end_ = event.kind == FormEvent::Kind::end;
            if (has_end_ || event.kind == FormEvent::Kind::hungry)
                return visit_.http->read(step(&FormUpload::take));
            if (event.kind == FormEvent::Kind::part) {
                next_part_ = std::move(event);
                return finish_file();
            }
            if (sink_) return sink_->write(event.text, as_files_step(&FormUpload::pump));
            keep_or_drop(event.text);
        }
    }

    void take(const std::string& bytes) {
        visit_.renew_admission();
        if (bytes.empty() && has_end_) return finish_file();
        if (bytes.empty())
            throw Refusal{"invalid_argument", "The form ends before its last boundary."};
        reader_.feed(bytes);
        pump();
    }

    void keep_or_drop(const std::string& bytes) {
        unstored_ += bytes.size();
        if (part_.file_name) {
            if (unstored_ <= visit_.tenant()->largest_input()) return;
            throw Refusal{"too_large", "The files that were refused pass limits.input together."};
        }
        if (unstored_ > longest_form_field)
            throw Refusal{"too_large", "A field of the form passes 1 KiB; send it as a file."};
        if (part_.text == "kind") kind_ += bytes;
    }

    void begin_part() {
        if (!next_part_) return answer();
        part_ = *std::exchange(next_part_, {});
        if (++parts_ > max_form_parts) {
            throw Refusal{"too_large", fmt::format("A form may have {} parts.", max_form_parts)};
        }
        if (!part_.file_name) {
            if (!files_.empty())
                throw Refusal{"invalid_argument", "The form's fields must come before its files."};
            unstored_ = 0;
            return go_on_soon();
        }
        if (files_.empty()) visit_.caller = in_workspace_of(kind_, visit_, callers_).caller;
        files_.push_back({{"filename", printable(utf8_prefix(*part_.file_name, max_name_size))}});
        const Then<std::shared_ptr<FileSink>> opened = as_files_step(&FormUpload::adopt);
        cordon::step(opened,
                     [&] { FileSink::open(visit_.caller, *part_.file_name, {}, opened); })();
    }

    void adopt(std::shared_ptr<FileSink> sink) {
        if (visit_.http->is_over()) return;
        sink_ = std::move(sink);
        pump();
    }

    void finish_file() {
        sink_ ? sink_->finish(as_files_step(&FormUpload::note_stored)) : begin_part();
    }

    void note_stored(const mcp::Json& file) {
        sink_.reset();
        unanswered_.push_back(file.at("file_id"));
        files_.back() = {{"status", "success"},
                         {"fileId", short_id(unanswered_.back())},
                         {"filename", file.at("name")}};
        visit_.http->is_over() ? take_back() : begin_part();
    }

    // In a batch, a file that is refused for what it is leaves the others alone.
    void skip_file(const std::exception_ptr& error) {
        const std::string code = code_of(error);
        if (!is_batch_ || (code != "invalid_argument" && code != "too_large")) return fail(error);
        sink_.reset();
        files_.back().update({{"status", "error"}, {"error", message_of(error)}});
        next_part_ || has_end_ ? begin_part() : go_on_soon();
    }

    // Not at once, or a form of many small parts would deepen the stack.
    void go_on_soon() { post(step(&FormUpload::pump)); }

    void answer() {
        if (files_.empty()) throw Refusal{"invalid_argument", "The form has no file."};
        const std::size_t stored = std::exchange(unanswered_, {}).size();
        const char* message = stored == files_.size() ? "success" : "partial_success";
        const mcp::Json body{{"message", stored == 0 ? "error" : message},
                             {"storage_session_id", short_id(random_id_text())},
                             {"files", files_},
                             {"succeeded", stored},
                             {"failed", files_.size() - stored}};
        visit_.http->respond(Response::json(stored == 0 ? 400 : 200, mcp::to_text(body)));
    }

    void take_back() { delete_files(visit_.caller, std::exchange(unanswered_, {})); }

    Visit visit_;
    Callers& callers_;
    bool is_batch_;
    MultipartReader reader_;
    FormEvent part_;
    std::optional<FormEvent> next_part_;
    std::size_t parts_ = 0;
    bool has_end_ = false;
    std::string kind_;
    std::uint64_t unstored_ = 0;  // of the present field, or of all refused files
    std::shared_ptr<FileSink> sink_;
    std::vector<mcp::Json> files_;
    std::vector<std::string> unanswered_;
};

}  // namespace

void upload(const Visit& visit, Callers& callers) {
    std::make_shared<FormUpload>(visit, callers)->start();
}

}  // namespace cordon::gateway::librechat
