"""A stack that has QEMU, and images packed for microVMs."""

import contextlib
import uuid
from pathlib import Path

from .images import twin_of_default
from .stack import Stack
from .wait import wait_until

EMULATED = 'isolation = "microvm"\nmicrovm.accelerator = "tcg"'
PATIENCE = 900  # emulation on a busy machine


class MicrovmHost(Stack):
    def __init__(self):
        super().__init__(packages=["qemu-system-x86"])
        self._packed = set()

    def __enter__(self):
        self.start()
        self.keep_ready(0)
        return self

    def keep_ready(self, count):
        """With none, only one guest at a time is emulated."""
        self.write_policy("defaults.toml", f"[host]\nready_workers = {count}\n")

    def image(self, lean):
        """The name of a packed twin of the default image. A lean one boots much sooner."""
        if lean not in self._packed:
            digest = twin_of_default(self, lean)
            self.cordon("image", "pack", digest, timeout=PATIENCE)
            self.cordon("image", "promote", digest)
            self._packed.add(lean)
        return "lean" if lean else "whole"

    @contextlib.contextmanager
    def user(self, policy="", isolation=EMULATED, lean=True):
        """A client of a new tenant. `policy` is dotted keys, such as limits.cpus = 1."""
        if "wall_time" not in policy:
            policy += f'\nlimits.wall_time = "{PATIENCE}s"'
        tenant = self.tenant(f'image = "{self.image(lean)}"\n{isolation}\n{policy}')
        try:
            yield tenant.client()
        finally:
            tenant.remove()

    @contextlib.contextmanager
    def in_place_of_qemu(self, python_source):
        """The script runs confined just as QEMU is. The real one is at REAL_QEMU."""
        qemu = self.root / "usr/bin/qemu-system-x86_64"
        real = qemu.rename(qemu.with_name(f"qemu-{uuid.uuid4().hex[:4]}"))
        try:
            qemu.write_text(f"#!/usr/bin/python3 -IS\nREAL_QEMU = '/usr/bin/{real.name}'\n"
                            + python_source)
            qemu.chmod(0o755)
            yield
        finally:
            real.replace(qemu)

    def scopes(self):
        listed = self.systemctl("list-units", "--plain", "--no-legend", "cordon-job-*.scope")
        return [line.split()[0] for line in listed.splitlines()]

    def vmms(self):
        """The pids, as the stack knows them, of its QEMU processes."""
        found = []
        for name in (self.root / "proc").glob("[0-9]*/comm"):
            with contextlib.suppress(OSError):
                if name.read_text().startswith("qemu-"):
                    found.append(int(Path(name).parent.name))
        return found

    def await_nothing_left(self):
        wait_until(lambda: not self.vmms() and not self.scopes(), "the microVM to be gone")
        wait_until(lambda: not any((self.state_dir / "staging").iterdir()), "staging to be empty")


def run(client, code, **arguments):
    return client.finish(client.start(code, **arguments), PATIENCE)
