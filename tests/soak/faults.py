"""The faults, and when each was under way."""

import collections
import contextlib
import math
import os
import shutil
import signal
import time

from harness import wait_until
from harness.jobs import processes_in

DAEMONS = ("brokerd", "spawnd", "collectd", "egressd")
AFTERMATH = 0.5  # for an answer that was on its way when service came back


@contextlib.contextmanager
def signaller(pid):
    """Signals that very process, if it still lives."""
    with contextlib.suppress(ProcessLookupError), open(os.pidfd_open(pid)) as handle:
        yield lambda number: signal.pidfd_send_signal(handle.fileno(), number)


class Faults:
    def __init__(self, stack, tenants, chance):
        self.stack, self.tenants, self.chance = stack, tenants, chance
        self.probe = tenants[0].client("--workspace", "probe")
        self.tally = collections.Counter()
        self.restarts = collections.defaultdict(list)  # seconds from a kill until it is ready
        self.recoveries = collections.defaultdict(list)  # and until a job has finished
        self._harmful_until = 0
        self.mix = {self.kill_daemon: 8, self.stop_daemon: 3, self.kill_template: 2,
                    self.stop_template: 1, self.kill_inspector: 2, self.stop_inspector: 1,
                    self.reload_policy: 2, self.fill_disk: 1}

    def inject(self):
        (fault,) = self.chance.choices(list(self.mix), self.mix.values())
        fault()
        self.tally[fault.__name__] += 1

    def explain(self, since):
        """Whether a fault that may cost a job was under way at any time since then."""
        return self._harmful_until >= since

    @contextlib.contextmanager
    def harmful(self):
        self._harmful_until = math.inf
        yield
        wait_until(self.a_job_works, "service to come back")
        self._harmful_until = time.monotonic() + AFTERMATH

    def a_job_works(self):
        return self.probe.run("echo > a.txt", language="bash").get("status") == "ok"

    def pause(self, pid):
        with signaller(pid) as send:
            send(signal.SIGSTOP)
            time.sleep(self.chance.uniform(0.1, 1))
            send(signal.SIGCONT)

    def kill(self, pid):
        with self.harmful(), signaller(pid) as send:
            send(signal.SIGKILL)

    def any_of(self, unit_prefix, but=None):
        def pids():
            found = processes_in(self.stack, unit_prefix).values()
            return [pid for pids in found for pid in pids if pid != but]
        return self.chance.choice(wait_until(pids, f"a process in {unit_prefix}"))

    def any_inspector(self):
        return self.any_of("cordon-collectd", but=self.stack.daemon_pid("collectd"))

    # The mix. A pause or a reload may cost no job.

    def kill_daemon(self):
        daemon = self.chance.choice(DAEMONS)
        wait_until(self.a_job_works, "an earlier reload's new template")
        killed = time.monotonic()
        with self.harmful():
            self.stack.kill(daemon)
            self.restarts[daemon].append(time.monotonic() - killed)
        self.recoveries[daemon].append(time.monotonic() - killed)

    def stop_daemon(self):
        self.pause(self.stack.daemon_pid(self.chance.choice(DAEMONS)))

    def kill_template(self):
        self.kill(self.any_of("cordon-template-"))

    def stop_template(self):
        self.pause(self.any_of("cordon-template-"))

    def kill_inspector(self):
        self.kill(self.any_inspector())

    def stop_inspector(self):
        self.pause(self.any_inspector())

    def reload_policy(self):
        self.chance.choice(self.tenants).configure(open_files=self.chance.randrange(100, 1000))

    def fill_disk(self):
        store = self.stack.root / "var/lib/cordon"
        with self.harmful():
            with open(store / "filler", "wb") as filler:
                deadline = time.monotonic() + self.chance.uniform(0.3, 1.5)
                while time.monotonic() < deadline:
                    with contextlib.suppress(OSError):
                        size = os.fstat(filler.fileno()).st_size
                        os.posix_fallocate(filler.fileno(), size, shutil.disk_usage(store).free)
                    time.sleep(0.05)
            (store / "filler").unlink()
