"""Several Cordons that share a bucket, behind HAProxy: those of tools/with-cluster."""

import os
import shutil
import signal
import subprocess
import urllib.parse
import uuid
from pathlib import Path

from .gateway import Gateway
from .stack import TOP, Stack, hold
from .wait import TIMEOUT, wait_until

TENANT = "cluster"


def _environment_of(directory):
    """What tools/with-stack would have set."""
    return {**os.environ, "PATH": f"{directory}/bin:{os.environ['PATH']}",
            "CORDON_SOCKET": f"{directory}/run/broker.sock",
            "CORDON_POLICY_DIR": f"{directory}/etc", "CORDON_IMAGE_DIR": f"{directory}/images",
            "CORDON_STATE_DIR": f"{directory}/state",
            "CORDON_STACK_PID": (directory / "pid").read_text().strip()}


class Cluster:
    """Has `hosts`, `s3`, `gateway`, which is HAProxy, and `hub`, the Stack that holds those two."""

    hub_ip = "192.0.2.1"  # as in tools/lib/cluster.sh

    def __init__(self, hosts=2, bucket="minio", policy=None, packages=()):
        """`policy` and `packages` are as for a Stack."""
        self._command = [TOP / "tools/with-cluster", f"--hosts={hosts}", f"--bucket={bucket}",
                         *(["--policy", policy] if policy else [])]
        self._packages = packages

    def __enter__(self):
        self._process, environment = hold(self._command, self._packages, needs_micromamba=True)
        self.directory = Path(environment["CORDON_CLUSTER_DIR"])
        self.key = environment["CORDON_KEY"]
        self.hub = Stack().attach(_environment_of(self.directory))
        self.s3 = self.hub.s3
        self.gateway = Gateway(self.hub, environment["CORDON_URL"])
        self.hosts = [Host(self, number, url)
                      for number, url in enumerate(environment["CORDON_HOST_URLS"].split(), 1)]
        return self

    def __exit__(self, *_):
        try:
            for host in self.hosts:
                host.require_no_crash()
        finally:
            self._process.stdin.close()
            self._process.wait(TIMEOUT)

    def caller(self, workspace=None, **options):
        """One that goes through HAProxy, to a new workspace unless it names one."""
        return self.gateway.caller(self.key, workspace or uuid.uuid4().hex, **options)

    def write_policy(self, name, text):
        """On every host. All must be running."""
        for host in self.hosts:
            host.write_policy(name, text)

    def set_policy(self, text):
        """That of the callers' tenant."""
        self.write_policy(f"tenants.d/{TENANT}.toml", text)


class Host(Stack):
    """A Stack that can be lost. Its `gateway` is reached from the hub, without HAProxy."""

    def __init__(self, cluster, number, url):
        super().__init__()
        self.cluster, self.name = cluster, f"host{number}"
        self.ip = urllib.parse.urlsplit(url).hostname
        self.gateway = Gateway(cluster.hub, url, ip=self.ip)
        self.attach(_environment_of((cluster.directory / "hosts" / str(number)).resolve()))

    def caller(self, workspace, **options):
        return self.gateway.caller(self.cluster.key, workspace, **options)

    @property
    def is_up(self):
        return (self.directory / "up").exists()

    def journal(self, *arguments):
        """That of all its lives, also while it is down."""
        if self.is_up:
            return super().journal(*arguments)
        hub = self.cluster.hub
        shutil.copytree(self.directory / "journal", hub.directory / "srv" / self.name,
                        dirs_exist_ok=True)
        return hub.journal(f"--directory=/srv/{self.name}", *arguments)

    def lose(self):
        """Kills all its processes at once. Its disk stays."""
        os.kill(self.pid, signal.SIGKILL)
        wait_until((self.directory / "down").exists, f"{self.name} to be gone")

    def wipe(self):
        """Once it is lost: leaves it only the policy, the secrets and the image."""
        assert not self.is_up
        for folder in (self.state_dir, self.directory / "scratch"):
            shutil.rmtree(folder)
            folder.mkdir()

    def start(self):
        """Once it is lost: boots it again, connected."""
        assert not self.is_up
        (self.directory / "power").write_text("\n")
        wait_until(lambda: self.is_up, f"{self.name} to boot")
        return self.attach(_environment_of(self.directory))

    def cut_off(self):
        """What it sends to the bucket vanishes, with no error. Clients still reach it."""
        self._route_to_bucket("replace", "lladdr", "02:00:00:00:00:00", "nud", "permanent")

    def reconnect(self):
        self._route_to_bucket("delete")

    def _route_to_bucket(self, verb, *how):
        subprocess.run(self.in_network("ip", "neighbour", verb, self.cluster.s3.address.hostname,
                                       "dev", "eth0", *how), check=True)
