"""What befalls a cluster. Each fault ends with everything running again."""

import contextlib
import random
import time

from harness import wait_until
from ledger import NoAnswer

BRIEF, LONG = 2, 10  # seconds, on either side of the cluster's bucket.host_timeout


class Faults:
    def __init__(self, cluster, load, seed):
        """`load` starts the jobs that the faults are sure to hit."""
        self.cluster, self.load = cluster, load
        self.draw = random.Random(seed)
        self.count = 0

    def run(self, seconds):
        """Every fault comes once before any comes again, and at least once."""
        deadline = time.monotonic() + seconds
        faults = [(self.kill, BRIEF), (self.kill, LONG), (self.wipe, BRIEF), (self.cut_off, BRIEF),
                  (self.cut_off, LONG), (self.wipe_one_and_cut_off_another, LONG),
                  (self.kill_s3, BRIEF), (self.restart_s3, LONG)]
        while self.count < len(faults) or time.monotonic() < deadline:
            if self.count % len(faults) == 0:
                self.draw.shuffle(faults)
            fault, duration = faults[self.count % len(faults)]
            host, other = self.draw.sample(self.cluster.hosts, 2)
            time.sleep(self.draw.uniform(2, 5))
            self._occupy(host)
            print(f"{time.strftime('%X')} {fault.__name__}, {duration} s, a job on {host.name}")
            fault(host, other, duration)
            self.count += 1

    def _occupy(self, host):
        """The job ends by itself during a long fault, but after a brief one."""
        with contextlib.suppress(NoAnswer, TimeoutError):
            job = self.load.start_sleeper(host.caller(self.load.ledger.workspace), 5)
            wait_until(lambda: self.load.witness.runs_of(job.token), timeout=10)

    def kill(self, host, _, duration):
        host.lose()
        time.sleep(duration)
        host.start()

    def wipe(self, host, _, duration):
        host.lose()
        host.wipe()
        time.sleep(duration)
        host.start()

    def cut_off(self, host, _, duration):
        host.cut_off()
        time.sleep(duration)
        host.reconnect()

    def wipe_one_and_cut_off_another(self, host, other, duration):
        other.cut_off()
        self.wipe(host, other, duration)
        other.reconnect()

    def kill_s3(self, _host, _other, duration):
        self.cluster.s3.kill()
        time.sleep(duration)
        self.cluster.s3.start()

    def restart_s3(self, _host, _other, duration):
        self.cluster.s3.stop()
        time.sleep(duration)
        self.cluster.s3.start()
