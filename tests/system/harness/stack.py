"""A running Cordon, and the means to act on it as its users and its admin do."""

import functools
import itertools
import json
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
import sys
import unittest
import uuid
from pathlib import Path

from .client import Client
from .s3 import S3
from .wait import TIMEOUT, wait_until

TOP = Path(__file__).resolve().parents[3]
LIBEXEC = "/usr/libexec/cordon"

_HOLD = "import json, os, sys; print(json.dumps(dict(os.environ)), flush=True); sys.stdin.read()"
_INSTALLED = {
    "CORDON_SOCKET": "/run/cordon/broker.sock",
    "CORDON_POLICY_DIR": "/etc/cordon",
    "CORDON_IMAGE_DIR": "/var/lib/cordon-images",
    "CORDON_STATE_DIR": "/var/lib/cordon",
    "CORDON_STACK_PID": "1",
}


def _run(command, check, **options):
    """subprocess.run, in text unless text=False. With check, a failure shows its stderr."""
    options = {"capture_output": True, "text": True, "timeout": TIMEOUT, **options}
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run([str(word) for word in command], **options)
    assert not check or result.returncode == 0, f"{command}: {result.returncode}: {result.stderr}"
    return result


def hold(command, packages, needs_micromamba):
    """Starts tools/with-stack or its like, which runs until its stdin is closed.

    Returns the process, and the environment that it gives its COMMAND.
    """
    if os.environ.get("CORDON_STACK_PID") == "1":
        raise unittest.SkipTest("needs a throwaway stack, and this run tests an installed one")
    if needs_micromamba and not shutil.which("micromamba"):
        raise unittest.SkipTest("the S3 server comes from conda-forge, by micromamba")
    packages = [*os.environ.get("CORDON_STACK_PACKAGES", "").split(), *packages]
    process = subprocess.Popen(
        [*command, "--", sys.executable, "-c", _HOLD], stdin=subprocess.PIPE,
        stdout=subprocess.PIPE, env={**os.environ, "CORDON_STACK_PACKAGES": " ".join(packages)})
    with process.stdout as output:
        line = output.readline()
    if not line:
        raise RuntimeError(f"{command[0]} failed with status {process.wait()}")
    return process, json.loads(line)


def _unit(daemon):
    return f"cordon-{daemon}.service"


