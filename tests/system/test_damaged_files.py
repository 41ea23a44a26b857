"""Stored bytes are served as they were stored, or refused.

With a bucket (`stack.s3`) a blob is only a copy, and is fetched anew.
test_bucket.py damages the bucket's objects.
"""

import hashlib
import json
import os
import uuid

import pytest
from harness import RpcError, wait_until
from harness.jobs import RunningJob


def blob_of(stack, content):
    [blob] = stack.state_dir.glob(f"blobs/*{hashlib.sha256(content.encode()).hexdigest()}")
    return blob


def change_a_byte(blob):
    with blob.open("r+b") as file:
        file.write(b"?")


def change_it_silently(blob):
    before = blob.stat()
    change_a_byte(blob)
    os.utime(blob, ns=(before.st_atime_ns, before.st_mtime_ns))


def put_a_pipe_there(blob):
    blob.unlink()
    os.mkfifo(blob)


def damaged_ids(stack):
    result = stack.cordon("store", "verify", "--json", check=False)
    report = json.loads(result.stdout)
    assert result.returncode == (0 if report["intact"] else 1)
    return {file.get("file_id") or file["quarantine_id"] for file in report["damaged"]}


def cat(client, file_id):
    return client.run("cat /work/input/*", language="bash", inputs=[file_id])


@pytest.fixture
def content():
    return uuid.uuid4().hex


@pytest.mark.parametrize("damage", [
    change_a_byte, lambda blob: os.truncate(blob, 3), os.unlink, put_a_pipe_there],
    ids=["changed", "cut", "missing", "pipe"])
def test_a_damaged_file_is_refused_until_an_upload_mends_it(
        stack, client, workspace, content, damage):
    file_id, twin = client.put("sales.csv", content), client.put("twin.csv", content)
    blob = blob_of(stack, content)
    damage(blob)
    if stack.s3:
        assert client.read(twin).decode() == cat(client, file_id)["stdout"] == content
        assert not damaged_ids(stack)
        return
    try:
        for answer in (client.call("read_file", file_id=file_id), cat(client, file_id)):
            assert answer["error"]["code"] == "damaged"
            assert f'"sales.csv" ({file_id})' in answer["error"]["message"]
        with pytest.raises(RpcError, match="damaged"):
            client.request("resources/read", uri=f"cordon://files/{file_id}")
        fetched = stack.cordon("get", file_id, "--workspace", workspace, check=False)
        assert (fetched.returncode, fetched.stdout) == (1, "") and "damaged" in fetched.stderr
        assert damaged_ids(stack) == {file_id, twin}
        assert "cordon_damaged_blobs 1\n" in stack.cordon("metrics").stdout
        assert blob.name in stack.journal("--unit=cordon-collectd")
        assert "sales.csv" not in stack.journal("--unit=cordon-*")
    finally:
        client.put("again.csv", content)
    assert client.read(twin).decode() == cat(client, file_id)["stdout"] == content
    assert not damaged_ids(stack)


def test_the_doctor_names_a_missing_blob_and_deleting_its_file_settles_it(stack, client, content):
    file_id = client.put("a.txt", content)
    blob = blob_of(stack, content)
    blob.unlink()
    report = json.loads(stack.cordon("doctor", "--json", check=False).stdout)
    assert "error" not in client.call("delete_file", file_id=file_id)
    failed = [check for check in report["checks"] if check["status"] == "failed"]
    if stack.s3:
        assert not failed
        return
    [check] = failed
    assert f"{file_id}: /var/lib/cordon/blobs/{blob.name} is missing" in check["detail"]
    assert "backup" in check["remedy"]
    assert not damaged_ids(stack)


def test_a_new_time_alone_is_no_damage(stack, client, content):
    file_id = client.put("a.txt", content)
    os.utime(blob_of(stack, content), (1e9, 1e9))
    assert cat(client, file_id)["stdout"] == content


def test_verify_finds_silent_damage_and_a_copy_from_a_backup_mends_it(stack, client, content):
    file_id = client.put("a.txt", content)
    blob = blob_of(stack, content)
    change_it_silently(blob)
    if stack.s3:
        assert not damaged_ids(stack)  # since verify has mended it
    else:
        assert damaged_ids(stack) == {file_id}
        assert client.call("read_file", file_id=file_id)["error"]["code"] == "damaged"
        blob.write_text(content)
    assert client.read(file_id).decode() == content


def test_an_upload_mends_damage_that_nobody_has_found(stack, client, content):
    client.put("a.txt", content)
    change_it_silently(blob_of(stack, content))
    assert client.read(client.put("b.txt", content)).decode() == content


def test_the_scrub_finds_silent_damage(fresh_stack, content):
    with fresh_stack.client() as client:
        file_id = client.put("a.txt", content)
        blob = blob_of(fresh_stack, content)
        change_it_silently(blob)
        fresh_stack.systemctl("restart", "cordon-collectd")  # which begins a round
        if fresh_stack.s3:
            wait_until(lambda: blob.read_text() == content, "the scrub to mend it")
            return
        wait_until(lambda: "cordon_damaged_blobs 1" in fresh_stack.cordon("metrics").stdout)
        assert cat(client, file_id)["error"]["code"] == "damaged"


def test_a_job_whose_input_changes_while_it_waits_or_runs_does_not_end_well(stack, tenant, content):
    client = tenant("limits.concurrent_jobs = 1").client()
    file_id = client.put("a.txt", content)
    until_changed = client.start(
        "until grep -q '?' /work/input/a.txt; do echo; sleep 0.05; done; cp /work/input/a.txt .",
        language="bash", inputs=[file_id])
    wait_until(lambda: client.call("get_job", job_id=until_changed, wait_seconds=0).get("stdout"))
    queued = client.start("cat /work/input/a.txt", language="bash", inputs=[file_id])
    change_a_byte(blob_of(stack, content))
    jobs = [client.finish(until_changed), client.finish(queued)]
    client.call("delete_file", file_id=file_id)
    for job in jobs:
        assert job["status"] == "sandbox_error" and file_id in job["hint"]
        assert not job["artifacts"] and "?" not in job["stdout"]


def test_an_upload_of_the_same_content_disturbs_no_job(stack, client, content):
    file_id = client.put("a.txt", content)
    with RunningJob(stack, client, inputs=[file_id]) as job:
        client.put("b.txt", content)
    assert client.finish(job.id)["status"] == "cancelled"


def test_a_damaged_copy_of_a_shared_file_is_imported_again(stack, connect, data, content):
    (data / "sales.csv").write_text(content)
    client = connect("--share", data)
    [file] = client.call("list_files")["files"]
    assert client.read(file["file_id"]).decode() == content
    change_a_byte(blob_of(stack, content))
    assert cat(client, file["file_id"])["stdout"] == content


def test_a_damaged_file_is_not_exported_from_quarantine(stack, client):
    job = client.run("echo '#!/bin/sh' > a.png", language="bash")
    listing = stack.cordon("quarantine", "ls", "--json", "--job", job["job_id"]).stdout
    [held] = json.loads(listing)["files"]
    change_it_silently(stack.state_dir / "quarantine" / held["id"])
    exported = stack.cordon("quarantine", "export", held["id"], check=False)
    damaged = damaged_ids(stack)
    stack.cordon("quarantine", "purge", held["id"])
    if stack.s3:
        assert (exported.returncode, exported.stdout, damaged) == (0, "#!/bin/sh\n", set())
    else:
        assert (exported.returncode, exported.stdout) == (1, "") and "SHA-256" in exported.stderr
        assert damaged == {held["id"]}
