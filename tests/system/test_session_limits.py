"""What a session may hold, for how long, and through what."""

import json
import os

import pytest
from harness import wait_until
from harness.jobs import RunningJob, limits_hit
from harness.sessions import Session, sessions_of

NOISE = "import os; {} = os.urandom({} << 10)"


@pytest.fixture(scope="module")
def user(own_stack):
    """One tenant, so that one template serves these tests."""
    made = own_stack.tenant()
    yield made
    made.remove()


def metric(user, name):
    for line in user.stack.cordon("metrics").stdout.splitlines():
        if line.startswith(f'{name}{{tenant="{user.name}"}}'):
            return int(line.split()[-1])
    return 0


def blobs_of(stack):
    return set((stack.state_dir / "blobs").iterdir())


@pytest.fixture
def session(user, workspace):
    user.set_policy("")
    made = Session(user.client("--workspace", workspace))
    yield made
    made.end()


def test_state_past_the_limit_is_not_saved(user, session):
    user.set_policy("limits.session = '1MiB'")
    job = session.run("small = 1\n" + NOISE.format("large", 2048))
    assert (job["session"]["not_kept"], limits_hit(job)) == (["large"], {"session": 1 << 20})
    assert "too large" in session.run("large")["hint"]
    job = session.run("head -c 2M /dev/urandom > /work/code/.after/state/more", language="bash")
    assert job["session"].get("saved") is False and "holds 1MiB" in job["hint"]
    assert session.output("print(small)") == "1\n"


def test_files_past_the_limit_are_returned_but_not_kept(user, session):
    user.set_policy("limits = {session = '1MiB', input = '3MiB'}")
    given = session.client.put("given.bin", os.urandom(2 << 20))
    job = session.run("seq 100000 > a.txt; seq 100001 > b.txt", language="bash", inputs=[given])
    assert (len(job["artifacts"]), job["session"]["not_kept"]) == (2, ["b.txt"])
    assert session.shell("ls") == "a.txt\ngiven.bin\n"
    assert session.run("1", inputs=[f"{given}:again.bin"])["error"]["code"] == "too_large"


def test_sessions_count_toward_the_quota(user, session):
    user.set_policy("limits.workspace_storage = '1MiB'")
    session.output(NOISE.format("a", 600))
    assert session.client.call("put_file", name="a", content="a" * 600_000)["error"]["code"] == (
        "quota_exceeded")
    job = session.run(NOISE.format("b", 600))
    assert (job["session"].get("saved"), limits_hit(job)) == (False, {"workspace_storage": 1 << 20})
    session.output(NOISE.format("a", 600))  # what it replaces makes the room
    session.output("del a")
    session.client.put("a", "a" * 600_000)


def test_a_file_counts_once_and_an_ended_session_not_at_all(user, session):
    client, before = session.client, blobs_of(user.stack)
    given = client.put("given.bin", os.urandom(1 << 20))
    other = Session(client, "other")
    for each in session, other:
        each.shell(":", inputs=[given])
    assert metric(user, "cordon_session_records") == 2
    assert metric(user, "cordon_session_bytes") < 50_000
    client.call("delete_file", file_id=given)
    assert 0 < metric(user, "cordon_session_bytes") - (1 << 20) < 50_000
    other.end()
    assert 0 < metric(user, "cordon_session_bytes") - (1 << 20) < 50_000
    session.end()
    assert metric(user, "cordon_session_bytes") == 0
    wait_until(lambda: blobs_of(user.stack) <= before, "the blob to go")


def test_old_steps_state_is_freed(user, session):
    before = blobs_of(user.stack)
    for _ in range(5):
        session.output(NOISE.format("a", 1024))
    wait_until(lambda: sum(blob.stat().st_size for blob in blobs_of(user.stack) - before) < 2 << 20,
               "old state to go")


def test_an_idle_session_expires_but_not_one_at_work(user, session, workspace):
    user.set_policy("retention.sessions = '1s'")
    idle = Session(session.client, "idle")
    with RunningJob(user.stack, session.client, session=session.name):
        idle.output("x = 1")
        wait_until(lambda: len(sessions_of(user, "--workspace", workspace)) == 1, "the expiry")
        assert sessions_of(user, "--workspace", workspace)[0]["name"] == session.name
    assert "expired" in idle.run("x")["hint"]
    idle.end()


def test_a_session_and_its_queued_steps_outlive_each_daemon(user, session):
    stack, client = user.stack, session.client
    session.output("seen = []\n" + NOISE.format("large", 100))
    stack.cordon("drain")
    steps = [client.start(f"seen.append({n}); seen", session=session.name) for n in range(4)]
    for daemon in "collectd", "brokerd", "spawnd":
        stack.kill(daemon)
    steps.append(client.start("seen, len(large)", session=session.name))
    stack.cordon("resume")
    assert client.finish(steps[-1])["value"] == "([0, 1, 2, 3], 102400)"
    with RunningJob(stack, client, "seen.clear()", session=session.name) as running:
        stack.kill("collectd")
        assert client.finish(running.id)["session"] == {
            "name": session.name, "step": 7, "not_kept": [], "saved": False}
    assert session.output("print(seen)") == "[0, 1, 2, 3]\n"


def test_a_damaged_session_is_refused_and_a_backup_mends_it(user, session, tmp_path):
    stack, before = user.stack, blobs_of(user.stack)
    session.output(NOISE.format("large", 300) + "; small = 1")
    backup = stack.cordon("store", "backup", tmp_path / "backup", check=not stack.s3)
    blob = max(blobs_of(stack) - before, key=lambda path: path.stat().st_size)
    blob.write_bytes(b"#" * blob.stat().st_size)
    if stack.s3:  # which is what is backed up, and which mends the copy here
        assert backup.returncode == 1 and "back up the bucket" in backup.stderr
    else:
        assert session.run("small")["error"]["code"] == "damaged"
        report = json.loads(stack.cordon("store", "verify", "--json", check=False).stdout)
        assert [entry["session"] for entry in report["damaged"]] == [session.name]
        stack.cordon("store", "restore", tmp_path / "backup")
    assert session.output("print(small, len(large))") == "1 307200\n"


def test_executable_files_leave_a_step_its_room_and_a_lost_bit_is_told(tenant):
    client = tenant('limits.output = "8MiB"\nlimits.output_files = 16').client()
    client.run("head -c 6M /dev/zero >big; echo 'echo hi' >small; chmod +x big small",
               language="bash", session="s")
    job = client.run("./small; test -x big || head -c 6M /dev/zero >more", language="bash",
                     session="s")
    assert (job["status"], job["stdout"]) == ("ok", "hi\n")
    assert [file["name"] for file in job["artifacts"]] == ["more"]
    assert job["session"]["not_kept"] == ["some empty folders and executable bits"]
