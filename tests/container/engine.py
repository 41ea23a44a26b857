"""Containers of the image, under the engine that tools/test-container has set up."""

import json
import os
import re
import resource
import shlex
import subprocess
import time
import uuid

from harness import TIMEOUT, TOP, Client, Gateway, wait_until

ENGINE = os.environ["CORDON_ENGINE"]
IMAGE = "localhost/cordon"
READY = "Reached target cordon.target"
CAPABILITIES = """CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER KILL NET_ADMIN SETGID SETPCAP SETUID
                  SYS_ADMIN SYS_CHROOT""".split()
ADDRESS = "192.0.2.2"


def engine(*arguments, check=True, **options):
    result = subprocess.run([ENGINE, *map(str, arguments)], capture_output=True, text=True,
                            timeout=10 * TIMEOUT, **options)
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


def documented_grants():
    """Those of the manual's first `docker run`."""
    command = re.search(r"docker run (.*\\\n)*.*", (TOP / "docs/container.md").read_text())[0]
    return shlex.split(" ".join(re.findall(r"--(?:cap-add|security-opt|ulimit) \S+", command)))


def least_grants(without=None):
    """Podman's own filter of system calls is wide enough. Docker's lacks pivot_root."""
    return ["--cap-drop=ALL", *(f"--cap-add={name}" for name in CAPABILITIES if name != without),
            "--security-opt=apparmor=unconfined",
            *(["--security-opt=seccomp=unconfined"] if ENGINE == "docker" else [])]


def own_limits():
    """An engine asks for higher ones, which not every machine lets it have."""
    kinds = {"nofile": resource.RLIMIT_NOFILE, "nproc": resource.RLIMIT_NPROC}
    return [f"--ulimit={name}={resource.getrlimit(kind)[1]}" for name, kind in kinds.items()]


class Container:
    def __init__(self, volume, *flags, command=()):
        self.name = uuid.uuid4().hex
        self._starts = 0
        engine("run", "--detach", "--name", self.name, "--pull=never", "--network=none",
               f"--volume={volume}", *own_limits(), *flags, IMAGE, *command)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        print(self.logs()[-20000:])  # shown if the test fails
        engine("kill", self.name, check=False)
        engine("rm", "--force", self.name)

    def state(self):
        return json.loads(engine("inspect", self.name).stdout)[0]["State"]

    @property
    def pid(self):
        return self.state()["Pid"]

    def logs(self):
        result = engine("logs", self.name)
        return result.stdout + result.stderr

    def starts(self):
        """Waits until it is ready, or has ended. Daemons that fail would be restarted forever."""
        def is_settled():
            time.sleep(0.3)  # each look costs two runs of the engine
            logs = self.logs()
            assert "Failed to start" not in logs
            return logs.count(READY) > self._starts or not self.state()["Running"]
        wait_until(is_settled, "the container to start or to end", timeout=10 * TIMEOUT)
        return self.state()["Running"]

    def stop(self):
        engine("stop", "--time", int(TIMEOUT), self.name)

    def restart(self):
        self._starts += 1
        engine("start", self.name)
        assert self.starts()

    def run(self, *command, **options):
        return engine("exec", "--interactive", self.name, *command, **{"input": "", **options})

    def cordon(self, *arguments, **options):
        return self.run("cordon", *arguments, **options)

    def write(self, path, text):
        self.run("tee", path, input=text)
        self.cordon("policy", "reload")

    def client(self, *flags):
        return Client(subprocess.Popen([ENGINE, "exec", "-i", *flags, self.name, "cordon", "mcp"],
                                       stdin=subprocess.PIPE, stdout=subprocess.PIPE))

    def gateway(self):
        """By a name and an address that are not loopback's, as from another container."""
        subprocess.run(["nsenter", "--net", f"--target={self.pid}", "ip", "address", "replace",
                        f"{ADDRESS}/32", "dev", "lo"], check=True)
        return Gateway(self, url="http://cordon:8750", ip=ADDRESS)
