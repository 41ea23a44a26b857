"""The store comes through kills, a full disk and upgrades."""

import concurrent.futures
import hashlib
import json
import random
import shutil
import tarfile
import threading
import time
import uuid
from pathlib import Path

import pytest
from harness import Stack, wait_until

SAMPLES = sorted(Path(__file__).with_name("store_samples").glob("*.tar.gz"))
BUCKET_SAMPLES = sorted(Path(__file__).with_name("store_samples").glob("bucket/*.tar.gz"))
COPY_AND_SMUGGLE = "cp /work/input/in.csv out.csv; cp /usr/bin/true chart.png"


def listed_files(client):
    page = client.call("list_files")
    yield from page["files"]
    while "next_cursor" in page:
        page = client.call("list_files", cursor=page["next_cursor"])
        yield from page["files"]


def test_collectd_is_killed_at_random_points_under_load(fresh_stack):
    promised, jobs, stop = {}, [], threading.Event()

    def work():
        with fresh_stack.client() as client:
            while not stop.is_set():
                content = f"id\n{uuid.uuid4().hex}\n" * 500
                file = client.call("put_file", name="in.csv", content=content)
                if "error" in file:
                    assert file["error"]["code"] == "unavailable"
                    continue
                promised[file["file_id"]] = content
                job = client.run(COPY_AND_SMUGGLE, language="bash", inputs=[file["file_id"]])
                if "job_id" in job:
                    jobs.append(job)
                promised.update({made["file_id"]: content for made in job.get("artifacts", [])})

    chance = random.Random(4)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        workers = [pool.submit(work) for _ in range(4)]
        try:
            for _ in range(8):
                ended = len(jobs)
                wait_until(lambda: any(job.get("artifacts") for job in jobs[ended:]), "a result")
                time.sleep(chance.uniform(0, 0.1))
                fresh_stack.kill("collectd")
        finally:
            stop.set()
        for worker in workers:
            worker.result()

    with fresh_stack.client() as client:
        files = {file["file_id"]: file for file in listed_files(client)}
        assert files.keys() >= promised.keys()
        for file_id, file in files.items():
            content = client.read(file_id)
            assert file["name"] != "chart.png"
            assert hashlib.sha256(content).hexdigest() == file["sha256"]
            assert file_id not in promised or content.decode() == promised[file_id]
        for job in jobs:
            assert job["status"] in ("artifact_rejected", "sandbox_error")
            assert client.finish(job["job_id"])["status"] == job["status"]
    fresh_stack.cordon("audit", "verify")
    blobs = len({file["sha256"] for file in files.values()})
    wait_until(lambda: len(list(fresh_stack.state_dir.glob("blobs/*"))) == blobs, "strays to go")


def test_a_full_disk_gives_a_clear_error_and_damages_nothing(fresh_stack):
    stack = fresh_stack
    stack.mount_empty_store("tmpfs", "size=24m,mode=700")
    client = stack.client()
    kept = client.put("kept.txt", "kept")
    spare = client.put("spare.txt", "x" * (2 << 20))

    upload = stack.cordon("put", "-", "--name", "big.txt", input="x" * (30 << 20), check=False)
    assert upload.returncode == 1 and "is full" in upload.stderr
    job = client.run("echo small > a.txt; head -c 30M /dev/zero > b.bin", language="bash")
    assert job["status"] == "sandbox_error" and "is full" in json.dumps(job)
    assert not job.get("artifacts")

    # Now something else takes every last block.
    wait_until(lambda: shutil.disk_usage(stack.root / "var/lib/cordon").free > 12 << 20)
    stack.inside("sh", "-c", "cat /dev/zero > /var/lib/cordon/filler", check=False)
    assert "is full" in client.call("put_file", name="a.txt", content="a")["error"]["message"]
    assert client.read(kept) == b"kept"
    assert "is full" in client.run("true", language="bash")["error"]["message"]
    assert "error" not in client.call("delete_file", file_id=spare)
    stack.kill("collectd")
    assert client.read(kept) == b"kept"

    stack.inside("rm", "/var/lib/cordon/filler")
    assert client.run("cat /work/input/*", language="bash", inputs=[kept])["stdout"] == "kept"
    assert [file["file_id"] for file in listed_files(client)] == [kept]
    stack.cordon("audit", "verify")
    client.close()


