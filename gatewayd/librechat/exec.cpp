// POST /v1/exec: a job, from its request to its end.
#include <map>

#include "common/error_kinds.hpp"
#include "common/file_name.hpp"
#include "common/mcp/extensions.hpp"
#include "gatewayd/json_body.hpp"
#include "gatewayd/librechat/code_api.hpp"
#include "gatewayd/librechat/exec_answer.hpp"
#include "gatewayd/librechat/ids.hpp"
#include "gatewayd/librechat/notes.hpp"

namespace cordon::gateway::librechat {
namespace {

using mcp::Json;

struct Attachment {
    std::string file_id;
    std::string kind;
};
using Attachments = std::map<std::string, Attachment>;  // by their names in /mnt/data

constexpr std::size_t most_attachments = 1024;

bool has_place_for(const Attachments& files, const std::string& name) {
    for (auto end = name.find('/'); end != std::string::npos; end = name.find('/', end + 1)) {
        if (files.contains(name.substr(0, end))) return false;
    }
    const auto below = files.lower_bound(name + '/');
    return !files.contains(name) && (below == files.end() || !below->first.starts_with(name + '/'));
}

// The list only grows, since we tell of no deletion. So a later file, which is a newer one,
// displaces an earlier one that is in its way.
Attachments attachments_in(const Json& body, std::size_t& left_out) {
    const Json& list = mcp::member(body, "files");
    if (!list.is_null() && !list.is_array())
        throw Refusal{"invalid_argument", "`files` must be a list."};
    Attachments files;
    for (auto file = list.rbegin(); file != list.rend(); ++file) {
        std::string_view path = mcp::text_of(mcp::member(*file, "name"));
        for (const std::string_view folder : {"/mnt/data/", "./"}) {
            if (path.starts_with(folder)) path.remove_prefix(folder.size());
        }
        std::string name = checked_name(path);
        if (!has_place_for(files, name)) continue;
        if (files.size() == most_attachments) {
            ++left_out;
            continue;
        }
        files[std::move(name)] = {file_id_of(mcp::text_of(mcp::member(*file, "id"))),
                                  std::string{mcp::text_of(mcp::member(*file, "kind"))}};
    }
    return files;
}

Json arguments_in(Json& body) {
    if (!mcp::member(body, "code").is_string() || !mcp::member(body, "lang").is_string()) {
        throw HttpError{400, "invalid_argument",
                        "The body must be a JSON object with the strings `lang` and `code`."};
    }
    Json arguments{{"code", std::move(body["code"])},
                   {"language", std::move(body["lang"])},
                   {"args", std::move(body["args"])}};
    if (const Json& milliseconds = body["timeout"]; milliseconds.is_number())
        arguments["timeout_seconds"] = milliseconds.get<double>() / 1000;
    return arguments;
}

class Exec : public Steps<Exec> {
public:
    Exec(const Visit& visit, Callers& callers)
        : visit_{visit}, callers_{callers}, charge_{visit.caller->allowance} {}

    void start() {
        visit_.http->on_over([self = shared_from_this()] { self->cancel(); });
        read_json_body(visit_, step(&Exec::take));
    }

    void fail(const std::exception_ptr& error) {
        cancel();
        const std::string code = code_of(error);
        if (code == "not_found" && !std::exchange(has_looked_, true))
            return step(&Exec::look_for_missing)();
        const bool is_for_model = is_a<Refusal>(error) && !is_a<HttpError>(error) &&
                                  code != "busy" && code != "unavailable" &&
                                  code != "access_denied";
        is_for_model ? answer_with_notes(visit_, note_on_refusal(message_of(error)))
                     : refuse(*visit_.http, error);
    }

private:
    void take(const mcp::Line& message) {
        charge_.set(message.text.size());
        Json body = parse_json_body(message);
        arguments_ = arguments_in(body);
        files_ = attachments_in(body, left_out_);
        submit();
    }

    void submit() {
        Json arguments = arguments_;
        for (const auto& [name, file] : files_) {
            arguments[is_common(file.kind) ? "common_inputs" : "inputs"].push_back(file.file_id +
                                                                                   ':' + name);
        }
        ask(mcp::Question::for_method(mcp::run_in_data, std::move(arguments)));
    }

    void ask(mcp::Question question) {
        withdraw_ = visit_.caller->broker->ask(std::move(question), step(&Exec::consider));
    }

    // LibreChat sends a conversation's files with every call, so one that is gone must not stop
    // them all.
    void look_for_missing() {
        const auto file = files_.upper_bound(looked_at_);
        if (file == files_.end()) return submit();
        looked_at_ = file->first;
        if (is_common(file->second.kind) && !common_)
            common_ = in_workspace_of(file->second.kind, visit_, callers_).caller;
        const auto found = [next = step(&Exec::note_if_missing)](const Result<mcp::Answer>& stat) {
            next(code_of(stat.error()) == "not_found");
        };
        (is_common(file->second.kind) ? common_ : visit_.caller)
            ->broker->ask(
                mcp::Question::for_method(mcp::stat_file, {{"file_id", file->second.file_id}}),
                found);
    }

    void note_if_missing(bool is_missing) {
        if (is_missing) missing_.push_back(files_.extract(looked_at_).key());
        look_for_missing();
    }

    void consider(const mcp::Answer& answer) {
        Json job = mcp::object_in(answer.result);
        has_looked_ = true;
        unfinished_ = job.at("job_id");
        if (job.value("waiting_for", "") == "spawnd")
            throw Refusal{"unavailable", job.value("hint", "")};
        if (!mcp::has_ended(job))
            return ask(mcp::Question::for_tool("get_job", {{"job_id", unfinished_}}));
        unfinished_.clear();
        drop_changes_to_skills(job.at("artifacts").get_ref<Json::array_t&>());
        std::string notes = notes_on(job, missing_, left_out_);
        answer_with_job(visit_, std::move(job), std::move(notes));
    }

    // A skill's files are its author's, and no result of the conversation.
    void drop_changes_to_skills(Json::array_t& artifacts) const {
        std::vector<std::string> dropped;
        std::erase_if(artifacts, [&](const Json& made) {
            const auto input = files_.find(made.at("name"));
            if (input == files_.end() || input->second.kind != "skill") return false;
            dropped.push_back(made.at("file_id"));
            return true;
        });
        delete_files(visit_.caller, std::move(dropped));
    }

    // This interface has no way to ask for a job later.
    void cancel() {
        if (withdraw_) withdraw_();
        if (unfinished_.empty()) return;
        const Json job{{"job_id", std::exchange(unfinished_, {})}};
        attempt([&] {
            visit_.caller->broker->ask(mcp::Question::for_tool("cancel_job", job),
                                       [caller = visit_.caller](const auto&) {});
        });
    }

    Visit visit_;
    Callers& callers_;
    mcp::Charge charge_;
    Json arguments_;
    Attachments files_;
    std::size_t left_out_ = 0;
    mcp::Client::Cancel withdraw_;
    std::string unfinished_;  // the job's id
    bool has_looked_ = false;
    std::string looked_at_;
    CallerPtr common_;
    std::vector<std::string> missing_;
};

}  // namespace

void run(const Visit& visit, Callers& callers) {
    std::make_shared<Exec>(visit, callers)->start();
}

}  // namespace cordon::gateway::librechat
