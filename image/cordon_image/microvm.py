"""Packs an image for microVMs, into store/DIGEST/microvm/: the root that the VMM is confined to.

    image.erofs      the image, as the guest's disk
    kernel/vmlinuz   the guest's kernel, with kernel/modules/ that it needs
    the rest         places to mount on; the host's /usr, with QEMU, is one of them
"""

import lzma
import os
import re
import shutil
import subprocess
from pathlib import Path

from . import processor
from .confine import DEVICES
from .host import ImageError, report, require, run

_KERNEL_PACKAGE = "linux-image-cloud-amd64"
_DRIVERS = ["virtio_mmio", "virtio_console", "virtio_blk", "erofs", "fuse", "overlay", "ext4"]
_MOUNT_POINTS = [
    "usr", "proc", "tmp", "dev/shm", "dev/pts", "opt/cordon", "work/input", "work/output",
    "work/code",
]


def directory(root: Path) -> Path:
    return root.with_name("microvm")


def is_possible() -> bool:
    return processor.of_host() == "x86-64"


def is_packed(root: Path) -> bool:
    return directory(root).exists()


def _download_kernel(into: Path) -> Path:
    """Installing the package instead would offer its kernel to the host's boot loader."""
    depends = subprocess.run(["apt-cache", "depends", _KERNEL_PACKAGE], capture_output=True,
                             text=True, env={**os.environ, "LC_ALL": "C"}).stdout
    package = re.search(r"Depends: (linux-image-\S+)", depends)
    if not package:
        raise ImageError(f"apt does not know {_KERNEL_PACKAGE}: run `apt update`, or give one of "
                         "Debian's kernel packages with --kernel")
    run(["env", "--chdir", into, "apt-get", "download", "-o", "APT::Sandbox::User=root",
         package[1]])
    return next(into.glob("*.deb"))


def _modules_in_order(unpacked: Path) -> dict[str, bytes]:
    """The drivers that are not built in, each after the modules that it depends on."""
    files = {path.name.partition(".")[0].replace("-", "_"): path
             for path in unpacked.rglob("*.ko*")}
    built_in = "".join(path.read_text() for path in unpacked.rglob("modules.builtin"))
    ordered: dict[str, bytes] = {}

    def add(name: str) -> None:
        if name in ordered or f"/{name}.ko" in built_in:
            return
        if name not in files or files[name].suffix not in (".ko", ".xz"):
            raise ImageError(f"that kernel has no usable {name}: use {_KERNEL_PACKAGE}'s")
        code = files[name].read_bytes()
        code = lzma.decompress(code) if files[name].suffix == ".xz" else code
        for depends in re.findall(rb"\0depends=([\w,-]+)\0", code):
            for needed in depends.decode().replace("-", "_").split(","):
                add(needed)
        ordered[name] = code

    for driver in _DRIVERS:
        add(driver)
    return ordered


def _extract_kernel(package: Path, unpacked: Path, kernel: Path) -> None:
    run(["dpkg-deb", "--extract", package, unpacked])
    image = next(unpacked.glob("boot/vmlinuz-*"), None)
    if image is None:
        raise ImageError(f"{package} holds no kernel: give the package that {_KERNEL_PACKAGE} "
                         "depends on")
    report(f"the guests' kernel is {image.name.removeprefix('vmlinuz-')}")
    (kernel / "modules").mkdir(parents=True)
    shutil.copyfile(image, kernel / "vmlinuz")
    for position, (name, code) in enumerate(_modules_in_order(unpacked).items()):
        (kernel / "modules" / f"{position:02}-{name}.ko").write_bytes(code)


def _lay_out(packed: Path) -> None:
    for name in _MOUNT_POINTS:
        (packed / name).mkdir(parents=True)
    for name in (*DEVICES, "kvm"):
        (packed / "dev" / name).touch()
    for name in ("bin", "lib", "lib64"):
        (packed / name).symlink_to(f"usr/{name}")


def pack(root: Path, kernel_package: Path | None, workspace: Path) -> Path:
    """Returns the directory for install(). The disk of an image is made only once."""
    if not is_possible():
        raise ImageError(f"microVMs need x86-64, and this host is {processor.of_host()}: "
                         'keep isolation = "namespace", for which no image is packed')
    require("mkfs.erofs", "install cordon-microvm")
    packed = workspace / "microvm"
    _extract_kernel(kernel_package or _download_kernel(workspace), workspace / "unpacked",
                    packed / "kernel")
    if not is_packed(root):
        report("packing the image")
        _lay_out(packed)
        run(["mkfs.erofs", "--quiet", "-x-1", packed / "image.erofs", root.resolve()])
    run(["sync", *(path for path in packed.rglob("*") if path.is_file())])
    return packed


def install(packed: Path, root: Path) -> None:
    """Running sandboxes have mounts in an earlier packing, so only its kernel is replaced."""
    target = directory(root)
    if not target.exists():
        packed.rename(target)
        return
    if (target / "kernel").exists():
        (target / "kernel").rename(packed / "old-kernel")
    (packed / "kernel").rename(target / "kernel")
