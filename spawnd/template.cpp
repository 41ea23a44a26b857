#include "spawnd/template.hpp"

#include <fmt/core.h>

#include "common/io.hpp"
#include "common/protocol/sandbox.hpp"
#include "spawnd/cgroup.hpp"

namespace cordon::spawnd {
namespace {

Rotation::Lease lend_uid_range() {
    // Starting anywhere keeps clear of the scopes that a killed spawnd has only just left.
    static Rotation ranges{1024, ::arc4random()};
    return ranges.lend();
}

}  // namespace

Template::Template(SandboxSpec spec, std::uint32_t first_uid, std::function<void()> changed)
    : spec_{std::move(spec)},
      changed_{std::move(changed)},
      uid_range_{lend_uid_range()},
      uid_{first_uid + *uid_range_ * uids_per_template},
      job_uids_{uids_per_template - 2} {}

Template::~Template() {
    if (!running_) stop_scope(scope());
}

void Template::start() {
    step (&Template::fork)();
}

void Template::fork() {
    auto [ours, theirs] = packet_socket_pair();
    init_.emplace(fork_template(spec_, uid_, theirs));
    link_ = Link::open(std::move(ours), "a template");
    link_->on<TemplateEntered>(step(&Template::map_ids));
    link_->on_close([this] { fail("the template ended; spawnd's journal may say why"); });
}

// The template is root in its own user namespace. Every other id there is the host's own.
void Template::map_ids(const TemplateEntered& entered) {
    if (!entered.fault.empty()) throw std::runtime_error{entered.fault};
    const auto map = fmt::format("0 {0} 1\n{1} {1} {2}\n", uid_, uid_ + 1, uids_per_template - 1);
    write_text(init_->proc_file("uid_map"), map);
    write_text(init_->proc_file("gid_map"), map);
    start_scope(scope(), {init_->pid()}, step(&Template::let_start));
}

void Template::let_start(Result<Done> scope_started) {
    reply_of(std::move(scope_started));
    const Cgroup verified{scope(), *init_};
    if (!link_) return;
    link_->notify(TemplateMayStart{});
    running_ = true;
    post(changed_);
}

// Not the tenant's limits: those are for its code, and may be too tight to import pandas.
Scope Template::scope() const {
    return {.name = fmt::format("cordon-template-{}.scope", uid_),
            .tenant = spec_.tenant,
            .cpus = 2,
            .memory = 2 * gib,
            .processes = 4096};
}

Fd Template::fork_worker() {
    if (!is_running()) throw std::runtime_error{"the template ended"};
    auto [ours, theirs] = packet_socket_pair();
    link_->notify(ForkWorker{std::move(theirs)});
    return std::move(ours);
}

void Template::fail(const std::string& reason) {
    if (fault_.empty()) fault_ = reason;
    retire();
    post(changed_);
}

}  // namespace cordon::spawnd
