// PID 1 of one job. It furnishes the sandbox, hands the job process its code, and reports how that
// ended. It exits as soon as spawnd's socket closes, and the kernel then kills the whole job.

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <sys/fsuid.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <array>
#include <chrono>

#include "common/channel.hpp"
#include "common/io.hpp"
#include "common/protocol/step_folders.hpp"
#include "common/steps.hpp"
#include "worker/confine/handshake.hpp"
#include "worker/init/data_view.hpp"
#include "worker/init/ending.hpp"
#include "worker/init/furnish.hpp"
#include "worker/init/outputs.hpp"
#include "worker/init/shim.hpp"
#include "worker/init/step.hpp"

namespace cordon::worker {
namespace {

constexpr gid_t named_gid = 1000;  // the one in every image's /etc/group

// Returns the read end. The job must own its pipes to reopen them as /dev/stdout and /dev/stderr.
Fd make_stream(std::uint32_t uid, Fd& write_end) {
    std::array<int, 2> ends{};
    check(::pipe2(ends.data(), O_CLOEXEC), "make a pipe");
    write_end.reset(ends[1]);
    check(::fchown(ends[0], uid, uid), "give a pipe to the job");
    return Fd{ends[0]};
}

IdMap map_id(std::uint32_t inside, std::uint32_t outside) {
    const std::string line = std::to_string(inside) + " " + std::to_string(outside) + " 1";
    IdMap map{};
    map.fill(' ');
    line.copy(map.data(), map.size());
    return map;
}

// Unlike 0, 1 also keeps the kernel from piping a job's memory to the host's crash logger. But sudo
// sets a hard limit of 0, which nothing in a container may raise.
std::uint64_t choose_core_size() {
    rlimit inherited{};
    check(::getrlimit(RLIMIT_CORE, &inherited), "read the limit on core dumps");
    if (inherited.rlim_max > 0) return 1;
    if (read_whole(open_path("/proc/sys/kernel/core_pattern", O_RDONLY)).starts_with('|')) {
        throw std::runtime_error{
            "spawnd's hard core limit is 0, which would let the host's crash logger read a job's "
            "memory: an admin must make it 1, in a container with `--ulimit core=1`"};
    }
    return 0;
}

void confine_job(const Fd& job, const PrepareWorker& plan, std::uint64_t core_size,
                 WorkerReady& ready) {
    Confinement confinement{plan.job_uid,
                            plan.spec.host_limits.open_files,
                            plan.spec.host_limits.file_size,
                            core_size,
                            map_id(plan.job_uid, plan.job_uid),
                            map_id(named_gid, plan.job_uid),
                            static_cast<std::uint8_t>(plan.warm_up)};
    Fd output;
    Fd error;
    ready.standard_output = make_stream(plan.job_uid, output);
    ready.standard_error = make_stream(plan.job_uid, error);
    Rights<2> control{.descriptors = {output.get(), error.get()}};
    iovec part{&confinement, sizeof confinement};
    const msghdr message{.msg_iov = &part,
                         .msg_iovlen = 1,
                         .msg_control = &control,
                         .msg_controllen = sizeof control};
    check(::sendmsg(job.get(), &message, MSG_NOSIGNAL), "reach the job process");

    std::string answer(128, '\0');
    answer.resize(check(::read(job.get(), answer.data(), answer.size()), "hear the job process"));
    if (answer.size() != 1) throw std::runtime_error{"the job process could not: " + answer};
}

// The job's effective uid lets init kill the job and open its files with no capability. Its real
// and saved ones differ, so the job can neither signal nor trace init.
void drop_privileges(const PrepareWorker& plan) {
    check(::setgroups(0, nullptr), "drop groups");
    check(::setresgid(plan.init_uid, plan.init_uid, plan.init_uid), "drop the gid");
    check(::setresuid(plan.init_uid, plan.job_uid, plan.init_uid), "drop the uid");
}

// Answers spawnd's next request with what `work` returns, or with why it failed.
template <class Request, class Work>
void answer(const Fd& spawnd, Work work) {
    std::optional<Packet> request = receive_packet(spawnd);
    if (!request) ::_exit(EXIT_SUCCESS);
    const std::uint32_t serial = request->serial;
    try {
        send_packet(spawnd, encode(work(decode<Request>(std::move(*request))), reply_kind, serial));
    } catch (const std::exception& error) {
        send_packet(spawnd, encode(Failure{"unavailable", error.what()}, failure_kind, serial));
        throw;
    }
}

struct Furnished {
    PrepareWorker plan;
    Fd output_tmpfs;
    Fd step_tmpfs;  // only in a session

