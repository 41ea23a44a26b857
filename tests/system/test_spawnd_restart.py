"""What spawnd keeps when it crashes, and what it does not."""

import os
import signal
import subprocess

from harness import wait_until
from harness.jobs import RunningJob, output_of, pids_of_job, processes_in

# A job has the hash seed of its template.
TEMPLATES_MARK = "print(hash('a'))"

# PTRACE_SEIZE with PTRACE_O_TRACEEXIT holds a killed process where it is, as a hung disk would.
HOLD_AT_EXIT = ("import ctypes, sys; "
                "assert ctypes.CDLL(None).ptrace(0x4206, int(sys.argv[1]), None, 0x40) == 0; "
                "print(flush=True); sys.stdin.read()")


def deposits(stack):
    return int(stack.systemctl("show", "--value", "-pNFileDescriptorStore", "cordon-spawnd"))


def test_templates_outlive_crashes_and_keep_to_their_tenants(stack, tenant):
    clients = [tenant().client(), tenant().client()]
    marks = [output_of(client, TEMPLATES_MARK) for client in clients]
    assert marks[0] != marks[1]
    for _ in range(2):
        stack.kill("spawnd")
        assert [output_of(client, TEMPLATES_MARK) for client in clients] == marks


def test_a_kept_template_does_not_keep_its_old_limits(stack, tenant):
    user = tenant("limits.open_files = 200")
    client = user.client()
    assert output_of(client, "ulimit -n", language="bash") == "200\n"
    stack.write_policy(user.policy_file, f"users = [{user.uid}]\nlimits.open_files = 100",
                       reload=False)
    stack.kill("spawnd")
    assert output_of(client, "ulimit -n", language="bash") == "100\n"


def test_a_kept_template_still_ends_when_idle_or_with_the_service(fresh_stack):
    def nothing_is_left():
        scopes = fresh_stack.systemctl("list-units", "--all", "--no-legend", "cordon-*.scope")
        return not scopes and deposits(fresh_stack) == 0

    with fresh_stack.client() as client:
        output_of(client, "print(1)")
        fresh_stack.kill("spawnd")
        wait_until(lambda: deposits(fresh_stack) == 1, "the first deposit to go")
        assert len(processes_in(fresh_stack, "cordon-template-")) == 1
        fresh_stack.systemctl("restart", "cordon-spawnd")
        wait_until(nothing_is_left, "the template to end with the service")

        output_of(client, "print(1)")
        fresh_stack.write_policy("defaults.toml", "host.template_idle = '1s'", reload=False)
        fresh_stack.kill("spawnd")
        wait_until(nothing_is_left, "the idle template to end")


def test_a_template_that_died_along_with_spawnd_is_replaced(fresh_stack):
    with fresh_stack.client() as client:
        mark = output_of(client, TEMPLATES_MARK)
        [scope] = processes_in(fresh_stack, "cordon-template-")
        fresh_stack.kill("spawnd", signal.SIGSTOP)
        fresh_stack.systemctl("stop", scope)
        fresh_stack.kill("spawnd")
        assert output_of(client, TEMPLATES_MARK) != mark


def test_an_upgrade_ends_the_templates_that_a_crash_would_keep(fresh_stack):
    with fresh_stack.client() as client:
        mark = output_of(client, TEMPLATES_MARK)
        [(scope, pids)] = processes_in(fresh_stack, "cordon-template-").items()
        for pid in pids:  # so that it cannot end by itself
            os.kill(pid, signal.SIGSTOP)
        program = os.readlink(f"/proc/{fresh_stack.daemon_pid('spawnd')}/exe")
        fresh_stack.inside("cp", "--preserve", program, f"{program}.new")
        fresh_stack.inside("mv", f"{program}.new", program)
        fresh_stack.kill("spawnd")
        assert output_of(client, TEMPLATES_MARK) != mark
        wait_until(lambda: scope not in processes_in(fresh_stack, "cordon-template-"))


def lend_uids_from_the_same_start(stack):
    """So that a new spawnd first tries the uid of the last one's first job."""
    stack.add_library("no-chance.so", "unsigned arc4random(void) { return 0; }")
    drop_in = stack.root / "run/systemd/system/cordon-spawnd.service.d/no-chance.conf"
    drop_in.parent.mkdir(parents=True)
    drop_in.write_text("[Service]\nEnvironment=LD_PRELOAD=/usr/lib/no-chance.so\n")
    stack.systemctl("daemon-reload")
    stack.systemctl("restart", "cordon-spawnd")


def test_a_tree_that_will_not_die_keeps_its_uid_through_a_crash(fresh_stack):
    impatient = fresh_stack.root / "run/systemd/system/cordon-job-.scope.d/impatient.conf"
    impatient.parent.mkdir(parents=True)
    impatient.write_text("[Scope]\nTimeoutStopSec=100ms\n")
    lend_uids_from_the_same_start(fresh_stack)
    with fresh_stack.client() as client:
        job = RunningJob(fresh_stack, client)
        scope = f"cordon-job-{job.uid}.scope"

        def take_the_scope():
            return fresh_stack.inside("systemd-run", "--scope", f"--unit={scope}", "true",
                                      check=False)

        with subprocess.Popen(["/usr/bin/python3", "-c", HOLD_AT_EXIT, str(job.pid)],
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
            assert holder.stdout.readline()
            fresh_stack.kill("spawnd")
            wait_until(lambda: "Failed with result 'timeout'" in fresh_stack.journal("-u", scope),
                       "systemd to give up on the scope")
            assert int(output_of(client, "import os; print(os.getuid())")) != job.uid
            assert scope in fresh_stack.journal("_COMM=cordon-spawnd")  # it did try that uid
            assert job.pid in pids_of_job(fresh_stack, job.uid)
            assert "already" in take_the_scope().stderr
        wait_until(lambda: take_the_scope().returncode == 0, "the uid to be free")
