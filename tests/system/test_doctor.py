"""`cordon doctor` passes a sound installation, and names each fault with its remedy."""

import json
import os
import socket
import subprocess

import pytest
from harness import TIMEOUT

HEALTHY_HOST = {
    "proc/sys/kernel/osrelease": "6.12.0-1-amd64",
    "proc/sys/kernel/seccomp/actions_avail": "kill_process errno allow",
    "proc/sys/user/max_user_namespaces": "1000",
    "sys/fs/cgroup/cgroup.controllers": "cpuset cpu io memory pids",
}


def troubles(result):
    report = json.loads(result.stdout)
    assert result.returncode == (0 if report["ok"] else 1)
    return {check["check"]: check for check in report["checks"] if check["status"] != "ok"}


def test_a_sound_installation_passes_and_keeps_no_file(stack, client, workspace):
    report = json.loads(stack.cordon("doctor", "--json", "--workspace", workspace).stdout)
    passed = {check["check"] for check in report["checks"] if check["status"] == "ok"}
    assert passed >= {"cgroups", "sockets", "policy", "image", "access", "sandbox", "outputs",
                      "wall_time", "memory", "processes"}
    assert client.call("list_files")["files"] == []


def test_a_user_whom_no_tenant_admits_is_told_of_the_group(stack):
    found = troubles(stack.cordon("doctor", "--json", uid=stack.unused_uid(), check=False))
    assert "group" in found["access"]["detail"]


def test_a_broker_that_never_answers(stack, tmp_path):
    with socket.socket(socket.AF_UNIX) as mute:
        mute.bind(f"{tmp_path}/broker.sock")
        mute.listen()
        found = troubles(stack.cordon("doctor", "--json", "--timeout", "1", check=False,
                                      env={"CORDON_SOCKET": mute.getsockname()}))
    assert "systemctl status" in found["jobs"]["remedy"]


def test_a_broken_installation(stack, tmp_path):
    nowhere = {"CORDON_SOCKET": f"{tmp_path}/broker.sock", "CORDON_IMAGE_DIR": str(tmp_path),
               "CORDON_POLICY_DIR": str(tmp_path)}
    (tmp_path / "defaults.toml").write_text("")
    found = troubles(stack.cordon("doctor", "--json", env=nowhere, check=False))
    assert "broker.sock" in found["sockets"]["detail"]
    assert "cordon image build" in found["image"]["remedy"]

    (tmp_path / "defaults.toml").write_text("[limits]\nmemroy = 1\n")
    result = stack.cordon("doctor", env=nowhere, check=False)
    assert result.returncode == 1 and "defaults.toml:2" in result.stdout


@pytest.mark.parametrize("text, mode, status, words", [
    ('groups = ["root"]', 0o644, "failed", "already belongs to the tenant a"),
    ("users = [61001]", 0o600, "warning", "chmod 644"),
])
def test_a_policy_that_loads_may_still_be_at_fault(stack, tmp_path, text, mode, status, words):
    (tmp_path / "tenants.d").mkdir()
    (tmp_path / "tenants.d/a.toml").write_text('users = ["root"]')
    (tmp_path / "tenants.d/b.toml").write_text(text)
    (tmp_path / "tenants.d/b.toml").chmod(mode)
    elsewhere = {"CORDON_SOCKET": f"{tmp_path}/broker.sock", "CORDON_POLICY_DIR": str(tmp_path)}
    found = troubles(stack.cordon("doctor", "--json", env=elsewhere, check=False))["policy"]
    assert found["status"] == status and words in found["detail"]


@pytest.mark.parametrize("file, text, check, remedy", [
    ("proc/sys/kernel/osrelease", "5.15.0", "kernel", "6.1"),
    ("proc/sys/kernel/seccomp/actions_avail", "", "seccomp", "CONFIG_SECCOMP_FILTER"),
    ("sys/fs/cgroup/cgroup.controllers", "cpuset io memory pids", "cgroups", "cgroup_enable=cpu"),
    ("proc/sys/user/max_user_namespaces", "0", "user namespaces", "max_user_namespaces"),
    *[(f"proc/sys/user/max_{kind}_namespaces", "0", "user namespaces", f"max_{kind}_namespaces")
      for kind in ("mnt", "pid", "net", "ipc", "uts", "cgroup")],
    ("proc/sys/user/max_net_namespaces", "10", "user namespaces", "max_net_namespaces"),
    pytest.param("sys/fs/cgroup/system.slice/memory.max", "max", "cgroups", "swapaccount=1",
                 marks=pytest.mark.skipif(not os.path.exists("/proc/swaps"),
                                          reason="this kernel cannot swap")),
    ("proc/sys/kernel/unprivileged_userns_clone", "0", "user namespaces", "userns_clone=1"),
    ("proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1", "user namespaces", "profile"),
    ("proc/sys/kernel/core_pattern", "@@/run/coredump.socket", "core dumps", "core_pattern"),
])
def test_an_unfit_host(stack, tmp_path, file, text, check, remedy):
    """The doctor is shown a made-up /proc/sys and /sys, in a mount namespace of its own."""
    for name, content in {**HEALTHY_HOST, file: text}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    script = "mount --bind proc/sys /proc/sys; mount --bind sys /sys; exec cordon doctor --json"
    found = troubles(subprocess.run(
        ["unshare", "--mount", "sh", "-ec", script], cwd=tmp_path, capture_output=True,
        env={**stack.env, "CORDON_SOCKET": f"{tmp_path}/broker.sock"}, timeout=TIMEOUT))
    assert set(found) & {"kernel", "seccomp", "cgroups", "user namespaces", "core dumps"} == {check}
    assert remedy in found[check]["remedy"]
