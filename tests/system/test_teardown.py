"""A job's tree ends with the job, and spawnd's pool recovers from the loss of its parts."""

import os
import signal
import subprocess

import pytest
from harness import wait_until
from harness.jobs import RunningJob, output_of, pids_of_job, processes_in, status_of
from harness.processor import call_number

HIDE = """
import os, signal, time
def hide(stop):
    if os.fork() == 0:
        os.setsid()
        if os.fork() == 0:
            for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
                signal.signal(number, signal.SIG_IGN)
            os.write(hidden, b"x")
            if stop: os.kill(os.getpid(), signal.SIGSTOP)
            while True: time.sleep(600)
        os._exit(0)
    os.read(wait, 1)
    os.wait()
wait, hidden = os.pipe()
hide(stop=False); hide(stop=True)
"""


def test_nothing_outlives_a_job_that_exits(stack, client):
    uid = int(output_of(client, HIDE + "print(os.getuid())"))
    assert len(pids_of_job(stack, uid)) <= 1  # at most init, on its way out
    wait_until(lambda: str(uid) not in stack.systemctl("list-units", "--all", "cordon-job-*"),
               "the scope to go")


def test_nothing_outlives_a_cancelled_job(stack, client):
    with RunningJob(stack, client, HIDE) as job:
        assert len(pids_of_job(stack, job.uid)) == 4
    assert client.finish(job.id)["status"] == "cancelled"
    assert pids_of_job(stack, job.uid) == []


def test_a_job_that_stops_itself_or_keeps_moving_still_times_out(client):
    for code in ("import os; os.kill(os.getpid(), 19)",
                 "import os\nif os.fork(): __import__('time').sleep(600)\n"
                 "while os.fork() == 0: pass\nos._exit(0)"):
        assert client.run(code, timeout_seconds=1)["status"] == "timeout"


def test_a_background_writer_marks_the_outputs(client):
    job = client.run("exec 3> log.txt; echo a >&3; sleep 600 &", language="bash")
    assert job["artifacts"][0]["maybe_incomplete"]
    job = client.run("echo a > log.txt; sleep 600 &", language="bash")
    assert "maybe_incomplete" not in job["artifacts"][0]


def test_a_file_that_only_the_dead_have_open_is_complete(client):
    job = client.run("import ctypes, mmap, os, subprocess\n"
                     "file = os.open('a.bin', os.O_RDWR | os.O_CREAT); os.write(file, b'ab')\n"
                     "mapped = mmap.mmap(file, 2)\n"
                     "ctypes.pythonapi.Py_IncRef(ctypes.py_object(mapped))\n"
                     "subprocess.Popen(['sleep', '600']); mapped[0] = ord('x')")
    assert "maybe_incomplete" not in job["artifacts"][0]
    assert client.read(job["artifacts"][0]["file_id"]) == b"xb"


FAREWELL = """
import ctypes, socket, threading, time
def exit_later():
    time.sleep(0.3)
    __import__("os")._exit(5)
def farewell():
    socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b"\\0", "\\0cordon-farewell")
"""


@pytest.mark.parametrize("code", [
    "farewell(); exit_later()",
    "threading.Thread(target=lambda: (time.sleep(0.1), farewell(), exit_later())).start()\n"
    f"ctypes.CDLL(None).syscall({call_number('exit')}, 0)  # exit() of the first thread alone"],
    ids=["all", "a thread"])
def test_a_job_that_says_farewell_has_not_ended_while_it_can_run(client, code):
    job = client.run(FAREWELL + code)
    assert (job["status"], job["exit_code"]) == ("error", 5), job


def test_outputs_that_the_job_locked_are_still_collected(client):
    job = client.run("mkdir d; echo a > d/a.txt; chmod 0 d/a.txt d .", language="bash")
    assert [client.read(file["file_id"]) for file in job["artifacts"]] == [b"a\n"]


