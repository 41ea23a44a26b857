"""What is in the volume outlives the container, and its image."""

import json
import os
from pathlib import Path

import pytest
from engine import engine
from harness import wait_until

ON_DISK = '[sizes.disk]\nscratch = "64MiB"\noutput = "64MiB"\nscratch_on = "disk"\n'


def default_image(container):
    link = container.run("readlink", "/var/lib/cordon-images/promoted/default").stdout
    return Path(link.strip()).name


def shipping(tmp_path, digest):
    """The flag that makes a container seem a later release, with another default image."""
    (tmp_path / digest / digest / "root").mkdir(parents=True)
    (tmp_path / digest / digest / "manifest.json").write_text(
        json.dumps({"name": "default", "digest": digest}))
    return f"--volume={tmp_path / digest}:/usr/lib/cordon-container/image:ro"


def test_it_stops_cleanly_under_a_running_job_and_starts_again(started):
    with started() as container:
        with container.client() as client:
            file = client.put("kept.txt", "kept")
            job = client.start("import time; time.sleep(50)")
            wait_until(lambda: client.call("get_job", job_id=job, wait_seconds=0)["status"]
                       == "running", "the job to run")
            store = Path(engine("volume", "inspect", "--format={{.Mountpoint}}", "cordon")
                         .stdout.strip()) / "store"
            assert (store / "store.db-wal").stat().st_size > 0
            container.stop()
        assert container.state()["ExitCode"] == 0
        assert (store / "store.db-wal").stat().st_size == 0  # collectd's last checkpoint
        assert "cordon-collectd.service: Deactivated successfully" in container.logs()

        container.restart()
        with container.client() as client:
            assert client.finish(job)["status"] in ("sandbox_error", "cancelled")
            assert client.read(file) == b"kept"


def test_files_keys_and_links_outlive_the_container(started):
    with started() as first:
        first.write("/etc/cordon/tenants.d/lab.toml", "")
        person = first.gateway().person("lab")
        file = person.put("kept.txt", "kept")
        link = person.call("download_link", file_id=file)["url"]
        first.stop()
    with started() as second:
        gateway = second.gateway()
        assert gateway.request("GET", link).body == b"kept"
        job = gateway.caller(person.token).run("print(open('/work/input/kept.txt').read())",
                                               inputs=[file])
        assert job["stdout"] == "kept\n"
        second.cordon("store", "verify")


def test_a_later_release_brings_its_default_image_unless_the_admin_chose(started, tmp_path):
    with started() as container:
        first = default_image(container)
    with started(shipping(tmp_path, "b" * 64)) as container:
        assert default_image(container) == "b" * 64
        container.cordon("image", "rollback", "default")
    with started(shipping(tmp_path, "c" * 64)) as container:
        assert default_image(container) == first
        assert "cordon image promote cccccccccccc" in container.logs()
        with container.client() as client:
            assert client.run("import pandas; print(6 * 7)")["stdout"] == "42\n"


@pytest.mark.skipif(not os.path.exists("/dev/loop-control"), reason="there are no loop devices")
def test_scratch_is_on_disk_with_loop_devices_and_else_no_such_job_runs(started, tmp_path):
    (tmp_path / "disks.toml").write_text("users = [1001]\n" + ON_DISK)
    tenant = f"--volume={tmp_path}/disks.toml:/data/policy/tenants.d/disks.toml:ro"
    loops = ["--device=/dev/loop-control", "--device-cgroup-rule=b 7:* rwm", "--cap-add=MKNOD"]
    job = {"code": "stat -f -c %T /tmp", "language": "bash", "size": "disk"}
    with started(tenant, *loops) as container, container.client("--user=1001") as client:
        assert client.run(**job)["stdout"] == "ext2/ext3\n"
    with started(tenant) as container, container.client("--user=1001") as client:
        assert client.run(**job)["status"] == "sandbox_error"
        assert "need loop devices" in container.cordon("doctor", check=False).stdout
