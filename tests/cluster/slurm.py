"""Debian's Slurm on a cluster: slurmctld on the hub, and slurmd on each host."""

import re

from harness import TOP, wait_until

PACKAGES = ["munge", "slurm-client", "slurmctld", "slurmd"]
# A stack has this machine's users, and not those that its packages made.
USERS = "u munge 64029\nu slurm 64030\n"


class Slurm:
    """Each node has room for one job of one CPU. All have munge's key from their common root."""

    def __init__(self, cluster):
        self.cluster = cluster
        nodes = "".join(f"NodeName={host.name} NodeAddr={host.ip} CPUs=1 RealMemory=2048\n"
                        for host in cluster.hosts)
        example = (TOP / "docs/examples/slurm.conf").read_text()
        self._settings = re.sub(r"(?m)(^NodeName=.*\n)+", nodes, re.sub(
            r"(?m)^SlurmctldHost=.*", f"SlurmctldHost=hub({cluster.hub_ip})", example))
        self._start(cluster.hub, "slurmctld")
        for host in cluster.hosts:
            self.join(host)

    def _start(self, stack, daemon):
        stack.inside("systemd-sysusers", "-", input=USERS)
        stack.inside("sh", "-c", "chown -R munge: /etc/munge /var/lib/munge /var/log/munge && "
                                 "chown -R slurm: /var/lib/slurm")
        (stack.root / "etc/slurm/slurm.conf").write_text(self._settings)
        stack.systemctl("start", "munge", daemon)

    def join(self, host):
        """Also after it has booted again."""
        self._start(host, "slurmd")
        wait_until(lambda: self.run("sinfo", "--noheader", "--format=%T", f"--nodes={host.name}")
                   == "idle", f"Slurm to see {host.name}")

    def run(self, *command):
        return self.cluster.hub.inside(*command).stdout.strip()

    def show(self, job_id, field):
        """One of squeue's fields, with a line for each of Slurm's jobs for that job of Cordon's."""
        return self.run("squeue", "--noheader", "--states=all", f"--name=cordon-{job_id}",
                        f"--Format={field}:200")

    def await_state(self, job_id, *states):
        wait_until(lambda: self.show(job_id, "State") in states, f"Slurm's job to be {states}")

    def node_of(self, job_id):
        name = self.show(job_id, "NodeList")
        return next(host for host in self.cluster.hosts if host.name == name)

    def let_jobs_start(self, may):
        self.run("scontrol", "update", "PartitionName=cordon", f"State={'UP' if may else 'DOWN'}")
