#include "collectd/jobs/job_details.hpp"

#include <nlohmann/json.hpp>

namespace nlohmann {

template <class Kind>
struct adl_serializer<cordon::Id<Kind>> {
    static void to_json(json& to, const cordon::Id<Kind>& id) { to = id.str(); }
    static void from_json(const json& from, cordon::Id<Kind>& id) {
        id = cordon::Id<Kind>::parse(from.get<std::string>()).value();
    }
};

template <class T>
struct adl_serializer<std::optional<T>> {
    static void to_json(json& to, const std::optional<T>& item) {
        if (item) to = *item;
    }
    static void from_json(const json& from, std::optional<T>& item) {
        if (!from.is_null()) item = from.get<T>();
    }
};

}  // namespace nlohmann

namespace cordon::collect {
namespace {

using nlohmann::json;

// Each of these names the stored keys once, for both writing and reading.
void keys(auto&& key, LimitHit& hit) {
    key("limit", hit.limit);
    key("value", hit.value);
}

void keys(auto&& key, JobInput& input) {
    key("file", input.id);
    key("name", input.name);
}

void keys(auto&& key, Rejection& rejection) {
    key("name", rejection.name);
    key("reason", rejection.reason);
    key("detail", rejection.detail);
}

void keys(auto&& key, Denial& denial) {
    key("host", denial.host);
    key("reason", denial.reason);
}

void keys(auto&& key, Loss& loss) {
    key("name", loss.name);
    key("reason", loss.reason);
    key("type", loss.type);
}

void keys(auto&& key, StepRecord& step) {
    key("session", step.session);
    key("number", step.number);
    key("unsaved", step.unsaved);
    key("not_kept", step.not_kept);
    key("missed", step.missed);
}

void keys(auto&& key, JobRecord& job) {
    key("exit_code", job.outcome.exit_code);
    key("signal", job.outcome.signal);
    key("fault", job.outcome.fault);
    key("writer_killed", job.outcome.writer_killed);
    key("limits_hit", job.outcome.limits_hit);
    key("wall_us", job.outcome.usage.wall_us);
    key("cpu_us", job.outcome.usage.cpu_us);
    key("peak_memory_bytes", job.outcome.usage.peak_memory_bytes);
    key("start_us", job.outcome.start_us);
    key("teardown_us", job.outcome.teardown_us);
    key("collect_us", job.collect_us);
    key("stdout_truncated", job.standard_output.truncated);
    key("stdout_file", job.standard_output.file);
    key("stderr_truncated", job.standard_error.truncated);
    key("stderr_file", job.standard_error.file);
    key("value_truncated", job.value.truncated);
    key("value_file", job.value.file);
    key("size", job.size);
    key("changed_at", job.changed_at);
    key("inputs", job.inputs);
    key("rejected", job.rejected);
    key("egress_denied", job.egress_denied);
}

struct Writer {
    json& object;
    void operator()(const char* key, auto& value) const { object[key] = value; }
    template <class Item>
    void operator()(const char* key, std::vector<Item>& items) const {
        for (Item& item : items) keys(Writer{object[key].emplace_back()}, item);
    }
};

struct Reader {
    const json& object;
    void operator()(const char* key, auto& value) const {
        if (object.contains(key)) object[key].get_to(value);
    }
    template <class Item>
    void operator()(const char* key, std::vector<Item>& items) const {
        if (!object.contains(key)) return;
        for (const json& item : object[key]) keys(Reader{item}, items.emplace_back());
    }
};

}  // namespace

std::string write_details(JobRecord job) {
    json details;
    keys(Writer{details}, job);
    if (job.step) keys(Writer{details["step"]}, *job.step);
    for (const FileInfo& artifact : job.artifacts) details["artifacts"].push_back(artifact.id);
    return details.dump(-1, ' ', false, json::error_handler_t::replace);
}

std::vector<FileId> read_details(const std::string& details, JobRecord& job) {
    const json object = json::parse(details);
    keys(Reader{object}, job);
    if (object.contains("step")) keys(Reader{object["step"]}, *(job.step = StepRecord{}));
    return object.value("artifacts", std::vector<FileId>{});
}

std::string write_plan(const JobPlan& plan) {
    return json{{"timeout_ms", plan.timeout_ms},
                {"outputs", plan.outputs},
                {"input_blobs", plan.input_blobs},
                {"is_probe", plan.is_probe},
                {"lender", plan.lender}}
        .dump();
}

JobPlan read_plan(const std::string& text) {
    const json object = json::parse(text);
    JobPlan plan;
    object.at("timeout_ms").get_to(plan.timeout_ms);
    object.at("outputs").get_to(plan.outputs);
    object.at("input_blobs").get_to(plan.input_blobs);
    object.at("is_probe").get_to(plan.is_probe);
    Reader{object}("lender", plan.lender);
    return plan;
}

}  // namespace cordon::collect
