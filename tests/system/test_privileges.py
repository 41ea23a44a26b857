"""Who runs as whom, and who may talk to whom."""

import os
import signal
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from harness import wait_until
from harness.jobs import RunningJob, status_of
from rogue_broker import text

CAPABILITY_SETS = ("CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb")
NAMESPACES = ("user", "mnt", "pid", "net", "ipc", "uts", "cgroup")

# Says whether the daemon keeps a connection. Root's is sent a request that root may make.
KNOCK = """
import os, socket, sys
peer = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
peer.connect(sys.argv[1])
try:
    if os.getuid() == 0:
        peer.send(bytes.fromhex(sys.argv[2]))
    peer.settimeout(20)
    print("answered" if peer.recv(4096) else "closed")
except ConnectionError:
    print("closed")
"""


@pytest.mark.parametrize("daemon, user", [
    ("brokerd", "cordon-broker"), ("collectd", "cordon-collect"), ("egressd", "cordon-egress")])
def test_a_daemon_has_its_own_user_and_no_capability(stack, daemon, user):
    stack.systemctl("start", f"cordon-{daemon}")
    status = status_of(stack.daemon_pid(daemon))
    assert status["Uid"] == [str(stack.id_of("passwd", user))] * 4
    assert [int(status[name][0], 16) for name in CAPABILITY_SETS] == [0] * 5
    assert status["NoNewPrivs"] == ["1"]


def test_spawnd_has_one_thread_and_six_capabilities(stack):
    stack.systemctl("start", "cordon-spawnd")
    status = status_of(stack.daemon_pid("spawnd"))
    assert status["Threads"] == ["1"]
    dac_read_search, kill, setgid, setuid, setpcap, sys_admin = 2, 5, 6, 7, 8, 21
    expected = sum(1 << bit for bit in (dac_read_search, kill, setgid, setuid, setpcap, sys_admin))
    assert int(status["CapBnd"][0], 16) == expected


def test_spawnd_reads_the_policy_without_privilege(stack, tenant):
    file = stack.policy_dir / tenant().policy_file
    file.chmod(0o640)
    try:
        stack.kill("spawnd", signal.SIGHUP)
        wait_until(lambda: file.name in stack.journal("--unit=cordon-spawnd"), "it to be refused",
                   timeout=10)
    finally:
        file.chmod(0o644)


def test_the_policys_reader_cannot_give_away_root_or_the_hosts_files(fresh_stack):
    header = fresh_stack.header(712, serial=0)
    reader = Path(os.readlink(f"/proc/{fresh_stack.daemon_pid('spawnd')}/exe")).with_name(
        "cordon-read-policy")
    (fresh_stack.root / reader.relative_to("/")).write_text('#!/bin/sh\ncat "$0.answer" >&0\n')
    limits = struct.pack("d7Q", 1, 1 << 30, 60_000, 64, 0, 64, 1 << 20, 1)
    with fresh_stack.client() as client:
        for image, first_uid in [("default", 0), ("default", 2 ** 32 - 4096),
                                 ("../promoted/default", 1 << 30), ("default", 1 << 30)]:
            spec = (text("uid:") + text("") + text(image) + limits * 2
                    + struct.pack("3Q", 1 << 20, 1 << 20, 0) * 2
                    + struct.pack("=I?", first_uid, False) + text("") + b"\0" + text(""))
            (fresh_stack.root / f"{reader.relative_to('/')}.answer").write_bytes(
                header + struct.pack("7Q", 1, 1, 1, 60_000, 1, 0, 1) + spec)
            fresh_stack.cordon("policy", "reload")
            job = client.run("pass")
            allowed = (image, first_uid) == ("default", 1 << 30)
            assert job["status"] == "ok" if allowed else "forbidden" in str(job), job


def test_a_change_of_first_uid_moves_the_next_job_and_spares_those_that_run(fresh_stack):
    with fresh_stack.client() as client, RunningJob(fresh_stack, client) as job:
        fresh_stack.write_policy("defaults.toml", f"host.first_uid = {1 << 30}")
        uid = int(client.run("import os; os.getuid()")["value"])
        assert 1 << 30 <= uid < (1 << 30) + (1 << 22)
        assert client.call("get_job", job_id=job.id, wait_seconds=0)["status"] == "running"


def test_each_job_has_its_own_scope_uid_and_namespaces(stack, client):
    with RunningJob(stack, client) as one, RunningJob(stack, client) as two:
        assert one.uid != two.uid
        for job in (one, two):
            status = status_of(job.pid)
            assert status["Uid"] == status["Gid"] == [str(job.uid)] * 4
            assert status["Groups"] == []
            assert [int(status[name][0], 16) for name in CAPABILITY_SETS] == [0] * 5
            assert Path(f"/proc/{job.pid}/cgroup").read_text().endswith(f"-{job.uid}.scope\n")
            assert stack.systemctl("is-active", f"cordon-job-{job.uid}.scope") == "active"

            init = status_of(job.init)
            assert init["Uid"][0] != str(job.uid)
            assert int(init["CapPrm"][0], 16) == 0
        for name in NAMESPACES:
            seen = {os.readlink(f"/proc/{pid}/ns/{name}") for pid in (one.pid, two.pid, stack.pid)}
            assert len(seen) == 3, name


@pytest.mark.parametrize("name", ["spawn", "collect", "egress"])
def test_a_wrong_peer_is_turned_away(stack, name):
    path = stack.run_dir / f"{name}.sock"

    def knock(uid):
        command = stack.command(sys.executable, "-c", KNOCK, path, stack.header(10).hex(), uid=uid)
        return subprocess.run(command, capture_output=True, text=True)

    assert knock(0).stdout == "answered\n"
    assert "PermissionError" in knock(stack.unused_uid()).stderr

    # Even if an admin opens the socket to all, the daemon itself checks who is there.
    strangers = [stack.unused_uid(), stack.id_of("passwd", "cordon-collect"),
                 stack.id_of("passwd", "cordon-broker" if name == "egress" else "cordon-egress")]
    mode = path.stat().st_mode
    path.chmod(0o666)
    try:
        assert [knock(uid).stdout for uid in strangers] == ["closed\n"] * 3
    finally:
        path.chmod(mode)
