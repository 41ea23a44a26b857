"""What differs between x86-64 and arm64."""

import ctypes
import platform

IS_X86 = platform.machine() == "x86_64"


def call_number(name):
    number = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name(name.encode())
    assert number >= 0, f"this processor has no system call {name}"
    return number
