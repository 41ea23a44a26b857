"""Runs a seeded mix of jobs while parts of Cordon are killed, stopped and starved of disk.

Half of the callers use the gateway. Drains and backups come between the faults.
It checks every answer, then counts what is left. The last third of the jobs meets no fault, to show
the memory of daemons that have not just been restarted.
"""

import argparse
import collections
import concurrent.futures
import contextlib
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time

import leftovers
from callers import UNLISTED_HOST, Caller, RemoteCaller
from faults import DAEMONS, Faults
from harness import Stack, Tenant, wait_until
from harness.images import twin_of_default

TENANTS, CALLERS = 3, {"local": Caller, "remote": RemoteCaller}
NONE_AT_REST = ("unfinished jobs", "scopes", "job cgroups", "kept templates",
                "staging directories", "unfinished copies")
MEMORY_SLACK_MIB = 4  # SQLite's page cache alone may fill to 2


class SoakTenant(Tenant):
    """A lean one has no egress, and no libraries for each fork to copy and each kill to reload."""

    def __init__(self, stack, is_lean):
        super().__init__(stack)
        self.is_lean = is_lean
        self.configure(open_files=1024)

    def configure(self, open_files):
        self.set_policy(f"""
            image = "{"lean" if self.is_lean else "default"}"
            [limits]
            memory = "96MiB"
            output = "256KiB"
            processes = 12
            wall_time = "20s"
            open_files = {open_files}
            [sizes.on-disk]
            scratch = "16MiB"
            scratch_on = "disk"
            [egress]
            allow = {[] if self.is_lean else ["https://listed.test"]}""")


def come_to_rest(stack, tenants, settled):
    """Has each daemon open all its links, lets the templates retire, and counts."""
    stack.write_policy("defaults.toml", "wrong = 1", reload=False)
    for daemon in DAEMONS:  # its first complaint opens its socket to the journal
        stack.kill(daemon, signal.SIGHUP)
    wait_until(lambda: all(stack.journal(f"_COMM=cordon-{daemon}", "--since=-5s", "--quiet")
                           for daemon in DAEMONS))
    stack.write_policy("defaults.toml", "[host]\ntemplate_idle = '2s'")
    with tempfile.TemporaryDirectory() as backup:  # SQLite keeps its descriptor for the next
        stack.cordon("store", "backup", backup, timeout=600)
    for tenant in tenants:
        with stack.client(uid=tenant.uid) as client:
            assert client.run(f"echo > a.txt; {UNLISTED_HOST}", language="bash")["status"] == "ok"
    with contextlib.suppress(TimeoutError):
        wait_until(lambda: settled(leftovers.holdings(stack)), timeout=30)
    held = leftovers.holdings(stack)
    stack.write_policy("defaults.toml", "")
    return held


def run_load(stack, callers, faults, options):
    """Returns the daemons' memory at even steps through the last third of the jobs."""
    stop = threading.Event()
    deadline = time.monotonic() + options.minutes * 60

    def keep_calling(caller):
        while not stop.is_set():
            caller.act()

    def reach(share):
        while sum(len(caller.statuses) for caller in callers) < share * options.jobs:
            if time.monotonic() > deadline:
                raise TimeoutError(f"not done in {options.minutes} minutes")
            for thread in concurrent.futures.wait(threads, 0.05).done:
                thread.result()

    memory = []
    with concurrent.futures.ThreadPoolExecutor(len(callers)) as pool:
        threads = [pool.submit(keep_calling, caller) for caller in callers]
        try:
            for number in range(1, options.faults + 1):
                reach(2 / 3 * number / options.faults)
                faults.inject()
                if number % 50 == 0:
                    wrong = [text for caller in callers for text in caller.wrong]
                    print(f"{number} faults, {len(wrong)} wrong answers", *wrong[:1],
                          file=sys.stderr, flush=True)
            for step in range(9, 13):
                reach(step / 12)
                memory.append(leftovers.own_memory(stack))
        finally:
            stop.set()
    return memory


def listing(counts):
    return ", ".join(f"{name.replace('_', ' ')} {count}" for name, count in counts.most_common())


def spread(waits):
    waits = waits or [float("nan")]
    return f"{statistics.median(waits):.2f} s (at most {max(waits):.2f})"


def report(stack, callers, faults, memory):
    tally = sum((caller.tally for caller in callers), collections.Counter())
    print(f"{leftovers.count_jobs(stack)} jobs. Requests that a fault cost: "
          f"{tally.pop('setbacks', 0)}. Answered in full: {listing(tally)}")
    print(f"{faults.tally.total()} faults: {listing(faults.tally)}")
    print(f"{sum(len(caller.files) for caller in callers)} acknowledged files read back")
    for daemon in memory[0]:
        print(f"{daemon}: after a kill, ready in {spread(faults.restarts[daemon])}, a finished job "
              f"in {spread(faults.recoveries[daemon])}; own memory in MiB:",
              *(f"{sample[daemon]:.1f}" for sample in memory))


def main():
    parser = argparse.ArgumentParser(prog="tools/soak", description=__doc__)
    parser.add_argument("--jobs", type=int, default=200_000)
    parser.add_argument("--faults", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--minutes", type=float, default=300, help="after which it gives up")
    options = parser.parse_args()

    stack = Stack().attach(os.environ)
    stack.mount_empty_store("tmpfs", f"size={200 + options.jobs // 30}m,mode=700")
    stack.cordon("image", "promote", twin_of_default(stack, lean=True))
    tenants = [SoakTenant(stack, is_lean=number > 0) for number in range(TENANTS)]
    before = come_to_rest(stack, tenants, lambda held: not any(map(held.get, NONE_AT_REST)))

    with tempfile.TemporaryDirectory() as backup:
        faults = Faults(stack, tenants, random.Random(options.seed), backup)
        callers = [kind(tenant, name, random.Random(f"{options.seed} {tenant.uid} {name}"), faults)
                   for tenant in tenants for name, kind in CALLERS.items()]
        memory = run_load(stack, callers, faults, options)
        faults.back_up()
        subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=backup, check=True)
    faults.probe.close()
    with concurrent.futures.ThreadPoolExecutor(len(callers)) as pool:
        list(pool.map(Caller.recheck, callers))
    for caller in callers:
        caller.client.close()
    after = come_to_rest(stack, tenants, lambda held: all(held[k] <= before[k] for k in before))
    for part in ("audit", "store"):
        stack.cordon(part, "verify", timeout=1200)
    stack.require_no_crash()

    report(stack, callers, faults, memory)
    print("At rest, before and after:", ", ".join(f"{k} {before[k]}/{after[k]}" for k in before))
    failures = [text for caller in callers for text in caller.wrong]
    failures += [f"leaked {name}" for name in before
                 if after[name] > (0 if name in NONE_AT_REST else before[name])]
    failures += [f"{daemon} grew" for daemon, first in memory[0].items()
                 if memory[-1][daemon] > first + MEMORY_SLACK_MIB]
    print(*failures[:50], f"{len(failures)} failures, with seed {options.seed}", sep="\n")
    return 1 if failures else 0


sys.exit(main())
