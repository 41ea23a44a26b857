"""A stack that has QEMU, and images packed for microVMs."""

import contextlib
import json
import os
import shutil
import subprocess
import uuid
from pathlib import Path

from .stack import Stack
from .wait import wait_until

EMULATED = 'isolation = "microvm"\nmicrovm.accelerator = "tcg"'
PATIENCE = 900  # emulation on a busy machine


class MicrovmHost(Stack):
    def __init__(self):
        super().__init__(packages=["qemu-system-x86"])
        self._images = {}

    def __enter__(self):
        self.start()
        self.keep_ready(0)
        return self

    def keep_ready(self, count):
        """With none, only one guest at a time is emulated."""
        self.write_policy("defaults.toml", f"[host]\nready_workers = {count}\n")

    def image(self, lean):
        """The name of a packed twin of the default image. A lean one boots much sooner."""
        if lean not in self._images:
            self._images[lean] = self._make_twin(lean)
        return self._images[lean]

    def _make_twin(self, lean):
        digest = os.urandom(32).hex()
        source, twin = self.image_dir / "promoted/default", self.image_dir / "store" / digest
        twin.mkdir()
        subprocess.run(["cp", "-al", (source / "root").resolve(), twin / "root"], check=True)
        if lean:
            shutil.rmtree(twin / "root/usr/lib/python3/dist-packages")
            shutil.rmtree(twin / "root/usr/share/fonts")
            runtime = twin / "root/etc/cordon-image.json"
            settings = {**json.loads(runtime.read_text()), "preload": []}
            runtime.unlink()  # it is a hard link to the default image's
            runtime.write_text(json.dumps(settings))
        name = "lean" if lean else "whole"
        manifest = json.loads((source / "manifest.json").read_text())
        (twin / "manifest.json").write_text(json.dumps(manifest | {"digest": digest, "name": name}))
        self.cordon("image", "pack", digest, timeout=PATIENCE)
        self.cordon("image", "promote", digest)
        return name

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
