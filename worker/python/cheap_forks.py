"""Shapes the template's memory. A fork and its exit cost by the page and by the mapping."""

import contextlib
import ctypes
import itertools
import mmap
from collections.abc import Iterator
from typing import NamedTuple

from cordon_python3.hand_over import confinement

HUGE_PAGE = mmap.PAGESIZE // 8 * mmap.PAGESIZE  # what one page of page table entries maps
MADV_HUGEPAGE = 14
MADV_NOHUGEPAGE = 15
MADV_COLLAPSE = 25
ROOM_FOR_ARENAS = 256 << 20

libc = ctypes.CDLL(None)
libc.madvise.argtypes = libc.mprotect.argtypes = [ctypes.c_size_t] * 3
libc.mmap.argtypes, libc.mmap.restype = [ctypes.c_ssize_t] * 6, ctypes.c_size_t
libc.munmap.argtypes = [ctypes.c_size_t] * 2
Triple = ctypes.c_size_t * 3
arenas: list[tuple[int, int]] = []  # their start and size


class Mapping(NamedTuple):
    start: int
    end: int
    rights: str
    inode: int


def mappings() -> list[Mapping]:
    with open("/proc/self/maps") as maps:
        rows = [line.replace("-", " ", 1).split() for line in maps]
    return [Mapping(int(row[0], 16), int(row[1], 16), row[2], int(row[5])) for row in rows]


@contextlib.contextmanager
def objects_in_one_piece() -> Iterator[None]:
    """Python's arenas would lie scattered among the libraries, too short for huge pages."""
    usual = Triple()  # a context, and the functions that allocate and free
    ctypes.pythonapi.PyObject_GetArenaAllocator(usual)
    start = libc.mmap(0, ROOM_FOR_ARENAS, mmap.PROT_READ | mmap.PROT_WRITE,
                      mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, 0)
    if start == ctypes.c_size_t(-1).value:  # where the host does not overcommit
        yield
        return
    libc.madvise(start, ROOM_FOR_ARENAS, MADV_HUGEPAGE)
    region = Triple(start, start + ROOM_FOR_ARENAS, usual[1])
    take = ctypes.cast(confinement.cordon_take_arena, ctypes.c_void_p).value or 0
    ctypes.pythonapi.PyObject_SetArenaAllocator(Triple(ctypes.addressof(region), take, usual[2]))
    try:
        yield
    finally:
        ctypes.pythonapi.PyObject_SetArenaAllocator(usual)
    libc.munmap(region[0], region[1] - region[0])
    arenas.append((start, region[0] - start))


def join_mappings() -> None:
    """A library's code and the constants on either side become one. None becomes writable."""
    for inode, group in itertools.groupby(mappings(), lambda each: each.inode):
        parts = list(group)
        rights = [part.rights for part in parts]
        if inode and rights == ["r--p", "r-xp", "r--p", "r--p", "rw-p"]:
            code = parts[0].start
            libc.mprotect(code, parts[2].end - code, mmap.PROT_READ | mmap.PROT_EXEC)


def use_huge_pages() -> None:
    """A kernel that has none to give just refuses."""
    for start, end, rights, inode in mappings():
        if rights == "rw-p" and not inode:
            for block in range(start + -start % HUGE_PAGE, end - HUGE_PAGE + 1, HUGE_PAGE):
                libc.madvise(block, HUGE_PAGE, MADV_COLLAPSE)
    for span in arenas:  # or the kernel would make each waiting worker huge copies of its own
        libc.madvise(*span, MADV_NOHUGEPAGE)
