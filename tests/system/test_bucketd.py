"""bucketd as it is installed, the doctor's probe of a bucket, and `cordon batch`."""

import json
import os
import socket
import struct
import subprocess
import sys
import tomllib

import pytest
from harness import TIMEOUT, TOP, Stack
from harness.bucketd import Bucketd, Refused, configure_bucket
from harness.jobs import status_of
from harness.mock_s3 import MockS3
from test_privileges import CAPABILITY_SETS, KNOCK

JOB = "4f1c0b7e9d2a48c3b65e7a0d91f3c2e8"


@pytest.fixture(scope="module")
def host():
    """collectd was started without a bucket, and stays so."""
    with Stack(bucket=False) as started:
        started.write_policy("defaults.toml", "", reload=False)
        started.systemctl("start", "cordon-bucketd")
        yield started


@pytest.fixture
def s3(host):
    with MockS3(host) as server:
        configure_bucket(host, server.endpoint)
        yield server
    host.write_policy("defaults.toml", "", reload=False)


def bucket_findings(host, name="bucket"):
    """Without a broker's socket, the doctor's jobs take no time."""
    host.inside("sh", "-c", "mkdir -p /run/few && cd /run/few && "
                "ln -sf ../cordon/bucket.sock ../cordon/collect.sock .")
    report = host.inside("env", "CORDON_SOCKET=/run/few/broker.sock", "cordon", "doctor", "--json",
                         check=False).stdout
    return [(check["status"], check["detail"]) for check in json.loads(report)["checks"]
            if check["check"] == name]


def test_without_a_bucket_it_refuses_and_the_doctor_is_silent(host):
    host.systemctl("restart", "cordon-bucketd")
    with Bucketd(host) as bucketd, pytest.raises(Refused, match=r"unavailable: .*add \[bucket\]"):
        bucketd.get("a")
    assert bucket_findings(host) == []


def test_the_doctor_passes_a_sound_bucket_and_leaves_nothing(host, s3):
    assert [status for status, _ in bucket_findings(host)] == ["ok"]
    assert s3.objects == {}


@pytest.mark.parametrize("flaw, words", [
    ("If-None-Match", "If-None-Match"), ("If-Match", "If-Match"), ("race", "several writers"),
    ("listing", "does not list")])
def test_the_doctor_fails_an_unfit_server(host, s3, flaw, words):
    s3.flaw = flaw
    [(status, detail)] = bucket_findings(host)
    assert status == "failed" and words in detail
    assert s3.objects == {}


def test_secrets_that_are_open_to_all_are_found(host, s3):
    (host.policy_dir / "bucket/credentials").chmod(0o644)
    os.chown(host.policy_dir / "bucket/key", 0, host.id_of("group", "cordon-bucket"))
    key, credentials, probe = bucket_findings(host)
    assert key[0] == credentials[0] == probe[0] == "failed"
    assert "key should be root:cordon-collect" in key[1]
    assert "credentials should be root:cordon-bucket" in credentials[1]
    assert "open to every user" in probe[1]


def test_only_collectd_and_root_may_ask(host):
    path = host.run_dir / "bucket.sock"

    def knock(user):
        knocking = KNOCK.replace("os.getuid() == 0", "True")
        command = host.command(sys.executable, "-c", knocking, path, host.header(10).hex(),
                               uid=host.id_of("passwd", user), groups=[host.id_of("group", user)])
        return subprocess.run(command, capture_output=True, text=True)

    assert knock("root").stdout == knock("cordon-collect").stdout == "answered\n"
    assert "PermissionError" in knock("cordon-broker").stderr
    path.chmod(0o666)
    try:
        assert knock("cordon-broker").stdout == knock("cordon-bucket").stdout == "closed\n"
    finally:
        path.chmod(0o660)


def test_bucketd_and_collectd_cannot_see_each_others_secrets(host, s3):
    host.write_policy("defaults.toml", "", reload=False)
    host.systemctl("restart", "cordon-collectd")
    status = status_of(host.daemon_pid("bucketd"))
    assert status["Uid"] == [str(host.id_of("passwd", "cordon-bucket"))] * 4
    assert [int(status[name][0], 16) for name in CAPABILITY_SETS] == [0] * 5

    # Whatever the files' modes are.
    def hidden_from(daemon):
        root = f"/proc/{host.daemon_pid(daemon)}/root"
        return {path for path in ("/etc/cordon/bucket/key", "/etc/cordon/bucket/credentials",
                                  "/etc/cordon/secrets", "/var/lib/cordon")
                if not os.path.samefile(root + path, f"{host.root}{path}")}

    assert hidden_from("bucketd") == {"/etc/cordon/bucket/key", "/etc/cordon/secrets",
                                      "/var/lib/cordon"}
    assert hidden_from("collectd") == {"/etc/cordon/bucket/credentials", "/etc/cordon/secrets"}


