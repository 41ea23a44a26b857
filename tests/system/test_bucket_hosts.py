"""What two hosts do about each other's jobs, sessions and logs. tools/test-cluster runs these."""

import concurrent.futures

import pytest
from harness import Cluster, wait_until
from harness.sessions import Session

pytestmark = pytest.mark.slow

FOREVER = "import time; time.sleep(600)"


@pytest.fixture(scope="module")
def cluster():
    with Cluster() as started:
        started.set_policy('[limits]\nconcurrent_jobs = 1\nwall_time = "10m"')
        yield started


@pytest.fixture
def callers(cluster, workspace):
    return [host.caller(workspace) for host in cluster.hosts]


def status_of(caller, job_id):
    return caller.call("get_job", job_id=job_id, wait_seconds=0).get("status")


def start_running(caller, code=FOREVER, **arguments):
    job_id = caller.start(code, **arguments)
    wait_until(lambda: status_of(caller, job_id) == "running", "the job to start")
    return job_id


def test_a_job_is_cancelled_from_another_host(callers):
    here, there = callers
    running, queued = start_running(here), here.start("print('never')")
    assert [status_of(there, running), status_of(there, queued)] == ["running", "queued"]
    for job_id in (queued, running):
        assert there.call("cancel_job", job_id=job_id)["status"] == "cancelled"
        assert here.finish(job_id)["status"] == "cancelled"
    assert here.run("print(1)")["stdout"] == "1\n"


def test_a_queued_job_that_was_cancelled_elsewhere_never_starts(cluster, callers):
    here, there = callers
    other = cluster.hosts[0].caller("in-the-way")
    blocker = start_running(other)
    for _ in range(3):  # a heartbeat may tell the host first
        queued = here.start("print('never')")
        assert there.call("cancel_job", job_id=queued)["status"] == "cancelled"
        other.call("cancel_job", job_id=blocker)
        blocker = start_running(other)
        assert here.finish(queued) == there.finish(queued)
        assert status_of(there, queued) == "cancelled"
    other.call("cancel_job", job_id=blocker)


def test_steps_that_race_on_two_hosts_never_both_advance_the_session(callers):
    Session(callers[0]).output("count = 0")

    def count_up(caller):
        return [Session(caller).run("count += 1; print(count)") for _ in range(15)]

    with concurrent.futures.ThreadPoolExecutor() as pool:
        answers = sum(pool.map(count_up, callers), [])
    assert {answer.get("status") or answer["error"]["code"] for answer in answers} <= {"ok", "busy"}
    counts = sorted(int(answer["stdout"]) for answer in answers if "status" in answer)
    assert counts == list(range(1, len(counts) + 1)) and len(counts) >= 15
    assert Session(callers[1]).output("print(count)") == f"{len(counts)}\n"


def test_a_session_is_ended_from_another_host(callers):
    here, there = callers
    Session(here).output("x = 1")
    running = start_running(here, session="analysis")
    queued = here.start("x = 2", session="analysis")
    assert "error" not in Session(there).end()
    assert [there.finish(job)["status"] for job in (running, queued)] == ["cancelled"] * 2
    assert Session(here).output("print('x' in dir())") == "False\n"


def test_uploads_that_race_are_all_kept_in_one_order(callers):
    def upload(caller):
        return [caller.put("a", str(id(caller) + number % 5)) for number in range(15)]

    with concurrent.futures.ThreadPoolExecutor() as pool:
        stored = sum(pool.map(upload, callers), [])
    first, second = (caller.call("list_files") for caller in callers)
    assert first == second and {file["file_id"] for file in first["files"]} == set(stored)
    assert all(caller.read(file_id) for caller in callers for file_id in stored)


def test_a_host_that_missed_a_compaction_catches_up(cluster, callers):
    here, there = callers
    deleted, kept = here.put("deleted", "1"), here.put("kept", "2")
    assert there.read(deleted) == b"1"
    here.call("delete_file", file_id=deleted)
    blocker = start_running(here)
    before = set(cluster.s3.list("data/"))
    for job_id in [here.start("#" * 600_000) for _ in range(2)] + [blocker]:
        here.call("cancel_job", job_id=job_id)
    cluster.hosts[0].cordon("policy", "reload")  # which has the chores done now
    new = wait_until(lambda: (keys := set(cluster.s3.list("data/")) - before) and
                     not any("/segments/" in key for key in keys) and keys, "a compaction")
    assert all("/snapshots/" in key for key in new)
    assert [file["file_id"] for file in there.call("list_files")["files"]] == [kept]
    assert status_of(there, blocker) == "cancelled"
    added = there.put("added", "3")
    assert here.read(added) == b"3"


def test_a_host_that_was_cut_off_gives_no_second_ending_and_runs_nothing_again(cluster, callers):
    here, there = callers
    Session(here).output("x = 1")
    running = start_running(here, "import time; time.sleep(3); x = 2; open('late', 'w')",
                            session="analysis")
    queued = here.start("open('once', 'w'); print(x)", session="analysis")
    cluster.hosts[0].cut_off()
    try:
        endings = [there.finish(running), there.finish(queued)]
    finally:
        cluster.hosts[0].reconnect()
    assert [job["status"] for job in endings] == ["sandbox_error", "ok"]
    assert endings[1]["stdout"] == "1\n"
    wait_until(lambda: "files" in here.call("list_files"), "the host to be back")
    assert [here.finish(running), here.finish(queued)] == endings
    assert here.run("print('free')")["status"] == "ok"
    assert [file["name"] for file in here.call("list_files")["files"]] == ["once"]


def test_a_lost_hosts_queued_job_runs_elsewhere_with_an_input_that_was_deleted(cluster, callers):
    here, there = callers
    file_id = here.put("in.txt", "still here")
    running = start_running(here)
    queued = here.start("print(open('/work/input/in.txt').read())", inputs=[file_id])
    here.call("delete_file", file_id=file_id)
    cluster.hosts[0].lose()
    try:
        wait_until(lambda: queued in cluster.hosts[1].cordon("audit").stdout, "it to run unasked")
        assert there.finish(queued)["stdout"] == "still here\n"
        assert there.finish(running)["status"] == "sandbox_error"
        assert not any(blob.read_bytes() == b"still here"
                       for blob in (cluster.hosts[1].state_dir / "blobs").iterdir())
    finally:
        cluster.hosts[0].start()
    returned = cluster.hosts[0].caller(here.headers["Cordon-Workspace"])
    assert returned.finish(queued)["status"] == "ok"


def test_a_log_that_has_forked_is_refused(cluster, callers):
    here, there = callers
    before = set(cluster.s3.list("heads/"))
    here.put("common", "1")
    (head,) = set(cluster.s3.list("heads/")) - before
    old = cluster.s3.get(head)
    here.put("only here", "2")
    cluster.s3.put(head, old)
    for name in ("as long", "longer"):
        there.put(name, name)
        assert here.call("list_files")["error"]["code"] == "unavailable"
    assert "another history" in cluster.hosts[0].journal()
