"""What Cordon costs while it waits."""

import statistics
import time
from pathlib import Path

from harness.jobs import processes_in, status_of

DAEMONS = ("brokerd", "spawnd", "collectd", "egressd")


def mebibytes(pid, *fields):
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.partition(":")[0] in fields) / 1024


def cpu_ms(pids):
    return sum(int((task / "schedstat").read_text().split()[0])
               for pid in pids for task in Path(f"/proc/{pid}/task").iterdir()) / 1e6


def measure_idle(stack, seconds):
    daemons = {name: stack.daemon_pid(name) for name in DAEMONS}
    helpers = [pid for pid in processes_in(stack, "cordon-collectd")["cordon-collectd.service"]
               if pid != daemons["collectd"]]
    time.sleep(2)
    before = cpu_ms(daemons.values())
    time.sleep(seconds)
    return {
        "idle_seconds": seconds,
        "idle_cpu_ms": cpu_ms(daemons.values()) - before,
        "daemons_pss": {name: mebibytes(pid, "Pss") for name, pid in daemons.items()},
        "inspectors_pss": sum(mebibytes(pid, "Pss") for pid in helpers),
        "worker_private": max(sum(mebibytes(pid, "Private_Clean", "Private_Dirty") for pid in pids)
                              for pids in processes_in(stack, "cordon-job-").values()),
        "template_rss": max(sum(mebibytes(pid, "Rss") for pid in pids)
                            for pids in processes_in(stack, "cordon-template-").values()),
    }


def measure_many_tenants(stack, count):
    """Each of `count` users runs one job. Returns the most templates alive after any of them."""
    uids = [stack.unused_uid() for _ in range(count)]
    stack.write_policy("defaults.toml", f"users = {uids}")
    most, waits = 0, []
    for uid in uids:
        started = time.perf_counter()
        with stack.client(uid=uid) as client:
            assert client.run("6 * 7")["value"] == "42"
        waits.append(time.perf_counter() - started)
        pids = sum(processes_in(stack, "cordon-template-").values(), [])
        most = max(most, sum(status_of(pid)["Name"] == ["python3"] for pid in pids))
    return {"tenants": count, "most_templates": most, "first_result": statistics.median(waits)}