def test_a_reload_changes_the_options_of_sbatch(host, s3):
    sbatch = host.root / "usr/bin/sbatch"
    sbatch.write_text('#!/bin/sh\necho "$@" >&2; exit 1\n')
    sbatch.chmod(0o755)
    policy = (host.policy_dir / "defaults.toml").read_text()
    host.write_policy("defaults.toml", policy + '[batch]\noptions = ["--qos=low"]', reload=False)
    with Bucketd(host) as bucketd:
        with pytest.raises(Refused, match="NONE --wrap"):
            bucketd.submit(JOB, 1, 1 << 30)
        host.cordon("policy", "reload")
        with pytest.raises(Refused, match="--qos=low --wrap"):
            bucketd.submit(JOB, 1, 1 << 30)


def test_show_and_check_know_both_tables(host, tmp_path):
    def policy(command):
        return host.cordon("policy", command, env={"CORDON_POLICY_DIR": str(tmp_path)})

    (tmp_path / "defaults.toml").write_text(
        '[bucket]\nendpoint = "http://a/"\nname = "b"\nprefix = "c"\nca_file = "/d"\n'
        '[batch]\nsizes = ["lrage"]\n')
    assert "no file has [sizes.lrage]" in policy("check").stderr
    shown = policy("show").stdout
    reference = (TOP / "docs/policy.md").read_text()
    keys = [f"{table}.{key}" for table in ("bucket", "batch")
            for key in tomllib.loads(shown)[table]]
    assert len(keys) == 9 and all(f"`{key}`" in reference for key in keys)
    (tmp_path / "defaults.toml").write_text(shown)
    assert policy("show").stdout == shown


def test_collectd_is_handed_the_socket_for_slurms_jobs(host):
    def batch_as(user):
        line = host.command("cordon", "batch", JOB, uid=host.id_of("passwd", user),
                            groups=[host.id_of("group", user)])
        with subprocess.Popen(line, stderr=subprocess.PIPE, text=True, env=host.env) as command:
            complaint = command.stderr.readline()
            command.kill()
        return complaint

    host.systemctl("stop", "cordon-batch.socket")  # as before the package was installed
    assert "restart cordon-collectd" in batch_as("cordon-bucket")
    host.systemctl("restart", "cordon-collectd")
    assert "started without a bucket" in batch_as("cordon-bucket")
    assert "only the user cordon-bucket" in batch_as("cordon-broker")


def test_the_doctor_names_the_hosts_and_a_move_that_is_due():
    with Stack(bucket=False) as stack, MockS3(stack) as server:
        stack.cordon("put", "-", "--name", "a.txt", input="a")
        configure_bucket(stack, server.endpoint)
        assert [status for status, _ in bucket_findings(stack, "hosts")] == ["failed"]
        stack.systemctl("restart", "cordon-collectd")
        own, listed, move = bucket_findings(stack, "hosts")
        assert listed[1][:32] in own[1] and "cordon-stack" in listed[1]
        assert move[0] == "warning"
        stack.cordon("store", "move")
        assert [status for status, _ in bucket_findings(stack, "hosts")] == ["ok", "ok"]


@pytest.fixture
def batch_call(host, tmp_path):
    """A running `cordon batch`, and its connection to a stand-in for collectd."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(f"{tmp_path}/batch.sock")
        listener.listen()
        listener.settimeout(TIMEOUT)
        with subprocess.Popen(
                ["cordon", "batch", JOB], stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                text=True, env={**host.env, "CORDON_SOCKET": f"{tmp_path}/broker.sock"}) as command:
            with listener.accept()[0] as peer:
                peer.settimeout(TIMEOUT)
                assert peer.recv(100) == host.header(560, serial=0) + JOB.encode()
                yield command, peer


@pytest.mark.parametrize("number, status, code", [(10, "ok", 0), (8, "error", 0),
                                                  (2, "sandbox_error", 1)])
def test_batch_fails_only_if_the_job_did_not_run(host, batch_call, number, status, code):
    command, peer = batch_call
    peer.send(host.header(0, serial=0) + struct.pack("B", number))
    assert (command.stdout.read(), command.wait()) == (status + "\n", code)


def test_batch_fails_if_collectd_goes(batch_call):
    command, peer = batch_call
    peer.close()
    assert "collectd gave no answer" in command.stdout.read() and command.wait() == 1


def test_batch_hangs_up_when_slurm_ends_it(batch_call):
    command, peer = batch_call
    command.terminate()
    assert peer.recv(100) == b""
