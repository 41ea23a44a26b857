#include "spawnd/scope.hpp"

#include <systemd/sd-bus.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <map>

#include "common/disk.hpp"
#include "common/launch_paths.hpp"
#include "common/log.hpp"

namespace cordon::spawnd {
namespace {

constexpr const char* systemd_name = "org.freedesktop.systemd1";
constexpr const char* systemd_path = "/org/freedesktop/systemd1";
constexpr const char* manager = "org.freedesktop.systemd1.Manager";
constexpr const char* local_name = "org.freedesktop.DBus.Local";

sd_bus* bus = nullptr;
std::map<std::string, Then<>> awaited_jobs;  // by the path of systemd's job

Result<Done> refused(const std::string& reason) {
    return fault("systemd did not start the scope: " + reason);
}

int on_job_removed(sd_bus_message* signal, void* /*data*/, sd_bus_error* /*error*/) noexcept {
    const char* path = nullptr;
    const char* result = nullptr;
    if (sd_bus_message_read(signal, "uoss", nullptr, &path, nullptr, &result) < 0) return 0;
    if (auto job = awaited_jobs.extract(path)) {
        job.mapped()(std::string_view{result} == "done" ? Result<Done>{Done{}} : refused(result));
    }
    return 0;
}

int on_reply(sd_bus_message* reply, void* data, sd_bus_error* /*error*/) noexcept {
    const std::unique_ptr<Then<>> started{static_cast<Then<>*>(data)};
    const char* path = nullptr;
    if (const sd_bus_error* error = sd_bus_message_get_error(reply)) {
        (*started)(refused(error->message != nullptr ? error->message : error->name));
    } else if (sd_bus_message_read(reply, "o", &path) > 0) {
        awaited_jobs[path] = std::move(*started);
    }
    return 0;
}

int on_disconnected(sd_bus_message* /*signal*/, void* /*data*/, sd_bus_error* /*error*/) noexcept {
    bus = sd_bus_unref(bus);
    log::warning("lost the system bus (dbus); running jobs go on, and new ones need it back");
    for (const auto& [path, started] : std::exchange(awaited_jobs, {}))
        started(refused("dbus was restarted"));
    return 0;
}

// Connects on demand, and waits for nothing: running jobs need their clock, but no bus.
sd_bus* system_bus() {
    if (bus != nullptr) return bus;
    check_sd(sd_bus_open_system(&bus), "connect to the system bus");
    check_sd(sd_bus_attach_event(bus, event_loop(), 0), "watch the system bus");
    const auto listen = [](const char* sender, const char* interface, const char* name,
                           auto heard) {
        check_sd(sd_bus_match_signal_async(bus, nullptr, sender, nullptr, interface, name, heard,
                                           nullptr, nullptr),
                 name);
    };
    listen(systemd_name, manager, "JobRemoved", on_job_removed);
    listen(local_name, local_name, "Disconnected", on_disconnected);
    return bus;
}

// A slice for each tenant shares the CPU out between tenants, and not between their jobs. Jobs
// with a size are all in one more, of a low weight, whose name no tenant can have.
std::string slice_of(std::string tenant) {
    std::replace(tenant.begin(), tenant.end(), '-', '.');  // a dash would nest slices
    return "cordon-jobs-" + tenant + ".slice";
}

void append_properties(sd_bus_message* call, const SandboxSpec& spec,
                       const std::vector<pid_t>& pids) {
    const JobLimits& limits = spec.host_limits;
    const auto set = [call](const char* name, const char* type, auto... values) {
        check_sd(sd_bus_message_append(call, "(sv)", name, type, values...), name);
    };
    check_sd(sd_bus_message_open_container(call, 'a', "(sv)"), "describe a scope");
    for (const pid_t pid : pids) set("PIDs", "au", 1, pid);
    set("Slice", "s", slice_of(spec.size.empty() ? spec.tenant : "with:size").c_str());
    set("Description", "s", "Cordon sandbox");
    set("DefaultDependencies", "b", 0);
    set("CollectMode", "s", "inactive-or-failed");
    set("KillSignal", "i", SIGKILL);
    set("OOMPolicy", "s", "continue");  // spawnd must read the counters before the scope goes
    set("MemoryMax", "t", limits.memory);
    set("MemorySwapMax", "t", std::uint64_t{0});
    set("TasksMax", "t", limits.processes);
    set("CPUQuotaPerSecUSec", "t", static_cast<std::uint64_t>(std::llround(limits.cpus * 1e6)));
    for (const char* place : {paths::state, spec.image.c_str(), paths::scratch}) {
        if (limits.io == 0 || (place == paths::scratch && spec.scratch.disk == 0)) break;
        if (!is_on_one_block_device(place)) {
            throw std::runtime_error{
                "limits.io needs the store, the image and scratch each on one block device, "
                "which ZFS and NFS are not; see `cordon doctor`"};
        }
        set("IOReadBandwidthMax", "a(st)", 1, place, limits.io);
        if (spec.scratch.disk != 0) set("IOWriteBandwidthMax", "a(st)", 1, place, limits.io);
    }
    check_sd(sd_bus_message_close_container(call), "describe a scope");
}

}  // namespace

void start_scope(const Scope& scope, const std::vector<pid_t>& pids, Then<> started) {
    sd_bus_message* call = nullptr;
    check_sd(sd_bus_message_new_method_call(system_bus(), &call, systemd_name, systemd_path,
                                            manager, "StartTransientUnit"),
             "address systemd");
    const std::shared_ptr<sd_bus_message> owner{call, sd_bus_message_unref};
    check_sd(sd_bus_message_append(call, "ss", scope.name.c_str(), "fail"), "name a scope");
    append_properties(call, scope.spec, pids);
    check_sd(sd_bus_message_append(call, "a(sa(sv))", 0), "describe a scope");

    auto pending = std::make_unique<Then<>>(std::move(started));
    check_sd(sd_bus_call_async(bus, nullptr, call, on_reply, pending.get(), 0), "call systemd");
    static_cast<void>(pending.release());  // on_reply() owns it now
}

void stop_scope(const Scope& scope) noexcept try {
    sd_bus_call_method_async(system_bus(), nullptr, systemd_name, systemd_path, manager, "StopUnit",
                             nullptr, nullptr, "ss", scope.name.c_str(), "replace");
} catch (const std::exception& error) {
    log::warning(error.what());
}

}  // namespace cordon::spawnd
