"""With no more than it needs, the container does what a host does."""

import json
import os
import runpy

import pytest
from engine import Container, least_grants
from harness import TOP, wait_until

DEMO = runpy.run_path(str(TOP / "tools/lib/demo.py"))


@pytest.fixture(scope="module")
def container(started):
    with started(grants=least_grants()) as ready:
        ready.write("/etc/cordon/tenants.d/staff.toml", '[limits]\nmemory = "256MiB"\n')
        ready.gateway().person("staff")  # or the doctor warns that it serves nobody
        yield ready


def analyse(client):
    job = client.run(DEMO["ANALYSIS"], inputs=[client.put("sales.csv", DEMO["SALES"])])
    assert job["stdout"] == "7 sales in 4 regions\n", job
    [table] = job["artifacts"]
    assert b"North,2,195.75\n" in client.read(table["file_id"])


def test_the_doctor_finds_nothing(container):
    checks = json.loads(container.cordon("doctor", "--json").stdout)["checks"]
    assert [check for check in checks if check["status"] != "ok"] == []
    assert {"sandbox", "memory", "processes", "gateway"} <= {check["check"] for check in checks}
    assert container.run("systemctl", "is-system-running").stdout == "running\n"


@pytest.mark.parametrize("flags", [[], ["--user", "1000:cordon"]], ids=["root", "another user"])
def test_the_sample_analysis_over_stdio(container, flags):
    with container.client(*flags) as client:
        analyse(client)


def test_the_sample_analysis_over_http(container):
    gateway = container.gateway()
    assert gateway.caller("no key").post("tools/list").status == 401
    analyse(gateway.person("staff"))


def test_a_memory_limit_holds(container):
    person = container.gateway().person("staff")
    assert person.run("len(b'x' * (100 << 20))")["status"] == "ok"
    job = person.run("len(b'x' * (300 << 20))")
    assert [hit["limit"] for hit in job["limits_hit"]] == ["memory"] and job["status"] != "ok"


@pytest.mark.parametrize("daemon", ["brokerd", "collectd", "spawnd"])
def test_the_daemons_are_confined_as_on_a_host(container, daemon):
    """systemd leaves out what it cannot set up in a container, and starts the service anyway."""
    processes = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            processes[open(f"/proc/{pid}/cmdline").read().rstrip("\0")] = pid
        except OSError:
            continue  # it has ended
    pid = processes[f"/usr/libexec/cordon/cordon-{daemon}"]
    assert os.readlink(f"/proc/{pid}/ns/net") != os.readlink(f"/proc/{container.pid}/ns/net")
    root = f"/proc/{pid}/root"
    assert os.statvfs(f"{root}/etc/cordon").f_flag & os.ST_RDONLY
    assert os.stat(f"{root}/etc/cordon/secrets").st_mode & 0o777 == 0
    assert os.listdir(f"{root}/data") == []  # which would be a way round


def test_its_users_have_the_numbers_that_volumes_know(container):
    users = [line.split(":") for line in container.run("getent", "passwd").stdout.splitlines()]
    assert {name: (uid, gid) for name, _, uid, gid, *_ in users if name.startswith("cordon")} == {
        f"cordon-{name}": (str(number), str(number)) for number, name in
        enumerate(["broker", "collect", "egress", "policy", "gateway"], 801)}


def test_the_journal_reaches_the_engines_log(container):
    container.run("systemd-cat", "echo", "a line for the log")
    wait_until(lambda: "a line for the log" in container.logs(), "the line")


def test_a_second_container_leaves_the_volume_alone(container, volume):
    with Container(volume, *least_grants()) as second:
        assert not second.starts() and "another container is using" in second.logs()
