"""Which processor an image is for. Its programs tell, so an image of any release has an answer."""

import platform
from pathlib import Path

from .host import ImageError

_BY_ELF_MACHINE = {3: "i386", 40: "32-bit Arm", 62: "x86-64", 183: "arm64"}
# Every image has `env`. Where that is an absolute link, it is to BusyBox.
_PROGRAMS = ["usr/bin/env", "bin/busybox"]


def of_host() -> str:
    return {"x86_64": "x86-64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())


def _of_image(root: Path) -> str | None:
    for name in _PROGRAMS:
        path = (root / name).resolve()
        if path.is_relative_to(root.resolve()) and path.is_file():
            with path.open("rb") as program:
                header = program.read(20)
            if header.startswith(b"\x7fELF"):
                machine = int.from_bytes(header[18:], "little")
                return _BY_ELF_MACHINE.get(machine, "another processor")
    return None


def require_ours(root: Path) -> None:
    """An emulator would pass the smoke tests, but cannot confine a job."""
    if (theirs := _of_image(root)) not in (None, of_host()):
        raise ImageError(f"the image is for {theirs}, and this host is {of_host()}: build it "
                         f"here, or import one that was built for {of_host()}")
