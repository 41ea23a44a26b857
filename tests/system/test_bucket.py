"""One host whose store is in a bucket. tools/test-cluster runs these."""

import json
import random
import re
import shutil
import subprocess
import threading

import pytest
from harness import Stack, s3, wait_until
from harness.jobs import RunningJob
from harness.sessions import Session

pytestmark = pytest.mark.slow

MIB = 1 << 20
CHART = "from PIL import Image; Image.new('RGB', (9, 9), 'red').save('dot.png')\n"
REJECTED = "open('fake.png', 'w').write('#!/bin/sh\\n')\n"


@pytest.fixture(scope="module")
def stack():
    with Stack(bucket="minio") as started:
        yield started


def wipe(stack):
    stack.systemctl("stop", "cordon-collectd.socket", "cordon-batch.socket", "cordon-collectd")
    for entry in stack.state_dir.iterdir():
        shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
    stack.systemctl("start", "cordon-collectd.socket", "cordon-collectd")


def drop_cache(stack):
    for blob in (stack.state_dir / "blobs").iterdir():
        blob.unlink()


def contents(stack):
    return {key for key in stack.s3.list("data/") if "/contents/" in key}


def put_and_find(stack, client, content):
    """The file's id, and its object's key."""
    before = contents(stack)
    file_id = client.put("file.bin", content)
    (key,) = contents(stack) - before
    return file_id, key


def code_of(answer):
    return answer.get("error", {}).get("code")


def hold_much(client):
    """One of everything. Returns a function that reads it all back."""
    files = [client.put(f"{number}.csv", f"a,b\n{number},2\n") for number in range(3)]
    job = client.run(CHART + REJECTED + "print('é\\0')", inputs=files[:1])
    assert (job["status"], len(job["artifacts"])) == ("artifact_rejected", 1), job
    Session(client).output("import numpy; x = numpy.arange(99999); open('kept', 'w').write('1')")
    set_id = client.call("list_files", match="*.csv")["set_id"]

    def read_back():
        listed = client.call("list_files")
        return (listed, [client.read(file["file_id"]) for file in listed["files"]],
                client.call_raw("get_job", job_id=job["job_id"]),
                client.run("ls /work/input", language="bash", inputs=[set_id])["stdout"],
                Session(client).output("print(x.sum(), open('kept').read())"))
    return read_back


def test_an_empty_host_has_everything(stack, client):
    read_back = hold_much(client)
    held = stack.cordon("quarantine", "ls", "--json").stdout
    before = read_back()
    host = re.search("[0-9a-f]{32}", *stack.s3.list("hosts/"))[0]
    audit = stack.cordon("audit").stdout
    wait_until(lambda: stack.cordon("audit", "--host", host, check=False).stdout == audit)
    wipe(stack)
    assert stack.cordon("audit", "--host", host).stdout == audit
    stack.cordon("audit", "verify", "--host", host)
    assert stack.cordon("quarantine", "ls", "--json").stdout == held
    exported = stack.cordon("quarantine", "export", json.loads(held)["files"][-1]["id"])
    assert exported.stdout == "#!/bin/sh\n"
    assert read_back() == before
    assert "intact" in stack.cordon("store", "verify").stdout


def test_the_bucket_learns_no_name_and_no_content(stack, tenant):
    owner = tenant()
    client = owner.client("--workspace", "ward-seven")
    file_id = client.put("diagnoses.csv", "patient\nhypochondria\n")
    Session(client, "triage").output("remedy = 'placebo' * 9; print('prognosis')", inputs=[file_id])
    wait_until(lambda: stack.s3.list("audit/"), "the audit log to be shipped")
    everything = b"".join(key.encode() + stack.s3.request("GET", key)[1] for key in stack.s3.list())
    for word in (owner.name, "ward-seven", "diagnoses", "hypochondria", "triage", "placebo",
                 "prognosis", file_id):
        assert word.encode() not in everything


# With its seals, the fourth fills a transfer exactly.
@pytest.mark.parametrize("size", [0, MIB, MIB + 1, 8 * MIB - 24 - 8 * 17, 8 * MIB, 70 * MIB])
def test_a_file_of_any_size_comes_back(stack, workspace, client, tmp_path, size):
    content = random.Random(size).randbytes(size)
    (tmp_path / "in.bin").write_bytes(content)
    stack.cordon("put", "--workspace", workspace, tmp_path / "in.bin")
    (file,) = client.call("list_files")["files"]
    drop_cache(stack)
    job = client.run("sha256sum /work/input/in.bin", language="bash", inputs=[file["file_id"]])
    assert job["stdout"].split()[0] == file["sha256"]
    drop_cache(stack)
    stack.cordon("get", "--workspace", workspace, file["file_id"], "-o", tmp_path / "out.bin")
    assert (tmp_path / "out.bin").read_bytes() == content


