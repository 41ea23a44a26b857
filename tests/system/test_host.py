"""What the host has and does: its caps on all jobs, its disks, its systemd and its bus."""

import json
import shutil

import pytest
from harness import wait_until
from harness.jobs import RunningJob, limits_hit, output_of

THREADS = """
import threading, time
for _ in range(100): threading.Thread(target=time.sleep, args=[600], daemon=True).start()
"""


@pytest.fixture
def host(own_stack):
    yield own_stack
    cap(own_stack, "MemoryMax=75%", "TasksMax=50%")
    own_stack.write_policy("defaults.toml", "")


def cap(stack, *properties):
    stack.systemctl("set-property", "--runtime", "cordon-jobs.slice", *properties)


def status(client, job_id):
    return client.call("get_job", job_id=job_id, wait_seconds=0)["status"]


def test_a_job_waits_until_its_memory_limit_fits_under_the_cap(host):
    cap(host, "MemoryMax=1500M")
    with host.client() as client:
        with RunningJob(host, client) as first:
            second = client.call("run_code", code="1", wait_seconds=1)
            assert second["status"] == "queued"
            cap(host, "MemoryMax=2G")
            assert client.finish(second["job_id"])["status"] == "ok"

            cap(host, "MemoryMax=1500M")
            third = client.call("run_code", code="1", wait_seconds=1)
            assert (third["status"], status(client, first.id)) == ("queued", "running")
        assert client.finish(third["job_id"])["status"] == "ok"


@pytest.mark.parametrize("code", [
    "b'x' * (900 << 20)",
    "import os, time\nif os.fork() == 0: b'x' * (900 << 20)\ntime.sleep(600)",
])
def test_a_job_that_the_cap_kills_is_not_blamed(host, code):
    # Under emulation, the kernel can reclaim for over a minute before it kills.
    host.write_policy("defaults.toml", 'limits.wall_time = "10m"')
    with host.client() as client:
        cap(host, "MemoryMax=700M")
        assert output_of(client, "print('alone')") == "alone\n"
        job = client.run(code)
    assert (job["status"], limits_hit(job).get("memory")) == ("sandbox_error", None), job
    assert "MemoryMax of cordon-jobs.slice" in job["hint"]
    wait_until(lambda: "MemoryMax" in host.journal(f"CORDON_JOB={job['job_id']}"), "the log")


def test_a_fork_that_the_cap_refuses_is_not_blamed_on_the_job(host):
    with host.client() as client:
        assert "host_tasks" not in limits_hit(client.run(THREADS))
        cap(host, "TasksMax=60")
        job = client.run(THREADS)
    assert set(limits_hit(job)) - {"cpus"} == {"host_tasks"}, job
    assert "TasksMax of cordon-jobs.slice" in job["hint"]


def test_a_cpu_quota_is_the_same_after_a_reload_of_systemd(host):
    def quota():
        return host.systemctl("show", "-P", "CPUQuotaPerSecUSec", f"cordon-job-{job.uid}.scope")

    host.write_policy("defaults.toml", "limits.cpus = 0.579")
    with host.client() as client, RunningJob(host, client) as job:
        before = quota()
        host.systemctl("daemon-reload")
        assert before == quota() == "570ms"


def test_a_job_outlives_a_restart_of_the_bus(host):
    with host.client() as client, RunningJob(host, client) as job:
        host.systemctl("restart", "dbus.service")
        for _ in range(6):  # more than there are ready workers
            assert output_of(client, "print(1)") == "1\n"
        assert status(client, job.id) == "running"
    assert "lost the system bus" in host.journal("--unit=cordon-spawnd")


def test_a_limit_that_the_kernel_lacks_refuses_the_job(host, request):
    overrides = host.root / "run/systemd/system/cordon-job-.scope.d"
    overrides.mkdir()
    request.addfinalizer(lambda: host.systemctl("daemon-reload"))
    request.addfinalizer(lambda: shutil.rmtree(overrides))
    (overrides / "zz.conf").write_text("[Scope]\nMemoryMax=infinity\n")
    host.systemctl("daemon-reload")
    user = host.tenant()  # who has no worker from before
    request.addfinalizer(user.remove)
    job = user.client().run("print('ran')")
    assert (job["status"], job["stdout"]) == ("sandbox_error", ""), job
    assert "memory." in job["hint"]


def test_a_limit_on_reads_refuses_jobs_whose_image_has_no_block_device(host, request):
    """An overlay has none, like ZFS and NFS. The store's disk alone could take the limit."""
    def doctors_finding():
        report = host.inside("cordon", "doctor", "--json", "--timeout=1", check=False)
        return next(c for c in json.loads(report.stdout)["checks"] if c["check"] == "io")

    host.write_policy("defaults.toml", "limits.io = '100M'")
    image = host.inside("realpath", "/var/lib/cordon-images/promoted/default").stdout.strip()
    host.inside("mount", "-t", "overlay", "-o", f"lowerdir={image}:/srv", "overlay", image)
    request.addfinalizer(lambda: host.inside("umount", "--lazy", image))
    with host.client() as client:
        job = client.run("print('ran')")
        assert (job["status"], job["stdout"]) == ("sandbox_error", ""), job
        assert "limits.io" in job["hint"] and "block device" in job["hint"]
        finding = doctors_finding()
        assert finding["status"] == "failed" and "promoted/default" in finding["detail"]

        host.write_policy("defaults.toml", "")
        assert output_of(client, "print('ran')") == "ran\n"
