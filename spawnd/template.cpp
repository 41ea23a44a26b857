#include "spawnd/template.hpp"

#include <fmt/core.h>

#include "common/io.hpp"
#include "spawnd/cgroup.hpp"

namespace cordon::spawnd {
namespace {

Rotation& uid_ranges() {
    static Rotation ranges{1024, uids_per_template};
    return ranges;
}

}  // namespace

Template::Template(SandboxSpec spec, Rotation::Lease uid, std::function<void()> changed)
    : spec_{std::move(spec)}, changed_{std::move(changed)}, uid_{std::move(uid)} {}

Template::~Template() {
    if (!running_) stop_scope(scope());
}

std::shared_ptr<Template> Template::start(const SandboxSpec& spec, bool is_bare,
                                          std::function<void()> changed) {
    const Rotation::Lease uid = uid_ranges().lend(spec.first_uid);
    std::shared_ptr<Template> made{new Template{spec, uid, std::move(changed)}};
    made->is_bare = is_bare;
    made->step (&Template::fork)();
    return made;
}

// One that had not finished starting fails here or at its first fork, and is replaced.
std::shared_ptr<Template> Template::resume(KeptTemplate kept, std::function<void()> changed) {
    const Rotation::Lease uid = uid_ranges().take(kept.uid);
    std::shared_ptr<Template> made{new Template{kept.spec, uid, std::move(changed)}};
    made->has_forked = true;
    made->step([&kept](Template& self) {
        self.hold(std::move(kept.init), std::move(kept.socket));
        self.set_running();
    })();
    return made;
}

void Template::fork() {
    auto [ours, theirs] = packet_socket_pair();
    hold(fork_template(spec_, *uid_, theirs), std::move(ours));
    link_->on<TemplateEntered>(step(&Template::map_ids));
}

void Template::hold(Fd init, Fd socket) {
    init_.emplace(duplicate(init));
    link_ = Link::open(duplicate(socket), "a template");
    link_->on_close(
        [this] { fail(fault(link_->end_or("the template ended; spawnd's journal may say why"))); });
    if (!is_bare) deposit_.emplace(KeptTemplate{spec_, *uid_, std::move(init), std::move(socket)});
}

// The template is root in its own user namespace. Every other id there is the host's own.
void Template::map_ids(const TemplateEntered& entered) {
    if (!entered.fault.empty()) throw std::runtime_error{entered.fault};
    const auto map = fmt::format("0 {0} 1\n{1} {1} {2}\n", *uid_, *uid_ + 1, uids_per_template - 1);
    write_text(init_->proc_file("uid_map"), map);
    write_text(init_->proc_file("gid_map"), map);
    start_scope(scope(), {init_->pid()}, step(&Template::let_start));
}

void Template::let_start() {
    set_running();
    if (link_) link_->notify(TemplateMayStart{is_bare});
}

void Template::set_running() {
    const Cgroup verified{scope(), read_text(init_->proc_file("cgroup"))};
    running_ = true;
    post(changed_);
}

void Template::retire() {
    link_.reset();
    deposit_.reset();
}

// Not the tenant's limits: those are for its code, and may be too tight to import pandas.
Scope Template::scope() const {
    const JobLimits limits{.cpus = 2, .memory = std::uint64_t{2} << 30, .processes = 4096};
    return {fmt::format("cordon-template-{}.scope", *uid_),
            {.tenant = spec_.tenant, .host_limits = limits}};
}

Fd Template::fork_worker() {
    if (!is_running()) throw std::runtime_error{"the template ended"};
    auto [ours, theirs] = packet_socket_pair();
    link_->notify(ForkWorker{std::move(theirs)});
    return std::move(ours);
}

void Template::fail(const std::exception_ptr& error) {
    if (!error_) error_ = error;
    retire();
    post(changed_);
}

}  // namespace cordon::spawnd