class Stack:
    """A daemon is named "brokerd", "spawnd", "collectd", "egressd", "gatewayd" or "bucketd"."""

    def __init__(self, policy=None, packages=(), image="default", http=False, bucket=None,
                 bucket_later=False):
        """`policy` is a directory; `packages` are more Debian packages for the stack's system.

        `bucket` is "seaweedfs" or "minio", or False for none even with CORDON_STACK_BUCKET.
        With `bucket_later`, the policy gets its [bucket] only from add_bucket().
        """
        self._command = [TOP / "tools/with-stack", "--image", image, *(["--http"] if http else []),
                         *(["--policy", policy] if policy else []),
                         *([] if bucket is None else [f"--bucket={bucket or ''}"]),
                         *(["--bucket-later"] if bucket_later else [])]
        self._needs_micromamba = bool(bucket)
        self._packages = packages
        self._process = None
        self._uids = itertools.count(62000)

    def start(self):
        self._process, environment = hold(self._command, self._packages, self._needs_micromamba)
        return self.attach(environment)

    def attach(self, environment):
        """Uses a Cordon that runs already: that of tools/with-stack, or else the installed one."""
        self.env = {**_INSTALLED, **environment}
        self.pid = int(self.env["CORDON_STACK_PID"])
        self.socket = Path(self.env["CORDON_SOCKET"])
        self.run_dir = self.socket.parent
        self.policy_dir = Path(self.env["CORDON_POLICY_DIR"])
        self.image_dir = Path(self.env["CORDON_IMAGE_DIR"])
        self.state_dir = Path(self.env["CORDON_STATE_DIR"])
        self.root = Path(f"/proc/{self.pid}/root")  # its file system, from outside
        self.has_cgroup_v2 = (self.root / "sys/fs/cgroup/cgroup.controllers").exists()
        self.directory = self.run_dir.parent  # that of tools/with-stack
        self.s3 = S3(self) if (self.directory / "bucket.toml").exists() else None
        return self

    def stop(self):
        if self._process:
            try:
                self.require_no_crash()
            finally:
                self._process.stdin.close()
                self._process.wait(TIMEOUT)
                self._process = None

    def require_no_crash(self):
        """systemd restarts a daemon so quickly that a test may not notice."""
        journal = self.journal()
        crash = re.search(r"cordon-\w+\.service: Main process .*/(ABRT|SEGV|BUS|ILL)", journal)
        assert not crash, journal[max(crash.start() - 8000, 0):crash.end()]

    __enter__ = start

    def __exit__(self, *_):
        self.stop()

    # The stack's own system.

    def inside(self, *command, check=True, **options):
        """Runs a command as root in all of the stack's namespaces."""
        return _run(["nsenter", "--all", "--target", self.pid, *command], check,
                    env={"PATH": "/usr/sbin:/usr/bin", "LANG": "C.UTF-8"}, **options)

    def in_network(self, *command):
        """The command line that runs a host's program in the stack's network namespace only."""
        return ["nsenter", "--net", "--target", str(self.pid), *map(str, command)]

    def systemctl(self, *arguments, check=True):
        return self.inside("systemctl", "--no-pager", *arguments, check=check).stdout.strip()

    def journal(self, *arguments):
        """The whole journal, or what journalctl's arguments select."""
        self.inside("journalctl", "--sync", check=False)
        return self.inside("journalctl", "--no-pager", "--all", *arguments, errors="replace").stdout

    def id_of(self, database, name):
        """id_of("passwd", "cordon-broker") or id_of("group", "cordon"), as the stack has it."""
        return int(self.inside("getent", database, name).stdout.split(":")[2])

    # Daemons.

    def host_pid(self, inner_pid):
        """The number by which we know a child of the stack's systemd, or None."""
        for child in Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split():
            try:
                status = Path(f"/proc/{child}/status").read_text()
            except (FileNotFoundError, ProcessLookupError):
                continue
            if status.partition("NSpid:")[2].splitlines()[0].split()[-1] == str(inner_pid):
                return int(child)
        return None

    def daemon_pid(self, daemon, other_than=None):
        """The daemon's pid as we see it, once it is ready."""
        def ready_pid():
            shown = self.systemctl("show", "--property=MainPID,ActiveState", _unit(daemon))
            unit = dict(line.split("=") for line in shown.splitlines())
            pid = unit["ActiveState"] == "active" and self.host_pid(unit["MainPID"])
            return pid != other_than and pid
        return wait_until(ready_pid, f"{daemon} to be ready")

    def kill(self, daemon, signal_number=signal.SIGKILL, wait=True):
        """Signals the main process. After SIGKILL, waits for its successor unless wait=False."""
        pid = self.daemon_pid(daemon)
        os.kill(pid, signal_number)
        if wait and signal_number == signal.SIGKILL:
            self.daemon_pid(daemon, other_than=pid)

    @functools.cached_property
    def protocol_version(self):
        """What the daemons' messages carry in their header."""
        ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        with ours, theirs:
            self.inside(f"{LIBEXEC}/cordon-read-policy", "reload", stdin=theirs)
            return struct.unpack_from("IIHH", ours.recv(1 << 16))[3]

    def header(self, kind, serial=1):
        return struct.pack("IIHH", kind, serial, 0, self.protocol_version)

    # Users.

    def command(self, *command, uid=0, groups=()):
        """The command line that runs a host's program as a numeric user, whose gid is its uid."""
        if uid:
            joined = f"--groups={','.join(map(str, groups))}" if groups else "--clear-groups"
            command = ("setpriv", f"--reuid={uid}", f"--regid={uid}", joined, *command)
        return [str(word) for word in command]

    def cordon(self, *arguments, uid=0, groups=(), check=True, env=None, **options):
        """Runs the `cordon` command to its end. `env` adds variables."""
        return _run(self.command("cordon", *arguments, uid=uid, groups=groups), check,
                    env={**self.env, **(env or {})}, **options)

    def client(self, *flags, uid=0, groups=(), version="2025-06-18", env=None):
        """An MCP client of `cordon mcp FLAGS`. The caller closes it."""
        process = subprocess.Popen(
            self.command("cordon", "mcp", *flags, uid=uid, groups=groups),
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={**self.env, **(env or {})})
        return Client(process, version)

    # Policy.

    def write_policy(self, name, text, reload=True):
        """Writes "defaults.toml" or "tenants.d/NAME.toml"; text=None removes the file.

        In a stack with a bucket, defaults.toml keeps the keys that lead to it.
        """
        path = self.policy_dir / name
        if text is None:
            path.unlink(missing_ok=True)
        else:
            path.write_text(text)
            path.chmod(0o644)
            if name == "defaults.toml" and (self.directory / "added.toml").exists():
                _run([TOP / "tools/lib/merge-policy", self.directory], check=True)
        if reload:
            self.cordon("policy", "reload")

    def add_bucket(self):
        """After Stack(bucket_later=True): adds [bucket], and restarts the daemons that read it."""
        shutil.copy(self.directory / "bucket.toml", self.directory / "added.toml")
        self.write_policy("defaults.toml", (self.policy_dir / "defaults.toml").read_text())
        self.systemctl("restart", _unit("bucketd"), _unit("collectd"))

    def write_secret(self, name, value):
        path = self.policy_dir / "secrets" / name
        path.write_text(value)
        path.chmod(0o640)
        os.chown(path, 0, path.parent.stat().st_gid)

    def add_library(self, name, source):
        """Compiles C into the stack's /usr/lib."""
        library = self.root / "usr/lib" / name
        subprocess.run(["cc", "-shared", "-fPIC", "-x", "c", "-o", library, "-"], input=source,
                       text=True, check=True)
        library.chmod(0o755)

    def mount_empty_store(self, kind, options):
        """Without its socket, collectd cannot be started by another daemon meanwhile."""
        units = ("cordon-collectd.socket", "cordon-collectd", "cordon-spawnd")
        self.systemctl("stop", *units)
        self.inside("mount", "-t", kind, "-o", options, "store", "/var/lib/cordon")
        self.systemctl("start", *units)

    def unused_uid(self):
        return next(self._uids)

    def tenant(self, policy=""):
        return Tenant(self, policy)


class Tenant:
    """A new tenant of one new numeric user. `policy` is its file, less the `users` line."""

    def __init__(self, stack, policy=""):
        self.stack = stack
        self.uid = stack.unused_uid()
        self.name = f"test-{uuid.uuid4().hex[:8]}"
        self.policy_file = f"tenants.d/{self.name}.toml"
        self._clients = []
        try:
            self.set_policy(policy)
        except AssertionError:
            self.remove()  # a bad file would fail every later reload
            raise

    def set_policy(self, policy):
        self.stack.write_policy(self.policy_file, f"users = [{self.uid}]\n{policy}")

    def cordon(self, *arguments, **options):
        return self.stack.cordon(*arguments, uid=self.uid, **options)

    def client(self, *flags, **options):
        """Closed along with the tenant."""
        self._clients.append(self.stack.client(*flags, uid=self.uid, **options))
        return self._clients[-1]

    def remove(self):
        """Takes effect at the next reload."""
        for client in self._clients:
            client.close()
        self.stack.write_policy(self.policy_file, None, reload=False)
