"""The faults, and when each was under way."""

import collections
import contextlib
import math
import os
import random
import re
import shutil
import signal
import time

from harness import wait_until
from harness.jobs import processes_in

DAEMONS = ("brokerd", "spawnd", "collectd", "egressd", "gatewayd")
AFTERMATH = 0.5  # for an answer that was on its way when service came back


def strike(candidates, number):
    """Signals one of the processes that `candidates` lists, and returns its pidfd as a file."""
    def attempt():
        pids = candidates()
        # One that has just ended would make a fault that hits nothing.
        with contextlib.suppress(ProcessLookupError, IndexError), contextlib.ExitStack() as undo:
            # Not by the seed: the lists vary from run to run, and would shift the later faults.
            victim = undo.enter_context(open(os.pidfd_open(random.choice(pids))))
            signal.pidfd_send_signal(victim.fileno(), number)
            undo.pop_all()
            return victim
    return wait_until(attempt, "a process to signal")


class Faults:
    def __init__(self, stack, tenants, chance, backup):
        self.stack, self.tenants, self.chance = stack, tenants, chance
        self.backup = backup
        self.probe = tenants[0].client("--workspace", "probe")
        self.tally = collections.Counter()
        self.restarts = collections.defaultdict(list)  # seconds from a kill until it is ready
        self.recoveries = collections.defaultdict(list)  # and until a job has finished
        self._harmful_until = 0
        self.mix = {self.kill_daemon: 8, self.stop_daemon: 3, self.kill_template: 2,
                    self.stop_template: 1, self.kill_inspector: 2, self.stop_inspector: 1,
                    self.reload_policy: 2, self.fill_disk: 1, self.drain: 1, self.back_up: 0.3}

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

    def pause(self, candidates):
        with strike(candidates, signal.SIGSTOP) as victim, contextlib.suppress(ProcessLookupError):
            time.sleep(self.chance.uniform(0.1, 1))
            signal.pidfd_send_signal(victim.fileno(), signal.SIGCONT)

    def kill(self, candidates):
        with self.harmful():
            strike(candidates, signal.SIGKILL).close()

    def processes_of(self, unit_prefix):
        return [pid for pids in processes_in(self.stack, unit_prefix).values() for pid in pids]

    def templates(self):
        return self.processes_of("cordon-template-")

    def inspectors(self):
        collectd = self.stack.daemon_pid("collectd")
        return [pid for pid in self.processes_of("cordon-collectd") if pid != collectd]

    # The mix. A pause, a reload, a drain or a backup may cost no job.

    def kill_daemon(self):
        daemon = self.chance.choice(DAEMONS)
        wait_until(self.a_job_works, "an earlier reload's new template")
        killed = time.monotonic()
        with self.harmful():
            self.stack.kill(daemon)
            self.restarts[daemon].append(time.monotonic() - killed)
        self.recoveries[daemon].append(time.monotonic() - killed)

    def stop_daemon(self):
        daemon = self.chance.choice(DAEMONS)
        self.pause(lambda: [self.stack.daemon_pid(daemon)])

    def kill_template(self):
        self.kill(self.templates)

    def stop_template(self):
        self.pause(self.templates)

    def kill_inspector(self):
        self.kill(self.inspectors)

    def stop_inspector(self):
        self.pause(self.inspectors)

    def reload_policy(self):
        self.chance.choice(self.tenants).configure(open_files=self.chance.randrange(100, 1000))

    def fill_disk(self):
        store = self.stack.root / "var/lib/cordon"
        room = shutil.disk_usage(store)
        with self.harmful():
            self.resize_store(room.used + (50 << 20))  # which is quicker than filling it all
            with open(store / "filler", "wb") as filler:
                deadline = time.monotonic() + self.chance.uniform(0.3, 1.5)
                while time.monotonic() < deadline:
                    with contextlib.suppress(OSError):
                        size = os.fstat(filler.fileno()).st_size
                        os.posix_fallocate(filler.fileno(), size, shutil.disk_usage(store).free)
                    time.sleep(0.05)
            (store / "filler").unlink()
            self.resize_store(room.total)

    def resize_store(self, size):
        self.stack.inside("mount", "-o", f"remount,size={size}", "/var/lib/cordon")

    def drain(self):
        self.stack.cordon("drain")
        time.sleep(self.chance.uniform(0, 0.3))
        metrics = self.stack.cordon("metrics").stdout
        running = re.findall(r"^cordon_queue_running_jobs\S* (\d+)", metrics, re.MULTILINE)
        assert set(running) == {"0"}, f"jobs run during a drain: {running}"
        self.stack.cordon("resume")

    def back_up(self):
        self.stack.cordon("store", "backup", self.backup, timeout=600)
