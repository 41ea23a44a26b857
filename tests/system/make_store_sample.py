#!/usr/bin/python3
"""Adds this release's store to store_samples/, with the answers that it gave.

With --bucket it adds the objects of a bucket, and their key, to store_samples/bucket/.
Run it as root for each release that adds a migration, or changes the bucket's format.
A sample that was released never changes.
"""

import contextlib
import io
import json
import sqlite3
import sys
import tarfile
from pathlib import Path

from harness import Stack, wait_until
from harness.sessions import Session

POLICY = "[retention]\n" + "".join(
    f'{kind} = "36500d"\n' for kind in ("files", "jobs", "quarantine", "audit", "sessions"))
PROGRAMS = [
    "from PIL import Image; import shutil, os\n"
    "Image.new('RGB', (4, 4), 'red').save('dot.png')\n"
    "os.mkdir('tables'); shutil.copy('/work/input/in.csv', 'tables')\n"
    "open('page.html', 'w').write('<!doctype html><p>Report')\n"
    "open('fake.png', 'w').write('#!/bin/sh\\n'); 6 * 7",
    "print('line\\n' * 3000); open('half.csv', 'w').write('a\\n'); raise SystemExit('stopped')",
    "import os; os.kill(os.getpid(), 15)",
    "bytearray(3 << 30)",
]
COMMANDS = ["quarantine ls --json", "audit verify --json", "ls --json"]
FIRST_STEP = """
import dataclasses, random, sqlite3
import numpy as np, pandas as pd
table = pd.concat([pd.read_csv("sales.csv")] * 2000, ignore_index=True)
grid = np.zeros(6); tail = grid[3:]
rate, seen = 2, set(range(0, 80, 8))
def price(n): return n * rate
@dataclasses.dataclass
class Row:
    n: int
row = Row(1)
db = sqlite3.connect(":memory:"); db.execute("create table t as select 42")
log = open("log.txt", "w"); log.write("one ")
random.seed(1); pd.set_option("display.max_rows", 7)
"""
NEXT_STEP = """
tail[:], rate = 5, 10
log.write("two"); log.close()
print(table.groupby("region").total.sum().to_dict(), grid.sum(), price(3), seen, row == Row(1))
print(db.execute("select * from t").fetchall(), open("log.txt").read(), random.random())
print(pd.get_option("display.max_rows"), open("/work/input/sales.csv").read())
"""


def fill(stack):
    with stack.client() as client:
        client.put("empty.txt", "")
    with stack.client("--workspace", "sample") as client:
        table = client.put("売上.csv", "region;total\r\nnord;1,5\r\n".encode("utf-16"))
        client.call("delete_file", file_id=client.put("deleted.txt", "gone"))
        jobs = [client.run(code, inputs=[f"{table}:in.csv"]) for code in PROGRAMS]
        files = client.call("list_files")["files"]
    for job in jobs:
        job.pop("hint", None)  # worded anew by each release
    answers = {command: json.loads(stack.cordon(*command.split()).stdout) for command in COMMANDS}
    return {"policy": POLICY, "files": files, "jobs": jobs, "commands": answers}


def leave_session(stack):
    """Returns how to continue it, and what a twin of it printed when it was continued."""
    with stack.client("--workspace", "steps") as client:
        sales = client.put("sales.csv", "region,total\nnorth,1\nsouth,2\n")
        kept, twin = Session(client, "kept"), Session(client, "twin")
        for session in (kept, twin):
            session.output(FIRST_STEP, inputs=[sales])
        printed = twin.output(NEXT_STEP)
        twin.end()
    return {"workspace": "steps", "name": kept.name, "code": NEXT_STEP, "stdout": printed}


def without_owner(member):
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member


def make_bucket_sample():
    """It has a snapshot, a full segment and a head with entries."""
    with Stack(bucket="minio", bucket_later=True) as stack:
        version = stack.cordon("--version").stdout.split()[-1]
        sample = Path(__file__).with_name("store_samples") / "bucket" / f"{version}.tar.gz"
        if sample.exists():
            sys.exit(f"{sample} exists already")
        stack.write_policy("defaults.toml", POLICY)
        expected = fill(stack)
        stack.add_bucket()
        stack.cordon("store", "move")
        expected["session"] = leave_session(stack)
        del expected["commands"]["audit verify --json"]  # which is each host's own
        expected["key"] = (stack.policy_dir / "bucket/key").read_text()
        expected["host"] = "".join(stack.s3.list("hosts/")).removeprefix("hosts/")
        expected["audit"] = json.loads(stack.cordon("audit", "verify", "--json").stdout)
        wait_until(lambda: expected["audit"] == json.loads(stack.cordon(
            "audit", "verify", "--json", "--host", expected["host"], check=False).stdout or "0"))
        stack.systemctl("stop", "cordon-collectd.socket", "cordon-batch.socket", "cordon-collectd")
        sample.parent.mkdir(exist_ok=True)
        with tarfile.open(sample, "w:gz") as archive:
            for key, size in stack.s3.list().items():
                member = tarfile.TarInfo(key)
                member.size = size
                archive.addfile(member, io.BytesIO(stack.s3.get(key)))
        sample.with_name(f"{version}.json").write_text(json.dumps(expected, indent=1) + "\n")


def main():
    with Stack() as stack:
        version = stack.cordon("--version").stdout.split()[-1]
        sample = Path(__file__).with_name("store_samples") / f"{version}.tar.gz"
        if sample.exists():
            sys.exit(f"{sample} exists already")
        stack.write_policy("defaults.toml", POLICY)
        expected = {"session": leave_session(stack), **fill(stack)}
        stack.systemctl("stop", "cordon-collectd.socket", "cordon-collectd")
        with contextlib.closing(sqlite3.connect(stack.state_dir / "store.db")) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        sample.parent.mkdir(exist_ok=True)
        with tarfile.open(sample, "w:gz") as archive:
            for name in ("store.db", "blobs", "quarantine"):
                archive.add(stack.state_dir / name, name, filter=without_owner)
        sample.with_name(f"{version}.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    make_bucket_sample() if sys.argv[1:] == ["--bucket"] else main()