def test_a_tree_that_will_not_die_keeps_its_slot_and_raises_an_alarm(stack, tenant):
    client = tenant("[limits]\nconcurrent_jobs = 1").client()
    # A PID namespace cannot end while a parent outside it fails to reap a child inside.
    hold = ("import ctypes, os, sys; "
            "assert ctypes.CDLL(None).setns(os.open(sys.argv[1], 0), 0) == 0; "
            "os.fork() or os._exit(0); print(flush=True); sys.stdin.read()")
    with RunningJob(stack, client) as job:
        holder = subprocess.Popen(["/usr/bin/python3", "-c", hold, f"/proc/{job.pid}/ns/pid"],
                                  stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert holder.stdout.readline()
    with holder:
        assert client.finish(job.id)["status"] == "cancelled"
        assert "will not die" in stack.journal("--priority=alert", f"CORDON_JOB={job.id}")
        waiting = client.start("print(1)")
        with stack.client() as other:
            assert output_of(other, "print(1)") == "1\n"  # which came later
        assert client.call("get_job", job_id=waiting, wait_seconds=0)["status"] == "queued"
        holder.communicate()
    assert client.finish(waiting)["status"] == "ok"


def test_each_daemon_stops_cleanly_in_the_middle_of_its_work(fresh_stack):
    client = fresh_stack.tenant("egress.allow = ['https://listed.test']").client()
    with client:
        for daemon in ["egressd", "spawnd", "collectd", "brokerd"]:
            with RunningJob(fresh_stack, client):
                wait_until(lambda: "ready_workers 0" not in fresh_stack.cordon("metrics").stdout)
                fresh_stack.systemctl("restart", f"cordon-{daemon}")
    assert "Failed with result" not in fresh_stack.journal()


def test_losing_a_template_or_its_workers_loses_no_job(fresh_stack):
    with fresh_stack.client() as client, RunningJob(fresh_stack, client) as job:
        for scope, pids in processes_in(fresh_stack, "cordon-").items():
            if scope.endswith(".scope") and job.pid not in pids:
                for pid in pids:
                    if status_of(pid)["Name"] == ["python3"]:
                        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: "could not prepare" in fresh_stack.journal(), "spawnd to notice")
        assert output_of(client, "print(1)") == "1\n"
        assert client.call("get_job", job_id=job.id, wait_seconds=0)["status"] == "running"


def test_a_scope_that_never_held_a_process_does_not_stay(fresh_stack):
    def make_empty_scope(name):
        """Of a zombie, as when a sandbox is killed just as its scope starts."""
        fresh_stack.inside("python3", "-c", """if True:
            import os, subprocess, sys
            child = os.fork() or os._exit(0)
            os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
            subprocess.check_call(["busctl", "call", "org.freedesktop.systemd1",
                "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager",
                "StartTransientUnit", "ssa(sv)a(sa(sv))", sys.argv[1], "fail",
                "1", "PIDs", "au", "1", str(child), "0"])
            subprocess.check_call(["systemctl", "start", sys.argv[1]])""", name)

    def exists(name):
        return fresh_stack.systemctl("is-active", name, check=False) == "active"

    with fresh_stack.client() as client:
        coming = f"cordon-job-{int(output_of(client, 'id -u', language='bash')) + 9}.scope"
        make_empty_scope(coming)
        assert exists(coming)
        for _ in range(10):
            assert output_of(client, "print(1)") == "1\n"
        wait_until(lambda: not exists(coming), "spawnd to stop the scope")

    make_empty_scope("cordon-job-1.scope")
    assert exists("cordon-job-1.scope")
    fresh_stack.kill("spawnd")
    wait_until(lambda: not exists("cordon-job-1.scope"), "the unit to stop the scope")


def test_templates_are_capped_and_retired_when_idle(fresh_stack):
    def templates():
        return len(processes_in(fresh_stack, "cordon-template-"))

    fresh_stack.write_policy("defaults.toml", "[host]\ntemplates = 1\ntemplate_idle = '3s'")
    tenants = [fresh_stack.tenant() for _ in range(3)]
    started = [(client := tenant.client(), client.start("print(1)")) for tenant in tenants]
    assert [client.finish(job)["stdout"] for client, job in started] == ["1\n"] * 3
    assert templates() <= 2  # one may be on its way out
    wait_until(lambda: not processes_in(fresh_stack, "cordon-job-") and templates() == 0,
               "the idle template to go")
    for tenant in tenants:
        tenant.remove()


def test_a_tenants_request_starts_its_template_and_an_admins_does_not(fresh_stack):
    fresh_stack.cordon("policy", "reload")
    user = fresh_stack.tenant()
    user.cordon("ls")
    wait_until(lambda: "cordon_pool_ready_workers 1" in fresh_stack.cordon("metrics").stdout)
    assert "cordon_pool_templates 1\n" in fresh_stack.cordon("metrics").stdout
