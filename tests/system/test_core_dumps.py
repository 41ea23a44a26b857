"""No memory of a job or a daemon reaches a file or the host's crash logger."""

import subprocess
import sys
from pathlib import Path

import pytest
from harness import Stack
from harness.jobs import output_of, processes_in

PATTERN = Path("/proc/sys/kernel/core_pattern")
CRASH = "import ctypes; ctypes.string_at(0)"

# Changing the real pattern would change it for the whole host.
SHOW_A_LOGGER = f"""
import ctypes, os, sys
libc = ctypes.CDLL(None)
assert libc.setns(os.open(f"/proc/{{sys.argv[1]}}/ns/mnt", os.O_RDONLY), 0) == 0
os.write(os.open("/tmp/pattern", os.O_WRONLY | os.O_CREAT), b"|/usr/bin/logger")
os.chmod("/tmp/pattern", 0o644)
assert libc.mount(b"/tmp/pattern", b"{PATTERN}", None, 4096, None) == 0
"""


@pytest.fixture(scope="module")
def limit():
    """Under sudo, only a root with CAP_SYS_RESOURCE can have 1."""
    return int(subprocess.run(["prlimit", "--core=1", "true"], capture_output=True).returncode == 0)


@pytest.fixture(scope="module")
def stack_under_limit_0():
    with Stack() as stack:
        drop_in = stack.root / "run/systemd/system/cordon-spawnd.service.d/core.conf"
        drop_in.parent.mkdir(parents=True)
        drop_in.write_text("[Service]\nLimitCORE=0\n")
        stack.systemctl("daemon-reload")
        stack.systemctl("restart", "cordon-spawnd")
        yield stack


@pytest.mark.parametrize("daemon", ["brokerd", "collectd", "egressd", "spawnd"])
def test_no_daemon_can_dump_core_even_into_a_pipe(stack, limit, daemon):
    pid = stack.daemon_pid(daemon)
    limits = " ".join(Path(f"/proc/{pid}/limits").read_text().split())
    assert f"Max core file size {limit} {limit} " in limits  # which its children inherit
    assert Path(f"/proc/{pid}/mem").stat().st_uid == 0  # how the kernel shows "not dumpable"


def test_core_dumps_stay_off(client, limit):
    code = ("import resource as r; r.setrlimit(r.RLIMIT_CORE, (0, 0)); "
            "print(*r.getrlimit(r.RLIMIT_CORE))")
    assert output_of(client, code) == f"{limit} {limit}\n"
    job = client.run(CRASH)
    assert (job["status"], job["signal"], job["artifacts"]) == ("signaled", 11, [])


@pytest.mark.skipif(PATTERN.read_text().startswith("|"), reason="this host has a crash logger")
def test_a_hard_limit_of_0_will_do_without_a_crash_logger(stack_under_limit_0):
    with stack_under_limit_0.client() as client:
        assert output_of(client, "ulimit -Hc", language="bash") == "0\n"
        job = client.run(CRASH)
    assert (job["status"], job["signal"], job["artifacts"]) == ("signaled", 11, [])


def test_a_hard_limit_of_0_refuses_jobs_beside_a_crash_logger(stack_under_limit_0):
    with stack_under_limit_0.tenant().client() as client:
        client.run("pass")
        for pids in processes_in(stack_under_limit_0, "cordon-template-").values():
            subprocess.run([sys.executable, "-c", SHOW_A_LOGGER, str(pids[0])], check=True)
        jobs = (client.run("print('ran')") for _ in range(5))  # up to four were prepared before
        job = next(job for job in jobs if job["status"] != "ok")
    assert (job["status"], job["stdout"]) == ("sandbox_error", "")
    assert "crash logger" in job["hint"] and "--ulimit core=1" in job["hint"]