    // The job process is then a microVM's shim.
    [[nodiscard]] bool has_guest() const { return !plan.spec.guest.empty(); }
};

Furnished prepare(const Fd& spawnd, const Fd& job) {
    answer<StartWorker>(spawnd, [](const StartWorker& ids) {
        return WorkerStarted{open_process(::getpid()), open_process(job_pid),
                             make_owners_namespace(ids)};
    });
    Furnished made;
    answer<PrepareWorker>(spawnd, [&](PrepareWorker asked) {
        const PrepareWorker& plan = made.plan = std::move(asked);
        const std::uint64_t core_size = choose_core_size();
        made.output_tmpfs = mount_output(plan);
        WorkerReady ready{.output_directory = open_path("/work/output", O_RDONLY | O_DIRECTORY),
                          .scratch_directory = mount_scratch(plan)};
        mount_the_rest(plan);
        // The inputs come later. The overlay would remember any name that was looked up before.
        mount_data_view(plan.own_inputs, made.output_tmpfs, plan.job_uid);
        start_loopback();
        if (plan.spec.proxy) ready.proxy_listener = listen_as_proxy();
        confine_job(job, plan, core_size, ready);
        if (made.has_guest()) {
            const auto guest = decode<GuestPlan>({.body = plan.spec.guest});
            ready.guest_gauges = ask(job, BootGuest{guest, plan.spec.proxy}).gauges;
        }
        return ready;
    });
    return made;
}

// Only now is it known whether the job is a step. Nothing of the job's has been read yet.
void complete(Furnished& made) {
    PrepareWorker& plan = made.plan;
    if (is_step()) {
        made.step_tmpfs = mount_room_for_state(plan.job_uid);
        if (!made.has_guest()) mount_session(plan.own_inputs, made.output_tmpfs, plan.job_uid);
    }
    drop_privileges(plan);
    plan.input_mount.reset();
    plan.own_inputs.reset();
    plan.disks.reset();
}

// Returns once `awaited` is readable, and exits if `fatal` is first.
void await(const Fd& awaited, const Fd& fatal) {
    std::array<pollfd, 2> both{{{awaited.get(), POLLIN}, {fatal.get(), POLLIN}}};
    check(TEMP_FAILURE_RETRY(::poll(both.data(), both.size(), -1)), "wait");
    if (both[1].revents != 0) ::_exit(EXIT_SUCCESS);
}

// Writes the script where the job cannot change it, and tells the runner its language and name.
void release(const Fd& program, const Fd& job) {
    const std::string text = read_whole(program, large_message);
    const std::size_t name_at = text.find('\n') + 1;
    const std::size_t code_at = text.find('\n', name_at) + 1;
    const std::string name = text.substr(name_at, code_at - 1 - name_at);
    if (code_at == 0 || name.find('/') != std::string::npos) throw ProtocolError{"a bad program"};

    ::setfsuid(::getuid());
    write_whole(open_path("/work/code/" + name, O_WRONLY | O_CREAT | O_EXCL, 0555),
                std::string_view{text}.substr(code_at));
    ::setfsuid(::geteuid());
    write_whole(job, std::string_view{text}.substr(0, code_at));
}

JobExited finish(int wait_status, Furnished& made) {
    const Fd& output_tmpfs = made.output_tmpfs;
    const auto started = std::chrono::steady_clock::now();
    JobExited report{.wait_status = wait_status};
    kill_the_rest(output_tmpfs, report);
    if (made.step_tmpfs) make_readable(Fd{}, step_folders::after);
    if (made.step_tmpfs && !made.has_guest()) {
        if (!note_working_directory(made.step_tmpfs)) made.step_tmpfs.reset();
        gather_changes(output_tmpfs, step_changes_folder,
                       std::string{step_folders::before} + '/' + step_folders::data);
    } else {
        gather_changes(output_tmpfs, changes_folder, "/work/input");
    }
    make_readable(output_tmpfs, output_folder);
    if (made.step_tmpfs) report.step_directory = std::move(made.step_tmpfs);
    report.value = open_value();
    report.teardown_us =
        (std::chrono::steady_clock::now() - started) / std::chrono::microseconds{1};
    return report;
}

void run() {
    // Among them is the journal, which no word of a job may reach.
    check(::close_range(0, spawnd_socket_number - 1, 0), "close the template's descriptors");
    const Fd spawnd{spawnd_socket_number};
    const Fd job{job_socket_number};

    Furnished made = prepare(spawnd, job);
    const Fd farewells = listen_for_farewell();
    await(spawnd, job);
    const Fd program = receive<ReleaseJob>(spawnd).program;
    JobExited report;
    if (const auto error = attempt([&] { complete(made); })) {
        report.fault = message_of(error);
    } else {
        release(program, job);
        report = finish(await_main_process(spawnd, farewells), made);
        if (made.has_guest()) take_guests_ending(job, report);
    }
    send(spawnd, std::move(report));
    receive_packet(spawnd);  // stay, or the cgroup would go before spawnd has read its counters
}

}  // namespace
}  // namespace cordon::worker

int main() {
    try {
        cordon::worker::run();
        return EXIT_SUCCESS;
    } catch (const std::exception&) {
        return EXIT_FAILURE;  // spawnd sees the socket close
    }
}