def test_a_damaged_copy_is_fetched_anew(stack, client):
    file = client.call("put_file", name="a.txt", content="right")
    (blob,) = (stack.state_dir / "blobs").glob(f"*-{file['sha256']}")
    blob.write_text("wrong")
    assert client.read(file["file_id"]) == b"right"


@pytest.mark.parametrize("harm", ["changed", "cut", "swapped", "removed"])
def test_a_damaged_object_is_refused_until_it_is_uploaded_again(stack, client, harm):
    content = b"x" * (MIB + 5)
    file_id, key = put_and_find(stack, client, content)
    _, other = put_and_find(stack, client, b"y" * len(content))
    stored = stack.s3.get(key)
    if harm == "removed":
        stack.s3.delete(key)
    else:
        stack.s3.put(key, {"changed": stored[:99] + bytes([stored[99] ^ 1]) + stored[100:],
                           "cut": stored[:24 + MIB + 17], "swapped": stack.s3.get(other)}[harm])
    verified = stack.cordon("store", "verify", check=False)
    assert verified.returncode == 1 and file_id in verified.stdout
    drop_cache(stack)
    assert code_of(client.call("read_file", file_id=file_id)) == "damaged"
    assert code_of(client.run("1", inputs=[file_id])) == "damaged"
    client.put("again.bin", content)
    drop_cache(stack)
    assert client.read(file_id) == content


def test_an_object_goes_with_the_last_file_that_has_it(stack, client):
    first, key = put_and_find(stack, client, b"shared")
    second = client.put("other", b"shared")
    client.call("delete_file", file_id=first)
    drop_cache(stack)
    assert client.read(second) == b"shared"
    client.call("delete_file", file_id=second)
    wait_until(lambda: key not in contents(stack), "the object to go")


def test_removing_a_workspace_leaves_only_its_head(stack, workspace, client):
    before = set(stack.s3.list("heads/"))
    hold_much(client)
    (head,) = set(stack.s3.list("heads/")) - before
    stack.cordon("workspaces", "rm", "--tenant", "uid:0", workspace)
    wait_until(lambda: not stack.s3.list(head.replace("heads/", "data/")), "its objects to go")
    assert len(stack.s3.get(head)) < 500


def test_a_head_that_was_put_back_is_refused_and_stops_no_other_workspace(stack, client):
    before = set(stack.s3.list("heads/"))
    deleted = client.put("a", "a")
    (head,) = set(stack.s3.list("heads/")) - before
    old = stack.s3.get(head)
    client.call("delete_file", file_id=deleted)
    new = stack.s3.get(head)
    stack.s3.put(head, old)
    assert code_of(client.call("list_files")) == "unavailable"
    assert "is older than" in stack.cordon("store", "verify", check=False).stderr
    assert stack.cordon("run", "-", "--workspace", "other", input="print(1)").stdout == "1\n"
    stack.s3.put(head, new)
    assert client.call("list_files")["files"] == []


def test_a_write_whose_answer_is_lost_is_made_once(stack, client, monkeypatch):
    lost = []

    def lose_every_other_put(server, peer):
        while block := server.recv(1 << 16):
            if requests[-1][0] == "PUT" and "heads/" in requests[-1][1] and b" 200 " in block[:15]:
                lost.append(block)
                break
            peer.sendall(block)
        peer.shutdown(2)

    monkeypatch.setattr(s3, "_pass_answers", lose_every_other_put)
    with stack.s3.recording() as requests:
        wait_until(lambda: "files" in client.call("list_files"), "bucketd")
        file_id = client.put("a", "a")
        job = client.run("open('b', 'w').write('b')")
    assert len(lost) >= 3 and job["status"] == "ok"
    files = wait_until(lambda: client.call("list_files").get("files"))
    listed = [file["file_id"] for file in files]
    assert listed == [job["artifacts"][0]["file_id"], file_id]
    audit = stack.cordon("audit", "--job", job["job_id"]).stdout
    assert [audit.count(event) for event in ("job_created", "file_stored", "job_ended")] == [1] * 3


