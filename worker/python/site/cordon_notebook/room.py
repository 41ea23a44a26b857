"""What is left of a job's limits. A picture that Cordon adds must not be what passes one."""

import contextlib
import filecmp
import io
import os
import resource
from collections.abc import Iterator
from pathlib import Path

INPUT = Path("/work/input")
OUTPUT = Path("/work/output")
OUTPUTS_ALIAS = Path("/mnt/user-data/outputs")
DATA = Path("/mnt/data")
BEFORE_STEP = Path("/work/code/.before/data")  # only in a session
SPARE_INODES = 41
INODES_FOR_REMOVALS = 10_000
SPARE_MEMORY = 64 << 20


def step_number() -> int:
    """0 outside a session."""
    step = BEFORE_STEP.with_name("step")
    return int(step.read_bytes().split()[0]) if step.exists() else 0


def working_directory() -> str:
    """That of a session's step, where /mnt/data is the same folder unless the image has its own."""
    with contextlib.suppress(OSError):
        if os.path.samefile("/mnt/data", "/work/output"):
            return "/mnt/data"
    return "/work/output"


def is_output(path: Path) -> bool:
    """Whether that file exists, and would be returned if the job ended now."""
    path = path.resolve()
    top = next(filter(path.is_relative_to, (DATA, OUTPUT, OUTPUTS_ALIAS)), None)
    if not top or not path.is_file():
        return False
    is_step = BEFORE_STEP.exists()
    if not is_step and top != DATA:
        return True
    original = (BEFORE_STEP if is_step else INPUT) / path.relative_to(top)
    return not (original.is_file() and filecmp.cmp(path, original))


def output_sizes() -> dict[Path, int]:
    sizes, is_step = {}, BEFORE_STEP.exists()
    for top in (OUTPUT,) if is_step else (OUTPUT, DATA):
        for folder, _, names in os.walk(top):
            for path in (Path(folder, name) for name in names):
                with contextlib.suppress(OSError):  # another process may have removed it
                    if (top == OUTPUT and not is_step) or is_output(path):
                        sizes[path] = path.lstat().st_size
    return sizes


def for_outputs() -> tuple[int, int]:
    """Files and bytes, negative past a limit. It undoes footprint.cpp's sums to learn those."""
    tmpfs, sizes = os.statvfs(OUTPUT), output_sizes()
    max_files = (tmpfs.f_files - SPARE_INODES - INODES_FOR_REMOVALS) // 2
    max_bytes = (tmpfs.f_blocks - max_files - 1) * tmpfs.f_frsize
    # A tmpfs that is full counts as a limit passed, whatever has filled it.
    return (min(max_files - len(sizes), tmpfs.f_ffree - 1),
            min(max_bytes - sum(sizes.values()), (tmpfs.f_bavail - 1) * tmpfs.f_frsize))


@contextlib.contextmanager
def within_memory(spare: int = SPARE_MEMORY) -> Iterator[None]:
    """Asking for more than the job has left raises MemoryError, where it would end the job."""
    with io.FileIO("/proc/self/statm") as statm:
        _, resident, shared, _, _, data, _ = (int(pages) * resource.getpagesize()
                                              for pages in statm.readall().split())
    in_files = sum((tmpfs.f_blocks - tmpfs.f_bfree) * tmpfs.f_frsize
                   for tmpfs in map(os.statvfs, ("/work/output", "/tmp")))
    left = int(os.environ.get("CORDON_MEMORY", 1 << 50)) - (resident - shared) - in_files
    before = resource.getrlimit(resource.RLIMIT_DATA)
    if before[0] == resource.RLIM_INFINITY:
        allowed = data + max(left - spare, spare)
        resource.setrlimit(resource.RLIMIT_DATA, (allowed, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)
