#include "spawnd/worker.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>

#include "common/io.hpp"
#include "common/launch_paths.hpp"
#include "spawnd/child.hpp"
#include "spawnd/disks.hpp"

namespace cordon::spawnd {
namespace {

using namespace std::chrono_literals;

// A warm-up costs more CPU time than it saves, so it is only for a core that no job needs. Jobs
// with a size yield theirs.
int workers_at_work = 0;
int yielding_at_work = 0;

WarmUp choose_warm_up() {
    if (workers_at_work >= ::get_nprocs()) return WarmUp::never;
    return yielding_at_work > 0 ? WarmUp::at_once : WarmUp::when_idle;
}

// collectd owns these directories, so no link in them is followed.
Fd input_mount(const StagingId& id) {
    constexpr int flags = O_PATH | O_DIRECTORY;
    const Fd staging = open_at(open_path(paths::state, flags), "staging", flags);
    return read_only_mount(open_at(staging, id.str(), flags).get(), "",
                           MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC);
}

struct stat status_of(const Fd& file) {
    struct stat status {};
    check(::fstat(file.get(), &status), "examine a sandbox's file system");
    return status;
}

// A disk is larger than its room, and init has taken up the difference. It must be the one that
// init was given, since it will be shut down.
void verify_room(const Fd& directory, Room room, dev_t disk) {
    const struct statfs facts = facts_of(directory);
    const bool is_ours =
        disk != 0 ? status_of(directory).st_dev == disk : facts.f_type == TMPFS_MAGIC;
    if (!is_ours || facts.f_blocks == 0 || facts.f_bavail * facts.f_bsize > room.bytes ||
        facts.f_files == 0 || facts.f_ffree > room.inodes) {
        throw std::runtime_error{"the kernel did not take the size of a sandbox's file system"};
    }
}

void verify_confinement(const Process& job, std::uint32_t uid) {
    const std::string status = read_text(job.proc_file("status"));
    const auto require = [&](const char* key, const std::string& value) {
        if (status.find(fmt::format("\n{}:\t{}\n", key, value)) == std::string::npos)
            throw std::runtime_error{fmt::format("the job process has the wrong {}", key)};
    };
    for (const char* key : {"Uid", "Gid"}) require(key, fmt::format("{0}\t{0}\t{0}\t{0}", uid));
    for (const char* key : {"CapPrm", "CapBnd"}) require(key, std::string(16, '0'));
    require("NoNewPrivs", "1");
    require("Seccomp", "2");
}

}  // namespace

Worker::Worker(std::shared_ptr<Template> source, Upstream& collectd, std::function<void()> changed)
    : source_{std::move(source)},
      collectd_{collectd},
      changed_{std::move(changed)},
      uid_{source_->lend_job_uid()} {}

Worker::~Worker() {
    if (counted_in_ != nullptr) --*counted_in_;
    if (init_ && !cgroup_) stop_scope(scope());
    if (staging_) collectd_.link().notify(DropStaging{*staging_});
}

StagingId Worker::put_to_work() {
    counted_in_ = source_->spec().size.empty() ? &workers_at_work : &yielding_at_work;
    ++*counted_in_;
    return std::exchange(staging_, std::nullopt).value();
}

void Worker::start() {
    const bool imports = !source_->has_forked || !source_->spec().guest.empty();
    deadline_ = Source::after(imports ? 300s : 20s, [this] {
        if (link_ && !init_) source_->fail(fault("the template does not answer"));
        fail(fault("a sandbox was not ready in time"));
    });
    // It lasts until the answer, so that it drops the directory if it is no longer wanted.
    collectd_.link().call(MakeStaging{},
                          [self = shared_from_this(), next = step(&Worker::make_disks)](
                              Result<Staging> made) { next(std::move(made)); });
}

void Worker::make_disks(const Staging& staging) {
    staging_ = staging.id;
    if (source_->spec().scratch.disk == 0) return fork(std::nullopt);
    link_ = Link::open(fork_child(serve_disks), "the maker of disks");
    link_->call(MakeDisks{source_->spec(), *uid_}, step(&Worker::fork));
}

void Worker::fork(std::optional<Disks> disks) {
    disks_ = std::move(disks);
    if (disks_) devices_ = {status_of(disks_->output).st_dev, status_of(disks_->scratch).st_dev};
    link_ = Link::open(source_->fork_worker(), "a sandbox");
    own_inputs_ = input_mount(staging_.value());
    const struct stat store = status_of(own_inputs_);
    link_->call(StartWorker{*uid_, store.st_uid, store.st_gid}, step(&Worker::enter_scope));
    link_->on_close([this] {
        fail(fault(link_->end_or(
            "a sandbox ended before it had a job; cordon-jobs.slice may be at a cap")));
    });
}

void Worker::enter_scope(WorkerStarted started) {
    source_->has_forked = true;
    init_.emplace(std::move(started.init));
    job_.emplace(std::move(started.job));
    // Where the store's file system cannot map ids, inputs in /mnt/data cannot be changed.
    mount_attr ids{MOUNT_ATTR_IDMAP, 0, 0, static_cast<unsigned>(started.store_as_job.get())};
    ::mount_setattr(own_inputs_.get(), "", AT_EMPTY_PATH, &ids, sizeof ids);
    start_scope(scope(), {init_->pid(), job_->pid()}, step(&Worker::prepare));
}

void Worker::prepare() {
    cgroup_.emplace(scope(), read_text(job_->proc_file("cgroup")));
    link_->call(PrepareWorker{source_->init_uid(), *uid_, input_mount(staging_.value()),
                              std::move(own_inputs_), source_->spec(), choose_warm_up(),
                              std::exchange(disks_, {})},
                step(&Worker::verify));
}

void Worker::verify(WorkerReady ready) {
    verify_room(ready.output_directory, source_->spec().output, devices_.first);
    verify_room(ready.scratch_directory, source_->spec().scratch, devices_.second);
    verify_confinement(*job_, *uid_);
    ready_ = std::move(ready);
    deadline_ = {};
    post(changed_);
}

void Worker::give_up_room() {
    const WorkerReady last = std::move(descriptors());
    discard_disk(last.output_directory);
    discard_disk(last.scratch_directory);
}

std::uint8_t Worker::gauges() const {
    std::uint8_t guest = 0;
    if (ready_->guest_gauges)
        check(::pread(ready_->guest_gauges->get(), &guest, 1, 0), "read gauges");
    return guest | room_gauges(ready_->output_directory, ready_->scratch_directory);
}

Scope Worker::scope() const {
    return {fmt::format("cordon-job-{}.scope", *uid_), source_->spec()};
}

void Worker::fail(const std::exception_ptr& error) {
    if (!error_) error_ = error;
    post(changed_);
}

}  // namespace cordon::spawnd