def test_a_job_that_was_refused_does_not_run_though_it_was_stored(stack, tenant, monkeypatch):
    owner = tenant("[limits]\nconcurrent_jobs = 1")
    client = owner.client()
    is_silent = threading.Event()

    def fall_silent_at_a_write(server, peer):
        while block := server.recv(1 << 16):
            if is_armed and requests[-1][0] == "PUT" and "heads/" in requests[-1][1]:
                is_silent.set()
            if is_armed and is_silent.is_set():
                break
            peer.sendall(block)
        peer.shutdown(2)

    is_armed = False
    monkeypatch.setattr(s3, "_pass_answers", fall_silent_at_a_write)
    with stack.s3.recording() as requests:
        wait_until(lambda: "files" in client.call("list_files"), "bucketd")
        with RunningJob(stack, client):
            is_armed = True
            assert code_of(client.run("open('ghost', 'w')")) == "unavailable"
            is_armed = False
            wait_until(lambda: "files" in client.call("list_files"), "the bucket")

    def statuses():
        listed = owner.cordon("jobs", "--json", check=False).stdout or '{"jobs": []}'
        found = {job["status"] for job in json.loads(listed)["jobs"]}
        return not found & {"queued", "running"} and found
    assert wait_until(statuses) == {"cancelled", "sandbox_error"}


def test_an_outage_refuses_new_work_and_loses_nothing(stack, tenant):
    client = tenant("[limits]\nconcurrent_jobs = 1").client()
    file_id = client.put("a", "a")
    running = client.start("import time; time.sleep(2); open('out', 'w').write('kept')")
    queued = client.start("print('my turn')")
    wait_until(lambda: client.call("get_job", job_id=running, wait_seconds=0)["status"]
               == "running")
    stack.s3.kill()
    try:
        for refused in (client.call("put_file", name="b", content="b"), client.run("1"),
                        client.call("read_file", file_id=file_id)):
            assert code_of(refused) == "unavailable" and "bucket" in refused["error"]["message"]
        assert client.call("get_job", job_id=running, wait_seconds=3)["status"] == "running"
    finally:
        stack.s3.start()
    assert client.read(client.finish(running)["artifacts"][0]["file_id"]) == b"kept"
    assert client.finish(queued)["stdout"] == "my turn\n"
    assert client.read(file_id) == b"a"


def test_the_cache_keeps_to_its_bound(stack, client):
    defaults = (stack.policy_dir / "defaults.toml").read_text()
    stack.write_policy("defaults.toml", '[bucket]\ncache = "3MiB"')
    try:
        stored = {client.put("a", content): content
                  for content in (random.randbytes(MIB) for _ in range(6))}
        for file_id, content in stored.items():
            assert client.read(file_id) == content
        wait_until(lambda: int(subprocess.run(
            ["du", "-sb", stack.state_dir / "blobs"], capture_output=True).stdout.split()[0])
            < 3 * MIB + 65536, "the cache to shrink")
        last = client.call("list_files")["files"][0]
        assert list((stack.state_dir / "blobs").glob(f"*-{last['sha256']}"))
    finally:
        stack.write_policy("defaults.toml", defaults)


def test_a_wrong_key_and_a_missing_table_are_explained(stack, client):
    file_id = client.put("a", "a")
    for path, text, cause in ((stack.policy_dir / "bucket/key", "0" * 64, "is not the key"),
                              (stack.policy_dir / "bucket/key", "secret", "64 hexadecimal"),
                              (stack.policy_dir / "defaults.toml", "", "only a cache")):
        right = path.read_text()
        path.write_text(text)
        try:
            stack.systemctl("restart", "cordon-collectd")
            assert cause in stack.cordon("store", "verify", check=False).stderr
            assert code_of(client.call("list_files")) == "unavailable"
        finally:
            path.write_text(right)
            stack.systemctl("restart", "cordon-collectd")
    assert client.read(file_id) == b"a"


def test_a_store_moves_in_with_its_ids_though_the_move_is_cut_off(tmp_path):
    with Stack(bucket="minio", bucket_later=True) as stack, stack.client() as client:
        read_back = hold_much(client)
        for number in range(600):
            (tmp_path / f"{number}.txt").write_text(str(number))
        stack.cordon("put", "--workspace", "many", *tmp_path.iterdir())
        stack.cordon("run", "-", "--workspace", "bare", input="print('only a record')")
        stack.add_bucket()
        client.put("during the move.txt", "new")
        before = read_back(), stack.cordon("workspaces", "--json").stdout

        with subprocess.Popen(["cordon", "store", "move"], env=stack.env) as move:
            wait_until(lambda: len(contents(stack)) > 300 or move.poll() is not None)
            stack.kill("collectd")
        assert move.returncode != 0
        stack.cordon("store", "move")

        wipe(stack)
        assert stack.cordon("workspaces", "--json").stdout == before[1]
        assert read_back() == before[0]
        assert "intact" in stack.cordon("store", "verify").stdout
