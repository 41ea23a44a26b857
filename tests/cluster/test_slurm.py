"""Jobs of a size in batch.sizes, through a real Slurm of two nodes."""

import contextlib
import hashlib
import os
from pathlib import Path

import pytest
from harness import Cluster, wait_until
from harness.jobs import processes_in
from slurm import PACKAGES, Slurm
from witness import Witness

POLICY = """\
[sizes.large]
cpus = 1
memory = "1536MiB"
wall_time = "10m"
scratch = "1GiB"
scratch_on = "disk"

[batch]
sizes = ["large"]
options = ["--partition=cordon"]
"""
# It needs more memory than a job without a size has.
DIGEST = """\
import hashlib
data = open("/work/input/data.bin", "rb").read() * 40
open("digest.txt", "w").write(hashlib.sha256(data).hexdigest())
"""
SLEEP = "import time; time.sleep(600)"


@pytest.fixture(scope="module")
def cluster(pytestconfig, tmp_path_factory, keep_logs):
    policy = tmp_path_factory.mktemp("policy")
    (policy / "defaults.toml").write_text(POLICY)
    with Cluster(2, pytestconfig.option.bucket, policy, PACKAGES) as started:
        yield started
        keep_logs(started, "slurm")


@pytest.fixture(scope="module")
def witness(cluster):
    with contextlib.closing(Witness(cluster)) as started:
        cluster.set_policy(started.policy)
        yield started


@pytest.fixture(scope="module")
def started_slurm(cluster):
    return Slurm(cluster)


@pytest.fixture
def slurm(cluster, started_slurm):
    """A test may leave jobs behind, the queue held and hosts lost."""
    yield started_slurm
    started_slurm.run("scancel", "--partition=cordon")
    started_slurm.let_jobs_start(True)
    for host in cluster.hosts:
        if not host.is_up:
            started_slurm.join(host.start())


@pytest.fixture
def caller(cluster):
    return cluster.caller()


def submit(caller, witness, code=SLEEP):
    token, report = witness.watch()
    return token, caller.start(report + code, size="large")


def let_a_later_job_through(caller, slurm):
    """Slurm starts jobs in order, so any that still waited has had its chance afterwards."""
    slurm.let_jobs_start(True)
    assert caller.run("6 * 7", size="large").get("value") == "42"


def test_a_large_job_runs_through_slurm(cluster, slurm, witness, caller):
    data = os.urandom(30_000_000)
    file = caller.upload("data.bin", data)["file_id"]
    token, report = witness.watch()
    slurm.let_jobs_start(False)
    job_id = caller.start(report + DIGEST, size="large", inputs=[file])
    slurm.await_state(job_id, "PENDING")
    assert (slurm.show(job_id, "MinMemory"), slurm.show(job_id, "NumCPUs")) == ("1.50G", "1")
    assert slurm.show(job_id, "TimeLimit") == "1:10:00"
    script = slurm.run("scontrol", "write", "batch_script", slurm.show(job_id, "JobID"), "-")
    assert [line for line in script.splitlines() if line and line[0] != "#"] == [
        f"exec cordon batch {job_id}"]

    assert caller.run("'without a size'").get("value") == "'without a size'"
    assert caller.call("get_job", job_id=job_id, wait_seconds=0)["status"] == "queued"
    assert not witness.runs_of(token)

    slurm.let_jobs_start(True)
    job = caller.finish(job_id)
    assert job["status"] == "ok" and witness.runs_of(token) == {job["stdout"].strip()}, job
    digest = hashlib.sha256()
    for _ in range(40):
        digest.update(data)
    for host in cluster.hosts:
        direct = host.caller(caller.headers["Cordon-Workspace"])
        assert direct.read(job["artifacts"][0]["file_id"]).decode() == digest.hexdigest()
    slurm.await_state(job_id, "COMPLETED")


def test_two_jobs_of_one_host_run_on_both_nodes_and_a_third_waits(cluster, slurm, witness):
    caller = cluster.hosts[0].caller("three")
    running = [submit(caller, witness) for _ in range(2)]
    wait_until(lambda: all(witness.runs_of(token) for token, _ in running), "both to run")
    assert {slurm.node_of(job_id) for _, job_id in running} == set(cluster.hosts)
    assert all(map(sandboxes_on, cluster.hosts))
    token, third = submit(caller, witness, "")
    slurm.await_state(third, "PENDING")
    assert not witness.runs_of(token)
    caller.call("cancel_job", job_id=running[0][1])
    assert caller.finish(third)["status"] == "ok"


