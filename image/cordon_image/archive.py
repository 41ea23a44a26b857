"""An image on its way to another host: a tar of its manifest.json and its root/.

The digest vouches for the tree alone. So the recipes, which would run as root and may hold a
password, stay behind, and the manifest is made anew from the tree.
"""

import json
import os
import re
import shutil
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from . import recipe
from .confine import DEVICES
from .host import ImageError, run
from .manifest import digest_of
from .tree import walk

PIPE = Path("-")
_LARGEST_DESCRIPTION = 16 << 20
_MODES = {stat.S_IFDIR | 0o755, stat.S_IFREG | 0o755, stat.S_IFREG | 0o644, stat.S_IFLNK | 0o777}
_MOUNT_POINTS = [
    "proc", "sys", "run", "tmp", "var/tmp", "dev/shm", "dev/pts", "opt/cordon", "work/input",
    "work/output", "work/code", *(f"dev/{device}" for device in DEVICES),
]


@dataclass(frozen=True)
class Arrival:
    digest: str
    created_at: str
    recipe: recipe.Recipe


def _pack(image: Path, output: IO[Any]) -> None:
    # POSIX's format keeps times to the nanosecond, by which caches in the image are validated.
    command = ["tar", "--create", "--format=posix", "--pax-option=delete=atime,delete=ctime",
               "--sort=name", "--file=-", f"--directory={image}", "manifest.json", "root"]
    if subprocess.run(command, stdin=subprocess.DEVNULL, stdout=output).returncode != 0:
        raise ImageError("the image was not written; the messages are above")


def write(image: Path, target: Path) -> None:
    """A file appears whole or not at all."""
    if target == PIPE:
        if sys.stdout.isatty():
            raise ImageError("an archive is not for a terminal: give -o FILE, or use a pipe")
        return _pack(image, sys.stdout)
    if target.exists() and not target.is_file():
        with target.open("wb") as output:
            return _pack(image, output)
    target = target.resolve()
    if not target.parent.is_dir():
        raise ImageError(f"there is no directory {target.parent}")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".cordon-") as private:
        draft = Path(private, "image.tar")
        with draft.open("wb") as output:
            _pack(image, output)
            os.fsync(output.fileno())
        draft.replace(target)


@contextmanager
def _unpacked(source: Path, place: Path) -> Iterator[None]:
    """GNU tar keeps members inside the directory, whatever their names and links say."""
    if source == PIPE and sys.stdin.isatty():
        raise ImageError("'-' reads an archive from a pipe: give a file instead")
    place.mkdir()
    try:
        command = ["tar", "--extract", "--no-same-owner", "--warning=no-timestamp",
                   "--force-local", f"--directory={place}", f"--file={source}"]
        if subprocess.run(command, stdout=sys.stderr).returncode != 0:
            raise ImageError("the archive cannot be unpacked, as the messages above say: if it "
                             "is damaged or cut short, copy it again")
        yield
    except RecursionError as error:
        raise ImageError("the archive is nested too deeply to be an image") from error
    finally:
        run(["rm", "-rf", place])  # Python's own removal cannot go to any depth


def _object_in(top: Path, name: str) -> dict[str, Any]:
    path = top / name
    try:
        if (os.path.realpath(path) == str(path) and path.is_file()
                and path.stat().st_size <= _LARGEST_DESCRIPTION
                and isinstance(found := json.loads(path.read_bytes()), dict)):
            return found
    except ValueError:
        pass
    raise ImageError(f"the archive has no valid {name}, so `cordon image export` did not write "
                     "it: for a root file system, give --name or --recipe")


def _require_finished(root: Path) -> None:
    """The tree must keep its digest, and so cannot be finished again."""
    for path, status in [(root, root.lstat()), *walk(root)]:
        if status.st_mode not in _MODES:
            raise ImageError(f"/{path.relative_to(root)} is {stat.filemode(status.st_mode)}, "
                             "which nothing in an image of Cordon's is")
    for name in _MOUNT_POINTS:
        if os.path.realpath(root / name) != str(root / name):
            raise ImageError(f"/{name} is a link, which it is in no image of Cordon's")


def _require_digest(root: Path, digest: str) -> None:
    """A sparse file could otherwise keep the hashing busy for years."""
    size = sum(status.st_size for _, status in walk(root) if stat.S_ISREG(status.st_mode))
    if size > shutil.disk_usage(root).total:
        raise ImageError("the archive's files are larger than the disk that would hold them")
    if digest_of(root) != digest:
        raise ImageError(f"the archive's files do not have the digest {digest}: it was changed or "
                         "cut short, so export and copy it again")


def read(source: Path, expected_digest: str | None, root: Path) -> Arrival:
    """Makes `root`, once the tree has been verified. None of its programs has run by then."""
    top = root.with_name("unpacked")
    with _unpacked(source, top):
        claimed = _object_in(top, "manifest.json")
        runtime = _object_in(top, "root/etc/cordon-image.json")
        digest, created_at = str(claimed.get("digest")), str(claimed.get("created_at"))
        if not (re.fullmatch(r"[0-9a-f]{64}", digest)
                and re.fullmatch(r"[0-9-]{10}T[0-9:]{8}Z", created_at)):
            raise ImageError("the archive's manifest lacks its digest or its time")
        if expected_digest not in (None, digest):
            raise ImageError(f"the archive holds the image {digest}, and not {expected_digest}")
        _require_finished(top / "root")
        _require_digest(top / "root", digest)
        described = recipe.checked(
            {key: runtime.get(key) for key in ("preload", "environment", "languages")}
            | {"name": claimed.get("name"), "featured": claimed.get("featured", [])}, "the archive")
        (top / "root").rename(root)
    return Arrival(digest, created_at, described)
