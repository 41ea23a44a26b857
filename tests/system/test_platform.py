"""Where the README's two commands cannot work, they say why before they do anything else."""

import shutil
import subprocess

import pytest
from harness import TIMEOUT, TOP

# All that the checks may use. Without apt-get, mktemp or realpath, whatever went on would fail.
PROGRAMS = ["dirname", "dpkg", "id", "sed", "true", "uname", "unshare"]


def says(*answers):
    return f"#!/bin/sh\ncase $1 in -s) echo {answers[0]} ;; *) echo {answers[-1]} ;; esac\n"


def release(text):
    return f"printf '{text}' >os-release; mount --bind os-release /etc/os-release"


def attempt(tmp_path, command, fakes={}, set_up=":", wrapper=""):
    """Runs a copy of the command and its checks alone, in a mount namespace of its own."""
    for directory in ("bin", "tools/lib"):
        (tmp_path / directory).mkdir(parents=True)
    for file in (command, "tools/lib/platform.sh"):
        shutil.copy(TOP / file, tmp_path / file)
    for name in PROGRAMS:
        if name in fakes:
            (tmp_path / "bin" / name).write_text(fakes[name])
            (tmp_path / "bin" / name).chmod(0o755)
        else:
            (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    tmp_path.chmod(0o755)
    script = f"{set_up}; exec {wrapper} env PATH=bin {command}"
    return subprocess.run(["unshare", "--mount", "sh", "-ec", script], cwd=tmp_path,
                          capture_output=True, text=True, timeout=TIMEOUT)


CGROUPS = "mount -t tmpfs tmpfs /run; mount -t tmpfs tmpfs /sys/fs/cgroup"
READ_ONLY_CGROUPS = f"""{CGROUPS}; mkdir /sys/fs/cgroup/memory
    touch /sys/fs/cgroup/memory/cgroup.procs; mount -o remount,ro /sys/fs/cgroup"""
SHARED_CGROUP = f"""{CGROUPS}; own=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)
    mkdir -p $own; touch /sys/fs/cgroup/cgroup.controllers $own/cgroup.type"""
# The capability lets it reach the test's directory, which lies in one of root's.
NOT_ROOT = "setpriv --reuid 65534 --inh-caps +dac_read_search --ambient-caps +dac_read_search"
UNFIT = {
    "this is macOS": {"fakes": {"uname": says("Darwin", "arm64")}},
    "this is FreeBSD": {"fakes": {"uname": says("FreeBSD", "amd64")}},
    "this one is riscv64": {"fakes": {"uname": says("Linux", "riscv64")}},
    "this one is armhf": {"fakes": {"uname": says("Linux", "aarch64"), "dpkg": says("armhf")}},
    "this is Fedora 42": {"set_up": release(r'ID=fedora\nPRETTY_NAME="Fedora 42"')},
    "this is Jammy": {"set_up": release(r"ID=ubuntu\nVERSION_ID=22.04\nPRETTY_NAME=Jammy")},
    "this is Bullseye": {"set_up": release(r"ID=debian\nVERSION_ID=11\nPRETTY_NAME=Bullseye")},
    "this is an unknown Linux": {"set_up": release("")},
    "run it with sudo": {"wrapper": NOT_ROOT},
    "cannot make namespaces": {"wrapper": "setpriv --bounding-set -sys_admin"},
    "cannot make cgroups": {"set_up": READ_ONLY_CGROUPS},
    "cannot make cgroups with": {"set_up": SHARED_CGROUP},
}


@pytest.mark.parametrize("command", ["tools/demo", "tools/test"])
@pytest.mark.parametrize("reason", UNFIT)
def test_an_unfit_machine_is_told_why_and_of_the_container(tmp_path, command, reason):
    result = attempt(tmp_path, command, **UNFIT[reason])
    cause, advice = result.stderr.splitlines()
    assert result.returncode == 1 and reason in cause and "docs/container.md" in advice


@pytest.mark.parametrize("machine", [
    {"fakes": {"uname": says("Linux", "aarch64"), "dpkg": says("arm64")}},
    {"set_up": release(r"ID=ubuntu\nVERSION_ID=24.04")},
    {"set_up": release(r"ID=debian\nVERSION_ID=13")},
    {"set_up": release("ID=debian")},
], ids=["arm64", "Ubuntu", "Debian 13", "Debian testing"])
def test_a_fit_machine_gets_past_the_checks(tmp_path, machine):
    result = attempt(tmp_path, "tools/test", **machine)
    [line] = result.stderr.splitlines()
    assert "lib/common.sh" in line  # which the copy lacks