def test_a_job_cannot_be_claimed_a_second_time(cluster, slurm, witness, caller):
    slurm.let_jobs_start(False)
    token, job_id = submit(caller, witness)
    slurm.await_state(job_id, "PENDING")
    pointers = {key: cluster.s3.get(key) for key in cluster.s3.list("batch/")}
    assert pointers

    def require_refusals():
        for host in cluster.hosts:
            for key, content in pointers.items():  # as if the claim had failed to tidy up
                cluster.s3.put(key, content)
            claim = host.cordon("batch", job_id, check=False)
            assert claim.returncode == 1 and "no job with this id waits" in claim.stderr

    slurm.let_jobs_start(True)
    wait_until(lambda: witness.runs_of(token), "the job to run")
    require_refusals()
    assert caller.call("get_job", job_id=job_id, wait_seconds=0)["status"] == "running"
    caller.call("cancel_job", job_id=job_id)
    assert caller.finish(job_id)["status"] == "cancelled"
    require_refusals()
    assert len(witness.runs_of(token)) == 1


def sandboxes_on(host):
    """Those of jobs with a size, for which none waits ready."""
    return [pids for pids in processes_in(host, "cordon-job-").values()
            if "size" in Path(f"/proc/{pids[0]}/cgroup").read_text()]


def cancel_in_cordon(caller, slurm, job_id):
    caller.call("cancel_job", job_id=job_id)


def cancel_in_slurm(caller, slurm, job_id):
    slurm.run("scancel", f"--name=cordon-{job_id}")


@pytest.mark.parametrize("cancel", [cancel_in_cordon, cancel_in_slurm])
def test_a_waiting_job_is_cancelled_on_both_sides(slurm, witness, caller, cancel):
    slurm.let_jobs_start(False)
    token, job_id = submit(caller, witness)
    slurm.await_state(job_id, "PENDING")
    cancel(caller, slurm, job_id)
    assert caller.finish(job_id)["status"] == "cancelled"
    slurm.await_state(job_id, "CANCELLED")
    let_a_later_job_through(caller, slurm)
    assert not witness.runs_of(token)


@pytest.mark.parametrize("cancel", [cancel_in_cordon, cancel_in_slurm])
def test_a_running_job_is_cancelled_on_both_sides(cluster, slurm, witness, cancel):
    workspace = cancel.__name__
    token, job_id = submit(cluster.caller(workspace), witness)
    wait_until(lambda: witness.runs_of(token), "the job to run")
    node = slurm.node_of(job_id)
    assert sandboxes_on(node)
    [elsewhere] = [host.caller(workspace) for host in cluster.hosts if host is not node]
    cancel(elsewhere, slurm, job_id)
    assert elsewhere.finish(job_id)["status"] == "cancelled"
    # `cordon batch` ends when its job has, which to Slurm is no cancellation.
    slurm.await_state(job_id, "CANCELLED", "COMPLETED")
    wait_until(lambda: not sandboxes_on(node), "its processes to end")


def test_a_node_that_cannot_claim_holds_its_job_and_fails_none(cluster, slurm, witness):
    well, sick = cluster.hosts
    caller = well.caller("patient")
    sick.systemctl("stop", "cordon-batch.socket")
    (sick.run_dir / "batch.sock").unlink(missing_ok=True)
    slurm.let_jobs_start(False)
    token, job_id = submit(caller, witness, "6 * 7")
    slurm.await_state(job_id, "PENDING")
    slurm.run("scontrol", "update", f"JobId={slurm.show(job_id, 'JobID')}",
              f"ExcNodeList={well.name}")
    slurm.let_jobs_start(True)
    wait_until(lambda: f"job {job_id} waits for this node" in sick.journal(), "its complaint")
    let_a_later_job_through(caller, slurm)
    assert not witness.runs_of(token)
    sick.systemctl("restart", "cordon-collectd")
    assert caller.finish(job_id).get("value") == "42"
    assert len(witness.runs_of(token)) == 1


def test_a_waiting_job_outlives_the_host_that_submitted_it(cluster, slurm, witness):
    lost, survivor = cluster.hosts
    slurm.let_jobs_start(False)
    token, job_id = submit(lost.caller("orphan"), witness, "6 * 7")
    slurm.await_state(job_id, "PENDING")
    slurm.run("scontrol", "update", f"JobId={slurm.show(job_id, 'JobID')}",
              f"ExcNodeList={lost.name}")  # as Slurm would by itself, after SlurmdTimeout
    lost.lose()
    slurm.let_jobs_start(True)
    assert survivor.caller("orphan").finish(job_id).get("value") == "42"
    assert len(witness.runs_of(token)) == 1


def test_a_job_whose_node_is_killed_ends_as_sandbox_error_and_never_runs_again(
        cluster, slurm, witness, caller):
    token, job_id = submit(caller, witness)
    wait_until(lambda: witness.runs_of(token), "the job to run")
    node = slurm.node_of(job_id)
    node.lose()
    job = caller.finish(job_id)
    assert job["status"] == "sandbox_error", job
    slurm.await_state(job_id, "NODE_FAIL")

    slurm.join(node.start())
    let_a_later_job_through(caller, slurm)
    assert slurm.show(job_id, "State") == "NODE_FAIL"  # and there is no second line
    assert len(witness.runs_of(token)) == 1
    assert node.caller(caller.headers["Cordon-Workspace"]).finish(job_id) == job
