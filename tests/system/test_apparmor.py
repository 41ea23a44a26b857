"""The package turns its AppArmor profile on only where that is needed and understood.

The parser is a stand-in: installing the real one would load Debian's profiles on this machine.
"""

import subprocess

import pytest
from harness import TIMEOUT, TOP

PARSER = """#!/bin/sh
case $1 in
    --skip-kernel-load) exit {parses} ;;
    --replace) echo "$3" >loaded; exit {loads} ;;
esac
"""
PROFILE = "/usr/share/cordon/apparmor/cordon-spawnd"


@pytest.fixture
def link(tmp_path):
    (tmp_path / "etc/apparmor.d").mkdir(parents=True)
    return tmp_path / "etc/apparmor.d/cordon-spawnd"


def run_script(tmp_path, script, *, restricts=True, parses=0, loads=0):
    (tmp_path / "apparmor_parser").write_text(PARSER.format(parses=parses, loads=loads))
    (tmp_path / "apparmor_parser").chmod(0o755)
    knob = "touch /proc/sys/kernel/apparmor_restrict_unprivileged_userns" if restricts else ":"
    return subprocess.run(
        ["unshare", "--mount", "sh", "-ec",
         f"""mount -t tmpfs tmpfs /proc/sys/kernel; {knob}; mount --bind etc /etc
             PATH=$PWD:$PATH exec sh "$0"/cordon.{script}""", TOP / "debian"],
        cwd=tmp_path, capture_output=True, text=True, check=True, timeout=TIMEOUT)


def test_it_is_loaded_on_ubuntu_and_goes_with_the_package(tmp_path, link):
    run_script(tmp_path, "postinst configure")
    assert str(link.readlink()) == PROFILE
    assert (tmp_path / "loaded").read_text() == "/etc/apparmor.d/cordon-spawnd\n"
    run_script(tmp_path, "postrm upgrade")
    assert link.is_symlink()
    run_script(tmp_path, "postrm remove")
    assert not link.is_symlink()


@pytest.mark.parametrize("host", [{"restricts": False}, {"parses": 1}])
def test_another_kernel_or_an_old_parser_gets_nothing(tmp_path, link, host):
    assert run_script(tmp_path, "postinst configure", **host).stderr == ""
    assert not link.is_symlink() and not (tmp_path / "loaded").exists()


def test_the_admins_own_profile_stays(tmp_path, link):
    link.write_text("mine")
    run_script(tmp_path, "postinst configure")
    run_script(tmp_path, "postrm remove")
    assert link.read_text() == "mine"


def test_a_profile_that_does_not_load_is_reported_and_stops_nothing(tmp_path, link):
    assert "did not load" in run_script(tmp_path, "postinst configure", loads=1).stderr
