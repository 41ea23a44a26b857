"""Run by tools/test-power-cut, which has made the disk."""

import argparse
import collections
import random
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from callers import Caller
from harness import wait_until
from machine import Machine

CALLERS = 4
# With two slots, some jobs are queued at each cut.
INSTALL = """
dpkg --install /root/cordon.deb
cordon image promote default
printf '[limits]\\nwall_time = "10m"\\nconcurrent_jobs = 2\\n' > /etc/cordon/defaults.toml
"""
WITHOUT_FSYNC = """
mkdir /etc/systemd/system/cordon-collectd.service.d
printf '[Service]\\nEnvironment=LD_PRELOAD=libeatmydata.so\\n' \\
    > /etc/systemd/system/cordon-collectd.service.d/no-fsync.conf
"""


def install(options):
    with Machine(options.system, options.work, 1) as machine:
        machine.ports[0].run(INSTALL + (WITHOUT_FSYNC if options.without_fsync else "") +
                             "systemctl stop 'cordon-*.socket' 'cordon-*.service'; sync")


def check(machine, callers, pool, everything):
    admin, *ports = machine.ports

    def check_one(caller, port):
        caller.client = port.client(caller.workspace)
        caller.check({*caller.files, *caller.jobs} if everything else set(caller.unchecked))
        caller.step()  # which shows what its session has kept

    list(pool.map(check_one, callers, ports))
    admin.run("cordon store verify; cordon audit verify")


def work_until_cut(machine, callers, pool, chance):
    """By ids and not by time, so that a slow machine has as much to lose."""
    def ids():
        return sum(len(caller.files) + len(caller.jobs) for caller in callers)

    goal = ids() + chance.randrange(5, 40)
    working = [pool.submit(caller.work) for caller in callers]
    wait_until(lambda: ids() >= goal or any(thread.done() for thread in working), "ids", 900)
    time.sleep(chance.uniform(0, 0.5))
    is_served = not any(thread.done() for thread in working)
    machine.cut_power()
    for thread in working:
        thread.result()
    assert is_served, "a caller lost its service before the cut"


def main():
    parser = argparse.ArgumentParser(prog="tools/test-power-cut 12|13")
    parser.add_argument("system", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("work", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--cuts", type=int, default=30)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--without-fsync", action="store_true")
    options = parser.parse_args()

    install(options)
    chance = random.Random(options.seed)
    callers = [Caller(f"w{number}", random.Random(chance.random())) for number in range(CALLERS)]
    with ThreadPoolExecutor(CALLERS) as pool:
        for cuts in range(options.cuts + 1):
            with Machine(options.system, options.work, 1 + CALLERS) as machine:
                check(machine, callers, pool, everything=cuts == options.cuts)
                files = [digest for caller in callers for digest in caller.files.values()]
                print(f"after {cuts} cuts: {sum(map(bool, files))} files, {files.count(None)} "
                      f"deletions and {sum(len(each.jobs) for each in callers)} jobs hold",
                      flush=True)
                if cuts < options.cuts:
                    work_until_cut(machine, callers, pool, chance)
    assert any(files) and any(caller.jobs for caller in callers), "nothing was acknowledged"
    for fate, count in sum((caller.tally for caller in callers), collections.Counter()).items():
        print(f"{count} jobs were {fate}")
    print("test-power-cut: passed")


main()
