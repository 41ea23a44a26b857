// What the `cordon` command can ask of brokerd besides tools, and how a client of brokerd asks.
//
// These methods travel like any other request. FILE and JOB are the objects that the tools return.
// A refusal is a JSON-RPC error whose `data.code` is one of the tools' codes. A result with
// `"descriptor": true` comes with one descriptor: see LineStream::take_descriptor().
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/mcp/json.hpp"

namespace cordon::mcp {

// {name, size?, origin?: "upload" | "shared", file_id?: the id of a shared file}
// -> {upload_id, descriptor}. Write the content to the descriptor, close it, and finish.
inline constexpr std::string_view begin_upload = "cordon/begin_upload";
// {upload_id, size} -> {file: FILE}. Ask even if a write failed: the refusal says why it did.
inline constexpr std::string_view finish_upload = "cordon/finish_upload";
// {file_id} -> {file: FILE, descriptor}, which reads the content.
inline constexpr std::string_view open_file = "cordon/open_file";
// {file_id} -> {file: FILE}
inline constexpr std::string_view stat_file = "cordon/stat_file";
// These three are list_files with `match` in parts, so that the bridge can add its shared files.
// {match} -> {files: [{file_id, name, origin}]}, all of them
inline constexpr std::string_view match_files = "cordon/match_files";
// {file_ids} -> {set_id}. They need not be stored yet.
inline constexpr std::string_view make_set = "cordon/make_set";
// {cursor, count?} -> what list_files answers, with {file_id} alone for a file that is not stored.
inline constexpr std::string_view read_set = "cordon/read_set";
// {count?, cursor?} -> {jobs: [JOB], next_cursor?}, the newest first, with `language` and
// `created_at` but only the `last_line` of a running one. A page may have fewer than `count`.
inline constexpr std::string_view list_jobs = "cordon/list_jobs";
// {job_id, stream: "stdout" | "stderr", offset} -> {text, next_offset}: more whole lines of a
// running job's stream. They are the start of what its result will have.
inline constexpr std::string_view read_output = "cordon/read_output";
// {cursor?} -> {sessions: [{name, steps, files, file_bytes, state_bytes, used_at, expires_at}],
// next_cursor?}, in order of name.
inline constexpr std::string_view list_sessions = "cordon/list_sessions";
// {code, timeout_seconds?} -> what run_code answers. For the doctor: the metrics count it apart.
inline constexpr std::string_view run_probe = "cordon/run_probe";
// {code, language, args?, inputs?, common_inputs?, timeout_seconds?} -> what run_code answers. The
// script gets `args`, and starts in /mnt/data. `common_inputs` are from common_workspace_of().
inline constexpr std::string_view run_in_data = "cordon/run_in_data";
// {} -> {tenant, uid}
inline constexpr std::string_view identify = "cordon/identify";

// For the user cordon-gateway only, which can ask nothing of a tenant's before act_for.
// {tenant, workspace, subject} -> {}. All that follows on the connection is that principal's, in
// that workspace, and gets `access_denied` once its key or its tenant's [access] is gone.
inline constexpr std::string_view act_for = "cordon/act_for";
// {} -> {draining, cut_off}, as collectd says now. It needs no act_for.
inline constexpr std::string_view readiness = "cordon/readiness";

// For root only.
// {} -> {}
inline constexpr std::string_view reload_policy = "cordon/reload_policy";
// {} -> {connections, draining, tenants: {NAME: {queued, running, busy}}}. `busy` counts refusals.
inline constexpr std::string_view queue_status = "cordon/queue_status";

inline constexpr std::string_view workspace_key = "cordon/workspace";
// In the `_meta` of run_code and run_in_data: {key, repeat}. Calls with the same key and code are
// one job, so a call whose answer was lost can be sent again, with `repeat` true.
inline constexpr std::string_view call_key = "cordon/call";
// brokerd's word that it heeds that key, which Cordon 0.1.0 does not. It comes once on a
// connection.
inline constexpr std::string_view repeatable_notice = "notifications/cordon/repeatable";
// For the answer of run_code or get_job. Clients give up on a call at about a minute.
inline constexpr int default_wait_seconds = 45;
inline constexpr int max_wait_seconds = 50;
// In the `_meta` of an ended job's result: {queue, start, run, teardown, collect}, in microseconds.
inline constexpr std::string_view phases_key = "cordon/phases";
// In the `_meta` of a job's result: {created, changed, kept_ms}. The last counts from its creation,
// and is null until it has ended.
inline constexpr std::string_view times_key = "cordon/times";
// The official client throws a whole listing away if it has more pages.
inline constexpr unsigned max_resource_pages = 64;

// A file's resource URI is this and its id.
inline constexpr std::string_view file_uri_prefix = "cordon://files/";

// A cursor of list_files that leads through a set.
struct SetCursor {
    std::string set_id;
    std::uint32_t offset = 0;

    [[nodiscard]] std::string text() const { return set_id + ':' + std::to_string(offset); }
};
// None for any other cursor. Throws Refusal if such a one comes with a `match`.
std::optional<SetCursor> set_cursor_of(std::string_view cursor, std::string_view match = {});

// The line of a stateless request, which needs no handshake. For a tool, `params` is
// {name, arguments}. Progress, if wanted, comes with `id` as its token.
std::string request_line(std::uint64_t id, std::string_view method, Json params,
                         const std::string& workspace, bool wants_progress = false);
// The line that cancels it. No reply follows.
std::string cancellation_line(std::uint64_t id);

}  // namespace cordon::mcp
