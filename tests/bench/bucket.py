#!/usr/bin/python3
"""What a bucket on loopback costs. As root, with CORDON_BUILD_DIR an optimised build.

speed     the sample analysis with a bucket and a warm cache, in turns with a stack without
requests  the requests to the bucket for a job and for a page of list_files, in a workspace with
          few stored files and in one with many

Prints its verdict last: at most twice the time, and no more requests with many files than with few.
"""

import argparse
import collections
import itertools
import re
import statistics
import sys
import time
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(TESTS / "system"), str(TESTS / "bench/speed")]
from contenders import Cordon  # noqa: E402
from harness import Stack  # noqa: E402
from store import ROOM_TO_FILL, bash, fill, publish  # noqa: E402
from workloads import all_workloads  # noqa: E402

# What a host asks by the clock, whatever its callers do.
BACKGROUND = re.compile(r"(^|prefix=)(hosts|audit)\b")


def speed(options):
    sample = all_workloads()["sample"]
    with Stack(bucket=False) as plain, Stack(bucket=options.bucket) as shared:
        sides = {"without a bucket": Cordon(plain, [sample]), "with one": Cordon(shared, [sample])}
        times = {title: [] for title in sides}
        for _, title in itertools.product(range(3 + options.rounds), sides):
            time.sleep(0.1)  # for the next sandbox to get ready
            times[title].append(sides[title].run(sample) * 1000)
        assert shared.s3.list("data/"), "nothing reached the bucket"
    medians = []
    for title, taken in times.items():
        medians.append(statistics.median(taken[3:]))
        print(f"analysis {title:17} p50 {medians[-1]:6.1f} ms  worst {max(taken[3:]):6.1f} ms")
    print(f"ratio {medians[1] / medians[0]:.2f}, of {options.rounds} calls each")
    return medians[1] <= 2 * medians[0]


def count_requests(options, files):
    """{what was done: the median number of requests for it}"""
    with Stack(bucket=options.bucket, bucket_later=True) as stack:
        user = stack.tenant(ROOM_TO_FILL)
        with user.client() as client:
            inputs = fill(client, files)
        stack.add_bucket()
        started = time.perf_counter()
        stack.cordon("store", "move", timeout=None)
        print(f"{files:,} files moved into the bucket in {time.perf_counter() - started:.1f} s")
        medians = {}
        with stack.s3.recording() as requests, user.client() as client:
            cursor = client.call("list_files")["next_cursor"]
            for title, work in {
                "the first page of list_files": lambda: client.call("list_files")["files"][29],
                "the second": lambda: client.call("list_files", cursor=cursor)["files"][29],
                "a job with an input": lambda: bash(client, "true", inputs=inputs),
                "a job with an output": lambda: publish(client),
            }.items():
                work()
                counts, start = [], len(requests)
                for _ in range(options.rounds):
                    before = len(requests)
                    work()
                    time.sleep(0.05)  # what follows the answer counts too
                    counts.append(sum(not BACKGROUND.search(key) for _, key in requests[before:]))
                medians[title] = statistics.median_low(counts)
                kinds = collections.Counter(
                    f"{method} {key.partition('/')[0].partition('?')[0] or 'list'}"
                    for method, key in requests[start:])
                print(f"  {title:29} p50 {medians[title]:2}, worst {max(counts):2}; "
                      f"in all {options.rounds}, with heartbeats: {dict(sorted(kinds.items()))}")
    return medians


def requests(options):
    few, many = (count_requests(options, files) for files in options.files)
    return all(0 < many[title] <= few[title] for title in few)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--parts", nargs="+", choices=["speed", "requests"],
                        default=["speed", "requests"])
    parser.add_argument("--bucket", choices=["seaweedfs", "minio"], default="seaweedfs")
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--files", type=int, nargs=2, default=[1000, 100_000],
                        metavar=("FEW", "MANY"), help="each 60 or more")
    options = parser.parse_args()
    missed = [part.__name__ for part in (speed, requests)
              if part.__name__ in options.parts and not part(options)]
    print(f"missed: {', '.join(missed)}" if missed else "all targets are met")
    sys.exit(bool(missed))
