#!/usr/bin/python3
"""Measures the store through a throwaway stack. As root: tests/bench/store.py [PART]...

large      a 2 GiB input goes in and a job reads it, with each daemon's peak memory
copy       storing 2 GiB, in turns with a plain copy that hashes and syncs
many       listing, staging and publishing with 100 stored files and with 100,000
neighbour  one tenant's small job beside another's uploads and inspections
backup     a first and a second backup of 1.7 GB and its restore, with small jobs beside them
"""

import concurrent.futures
import hashlib
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from harness import Stack  # noqa: E402

MIB = 1 << 20
ROUNDS = 100
ROOM_TO_FILL = 'limits = {output_files = 4096, wall_time = "10m"}'
serial = itertools.count()


def timed(work):
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1000


def summary(times):
    return f"p50 {statistics.median(times):6.1f} ms  p99 {sorted(times)[-2]:6.1f} ms"


def upload(stack, user, blocks):
    command = stack.command("cordon", "put", "-", "--name", "big.bin", "--json", uid=user.uid)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
                          env=stack.env) as process:
        for block in blocks:
            process.stdin.write(block)
        return json.loads(process.communicate()[0])


def bash(client, code, **arguments):
    job = client.run(code, language="bash", **arguments)
    assert job["status"] == "ok", job
    return job


def publish(client):
    assert len(bash(client, f"printf 'n\\n{next(serial)}\\n' > a.csv")["artifacts"]) == 1


def large(stack):
    user = stack.tenant()
    blocks = [os.urandom(MIB)] * 2048
    started = time.perf_counter()
    file = upload(stack, user, blocks)
    print(f"2 GiB stored in {time.perf_counter() - started:.1f} s")
    digest = hashlib.sha256()
    for block in blocks:
        digest.update(block)
    # So that the pages that the job reads count toward its own memory.
    [blob] = stack.state_dir.glob(f"blobs/*{file['sha256']}")
    with blob.open() as opened:
        os.posix_fadvise(opened.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    job = user.client().run(
        "import hashlib\n"
        "print(hashlib.file_digest(open('/work/input/big.bin', 'rb'), 'sha256').hexdigest())",
        inputs=[file["file_id"]])
    assert job["stdout"].strip() == file["sha256"] == digest.hexdigest(), job
    print(f"read by a job in {job['usage']['wall_ms'] / 1000:.1f} s: {job['status']}")
    for daemon in ("brokerd", "spawnd", "collectd", "egressd"):
        status = Path(f"/proc/{stack.daemon_pid(daemon)}/status").read_text()
        print(f"{daemon:9} peak RSS {int(status.split('VmHWM:')[1].split()[0]) / 1024:5.1f} MiB")


def plain_copy(source, target):
    digest = hashlib.sha256()
    with source.open("rb", buffering=0) as reader, target.open("wb", buffering=0) as writer:
        while block := reader.read(MIB):
            digest.update(block)
            writer.write(block)
        os.fsync(writer.fileno())


def copy(stack):
    source, target = (stack.state_dir.parent / name for name in ("source.bin", "copy.bin"))
    with source.open("wb") as file:
        file.writelines([os.urandom(MIB)] * 2048)
    ours, plain = [], []
    for _ in range(3):
        os.sync()
        plain.append(timed(lambda: plain_copy(source, target)) / 1000)
        target.unlink()
        os.sync()
        ours.append(timed(lambda: stack.cordon("put", source)) / 1000)
        stack.cordon("rm", "--all")
    ours, plain = statistics.median(ours), statistics.median(plain)
    print(f"2 GiB stored in {ours:.1f} s, and copied in {plain:.1f} s: {ours / plain:.2f}")


def fill(client, count):
    """The files have 1,000 different contents at most, which spares the disk. Returns an input."""
    for first in range(0, count, 4000):
        last = min(first + 4000, count)
        job = bash(client, f"for n in $(seq {first + 1} {last}); "
                           "do echo $((n % 1000)) > $n.txt; done")
    return [job["artifacts"][0]["file_id"]]


def filled(stack, count):
    client = stack.tenant(ROOM_TO_FILL).client()
    return client, fill(client, count)


def many(stack):
    """Two stacks take turns, so that both meet the same noise."""
    with Stack() as other:
        started = time.perf_counter()
        stores = {100_000: filled(stack, 100_000)}
        print(f"100,000 files published in {time.perf_counter() - started:.0f} s")
        stores[100] = filled(other, 100)
        for title, work in {
            "list_files": lambda client, _: client.call("list_files")["files"][0],
            "a job with an input": lambda client, inputs: bash(client, "true", inputs=inputs),
            "a job with an output": lambda client, _: publish(client),
        }.items():
            times = {count: [] for count in stores}
            for _, count in itertools.product(range(ROUNDS), stores):
                time.sleep(0.05)
                times[count].append(timed(lambda: work(*stores[count])))
            for count in sorted(stores):
                print(f"{title:21} {count:7} files  {summary(times[count])}")


def neighbour(stack):
    client, loud = stack.tenant().client(), stack.tenant()
    stop = threading.Event()

    def trickle():
        upload(stack, loud, (b"x" for _ in iter(lambda: stop.wait(0.01), True)))

    def flood():
        loud.cordon("rm", upload(stack, loud, [bytes(MIB)] * 1024)["file_id"])

    def inspect():
        with loud.client() as own:
            job = bash(own, "for n in 1 2 3; do cp /work/input/* $n.csv.gz; done", inputs=[packed])
            for file in job["artifacts"]:
                own.call("delete_file", file_id=file["file_id"])

    def repeat(work):
        while not stop.is_set():
            work()

    with loud.client() as own:
        packed = bash(own, "seq 10000000 | gzip -1 > a.csv.gz")["artifacts"][0]["file_id"]
    publish(client)
    for title, loads in {"alone": [], "beside 8 slow uploads": [trickle] * 8,
                         "beside 1 GiB uploads": [flood], "beside long inspections": [inspect]
                         }.items():
        stop.clear()
        with concurrent.futures.ThreadPoolExecutor(8) as pool:
            running = [pool.submit(repeat, load) for load in loads]
            times = [time.sleep(0.05) or timed(lambda: publish(client)) for _ in range(ROUNDS)]
            stop.set()
            for load in running:
                load.result()
        print(f"{title:24} {summary(times)}")


def backup(stack):
    user = stack.tenant()
    client = user.client()
    for _ in range(17):
        upload(stack, user, [os.urandom(1_000_000)] * 100)
    publish(client)
    with tempfile.TemporaryDirectory() as folder, concurrent.futures.ThreadPoolExecutor() as pool:
        for title in ("first backup", "second backup"):
            copying = pool.submit(timed, lambda: stack.cordon("store", "backup", folder))
            times = [timed(lambda: publish(client))]
            while not copying.done():
                times.append(time.sleep(0.05) or timed(lambda: publish(client)))
            print(f"{title}: {copying.result() / 1000:.2f} s; {len(times)} jobs beside it, "
                  f"p50 {statistics.median(times):.0f} ms, worst {max(times):.0f} ms")
        user.cordon("rm", "--all")
        print(f"restore: {timed(lambda: stack.cordon('store', 'restore', folder)) / 1000:.2f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (large, copy, many, neighbour, backup)}
    if not set(sys.argv[1:]) <= parts.keys():
        sys.exit(__doc__)
    for name in sys.argv[1:] or parts:
        with Stack() as fresh:
            parts[name](fresh)
