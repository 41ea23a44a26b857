"""With less than it needs, the container says what is missing and ends before systemd starts."""

import errno
import json
import os

import pytest
from engine import CAPABILITIES, ENGINE, Container, least_grants

INIT = "/usr/libexec/cordon-container/init"


def refusal(volume, *flags, **options):
    with Container(volume, *flags, **options) as container:
        assert not container.starts() and container.state()["ExitCode"] == 1
        logs = container.logs()
    assert "not started" in logs and "systemd[1]" not in logs
    return logs


def filtered(tmp_path, rule):
    (tmp_path / "filter.json").write_text(json.dumps(
        {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"action": "SCMP_ACT_ERRNO", **rule}]}))
    return [*(flag for flag in least_grants() if "seccomp" not in flag),
            f"--security-opt=seccomp={tmp_path}/filter.json"]


def test_with_the_engines_defaults(volume):
    logs = refusal(volume)
    for name in ("SYS_ADMIN", "NET_ADMIN", "DAC_READ_SEARCH"):
        assert f"--cap-add {name}" in logs


@pytest.mark.parametrize("name", CAPABILITIES)
def test_without_a_capability(volume, name):
    logs = refusal(volume, *least_grants(without=name))
    assert f"--cap-add {name}\n" in logs and logs.count("--cap-add") == 1


@pytest.mark.parametrize("call", ["pivot_root", "mount_setattr", "landlock_create_ruleset"])
def test_without_a_system_call(volume, tmp_path, call):
    logs = refusal(volume, *filtered(tmp_path, {"names": [call]}))
    assert f"calls {call}: add --security-opt seccomp=unconfined" in logs


def test_without_leave_to_mount(volume, tmp_path):
    """A filter stands in for AppArmor, which not every kernel has: it refuses `--make-rprivate`."""
    rule = {"names": ["mount"], "errnoRet": errno.EACCES,
            "args": [{"index": 3, "op": "SCMP_CMP_EQ", "value": 1 << 14 | 1 << 18}]}
    assert "apparmor=unconfined" in refusal(volume, *filtered(tmp_path, rule))


def test_without_user_namespaces(volume, tmp_path):
    rule = {"names": ["unshare"], "args": [{"index": 0, "op": "SCMP_CMP_EQ", "value": 1 << 28}]}
    assert "needs user namespaces" in refusal(volume, *filtered(tmp_path, rule))


def test_in_a_user_namespace_as_under_a_rootless_engine(volume):
    assert "an engine that runs as root" in refusal(
        volume, *least_grants(), "--cap-add=SETFCAP", "--entrypoint=unshare",
        command=["--map-root-user", INIT])


@pytest.mark.parametrize("flag, remedy", [
    ("--user=1000", "leave out --user"),
    ("--pid=host", "leave out --init and --pid"),
    pytest.param("--cgroups=disabled", "leave out --cgroups=disabled", marks=pytest.mark.skipif(
        ENGINE != "podman", reason="only podman can do without cgroups")),
    pytest.param("--device=/dev/loop-control", "--device-cgroup-rule", marks=pytest.mark.skipif(
        not os.path.exists("/dev/loop-control"), reason="there are no loop devices")),
])
def test_with_a_flag_that_does_not_fit(volume, flag, remedy):
    assert remedy in refusal(volume, *least_grants(), flag)


def test_with_a_read_only_volume(volume):
    assert "must be writable" in refusal(f"{volume}:ro", *least_grants())


def test_with_a_command(volume):
    assert "docker exec" in refusal(volume, command=["cordon", "mcp"])
