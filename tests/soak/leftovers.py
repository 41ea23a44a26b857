"""What a Cordon at rest holds. It must hold no more after the soak than before."""

import contextlib
import os
from pathlib import Path

from faults import DAEMONS
from harness.jobs import processes_in, status_of

COUNT = ("import sqlite3, sys; store = sqlite3.connect('/var/lib/cordon/store.db'); "
         "print(*store.execute('SELECT count(*) FROM jobs WHERE ' + sys.argv[1]).fetchone())")


def count_jobs(stack, condition="true"):
    as_collector = ("setpriv", "--reuid=cordon-collect", "--regid=cordon-collect", "--clear-groups")
    return int(stack.inside(*as_collector, "python3", "-c", COUNT, condition).stdout)


def own_memory(stack):
    """Each daemon's anonymous memory in MiB, which leaves out what it merely maps."""
    return {name: int(status_of(stack.daemon_pid(name))["RssAnon"][0]) / 1024 for name in DAEMONS}


def uids_of(pids):
    uids = set()
    for pid in pids:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # it has just ended
            uids.add(status_of(pid)["Uid"][0])
    return uids


def holdings(stack):
    store = stack.root / "var/lib/cordon"
    pids = {name: stack.daemon_pid(name) for name in DAEMONS}
    scopes = stack.systemctl("list-units", "--all", "--no-legend", "cordon-*.scope").splitlines()
    processes = [pid for found in processes_in(stack, "cordon-").values() for pid in found]
    return {
        "unfinished jobs": count_jobs(stack, "expires_at IS NULL"),
        "processes": len(processes),
        "uids": len(uids_of(processes)),
        "scopes": len(scopes),
        "job cgroups": sum(Path(path).match("cordon-*.scope")
                           for path, _, _ in os.walk(stack.root / "sys/fs/cgroup")),
        "mounts": sum(len(Path(f"/proc/{pid}/mountinfo").read_text().splitlines())
                      for pid in [stack.pid, *pids.values()]),
        "kept templates": int(stack.systemctl("show", "--value", "--property=NFileDescriptorStore",
                                              "cordon-spawnd")),
        "staging directories": len(os.listdir(store / "staging")),
        "loop devices": len(list(Path("/sys/block").glob("loop*/loop/backing_file"))),
        "unfinished copies": len(os.listdir(store / "incoming")),
        **{f"descriptors of {name}": len(os.listdir(f"/proc/{pid}/fd"))
           for name, pid in pids.items()},
    }