def includes(answer, earlier):
    """A later release may add fields to an answer."""
    if isinstance(earlier, dict):
        return all(key in answer and includes(answer[key], earlier[key]) for key in earlier)
    if isinstance(earlier, list):
        return len(answer) == len(earlier) and all(map(includes, answer, earlier))
    return answer == earlier


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_the_store_of_every_release_still_opens(fresh_stack, sample):
    stack = fresh_stack
    expected = json.loads(sample.with_name(sample.name.replace(".tar.gz", ".json")).read_text())
    stack.systemctl("stop", "cordon-collectd.socket", "cordon-collectd", "cordon-spawnd")
    stack.inside("find", "/var/lib/cordon", "-mindepth", "1", "-delete")
    with tarfile.open(sample) as archive:
        archive.extractall(stack.state_dir)
    stack.inside("chown", "-R", "cordon-collect:", "/var/lib/cordon")
    stack.write_policy("defaults.toml", expected["policy"], reload=False)
    stack.systemctl("start", "cordon-collectd.socket", "cordon-collectd", "cordon-spawnd")
    assert_reads_back(stack, expected)
    assert_session_goes_on(stack, expected)


@pytest.mark.slow
@pytest.mark.parametrize("sample", BUCKET_SAMPLES, ids=lambda path: path.name)
def test_the_bucket_of_every_release_still_opens(sample):
    expected = json.loads(sample.with_name(sample.name.replace(".tar.gz", ".json")).read_text())
    with Stack(bucket="minio", bucket_later=True) as stack, tarfile.open(sample) as archive:
        for member in archive:
            stack.s3.put(member.name, archive.extractfile(member).read())
        (stack.policy_dir / "bucket/key").write_text(expected["key"])
        stack.write_policy("defaults.toml", expected["policy"], reload=False)
        stack.add_bucket()
        assert_reads_back(stack, expected)
        assert_session_goes_on(stack, expected)
        chains = stack.cordon("audit", "verify", "--json", "--host", expected["host"]).stdout
        assert includes(json.loads(chains), expected["audit"])


def assert_session_goes_on(stack, expected):
    if session := expected.get("session"):  # since 0.3.0
        with stack.client("--workspace", session["workspace"]) as client:
            job = client.run(session["code"], session=session["name"])
        assert job["session"] == {"name": session["name"], "step": 2, "not_kept": []}
        assert (job["status"], job["stdout"]) == ("ok", session["stdout"])


def assert_reads_back(stack, expected):
    """`expected` is from make_store_sample.py."""
    for command, earlier in expected["commands"].items():
        assert includes(json.loads(stack.cordon(*command.split()).stdout), earlier), command
    with stack.client("--workspace", "sample") as client:
        for job in expected["jobs"]:
            assert includes(client.call("get_job", job_id=job["job_id"]), job)
        assert includes(list(listed_files(client)), expected["files"])
        made = {file.get("job_id") for file in listed_files(client) if file["origin"] == "artifact"}
        assert made == {job["job_id"] for job in expected["jobs"] if job["artifacts"]}
        for file in expected["files"]:
            assert hashlib.sha256(client.read(file["file_id"])).hexdigest() == file["sha256"]
        named = {file["name"]: file["file_id"] for file in expected["files"]}
        assert client.call_raw("read_file", file_id=named["dot.png"])["content"][1]["data"]
        job = client.run("cp /work/input/* .", language="bash", inputs=[named["売上.csv"]])
        assert job["status"] == "ok"
    stack.cordon("audit", "verify")
