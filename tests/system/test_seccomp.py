"""Each call is made with arguments that would get another answer without the filter."""

import json
import signal
import struct
import subprocess

import pytest
from harness.jobs import output_of
from harness.processor import IS_X86, call_number

CLONE_NEW = {"NS": 0x20000, "CGROUP": 0x2000000, "UTS": 0x4000000, "IPC": 0x8000000,
             "USER": 0x10000000, "PID": 0x20000000, "NET": 0x40000000}
CLONE_THREAD = 0x10000  # without CLONE_SIGHAND, the kernel says EINVAL
AF_INET, AF_INET6, AF_NETLINK, AF_PACKET, AF_ALG, AF_VSOCK = 2, 10, 16, 17, 38, 40

# name: (the call and its arguments, the filter's answer)
CALLS = {
    **{f"clone {name}": (["clone", flag | CLONE_THREAD], "EPERM")
       for name, flag in CLONE_NEW.items()},
    **{f"unshare {name}": (["unshare", flag | 1], "EPERM")
       for name, flag in CLONE_NEW.items()},
    "clone3": (["clone3", 0, 0], "ENOSYS"),
    "setns": (["setns", -1, 0], "EPERM"),
    "mount": (["mount", 1, 1, 1, 0, 0], "EPERM"),
    "umount2": (["umount2", 1, -1], "EPERM"),
    "open_tree": (["open_tree", -1, 1, 0], "EPERM"),
    "chroot": (["chroot", 1], "EPERM"),
    "ptrace": (["ptrace", 2, 99999], "EPERM"),
    "process_vm_readv": (["process_vm_readv", 1, 0, 0, 0, 0], "EPERM"),
    "pidfd_getfd": (["pidfd_getfd", -1, 0, 0], "EPERM"),
    "bpf": (["bpf", 999, 1, 1], "EPERM"),
    "perf_event_open": (["perf_event_open", 1, 0, 0, 0, -1], "EPERM"),
    "userfaultfd": (["userfaultfd", 1], "EPERM"),
    "keyctl": (["keyctl", 999], "EPERM"),
    "add_key": (["add_key", 1, 1, 1, 1, 1], "EPERM"),
    "io_uring_setup": (["io_uring_setup", 1, 1], "ENOSYS"),
    "vmsplice": (["vmsplice", -1, 0, 0, 0], "ENOSYS"),
    **({"modify_ldt": (["modify_ldt", 0, 0, 0], "ENOSYS")} if IS_X86 else {}),
    "TIOCSTI": (["ioctl", -1, 0x5412], "EPERM"),
    "TIOCSTI, high bits set": (["ioctl", -1, 0x100005412], "EPERM"),
    "TIOCSETD": (["ioctl", -1, 0x5423], "EPERM"),
    "vsock": (["socket", AF_VSOCK, 1, 0], "EAFNOSUPPORT"),
    "vsock, high bits set": (["socket", AF_VSOCK | 1 << 32, 1, 0], "EAFNOSUPPORT"),
    "packet socket": (["socket", AF_PACKET, 3, 0], "EAFNOSUPPORT"),
    "crypto socket": (["socket", AF_ALG, 5, 0], "EAFNOSUPPORT"),
    "raw IPv4": (["socket", AF_INET, 3, 0], "EPERM"),
    "raw IPv6, close on exec": (["socket", AF_INET6, 3 | 0x80000, 0], "EPERM"),
    "MPTCP": (["socket", AF_INET, 1, 262], "EPROTONOSUPPORT"),
    "netfilter netlink": (["socket", AF_NETLINK, 3, 12], "EPROTONOSUPPORT"),
}

PROBE = """
import ctypes, errno, json
libc = ctypes.CDLL(None, use_errno=True)
def answer(words):
    result = libc.syscall(*map(ctypes.c_long, words + [0] * (7 - len(words))))
    return "worked" if result >= 0 else errno.errorcode[ctypes.get_errno()]
print(json.dumps({name: answer(words) for name, words in CALLS.items()}))
"""


def test_dangerous_calls_fail_with_errors_that_libraries_fall_back_from(client):
    calls = {name: [call_number(call), *words] for name, ((call, *words), _) in CALLS.items()}
    answers = json.loads(output_of(client, f"CALLS = {calls}\n{PROBE}"))
    assert answers == {name: expected for name, (_, expected) in CALLS.items()}


@pytest.mark.parametrize("machine_code, result", [
    ("b8 14000000 cd80 c3", -38),  # getpid by i386's int 0x80: ENOSYS
    ("b8 27000040 0f05 c3", -38),  # getpid by x32
    ("b8 27000000 0f05 c3", 2),  # and by x86-64, from memory that a compiler could have written
] if IS_X86 else [
    ("881580d2 010000d4 c0035fd6", 2),  # getpid by arm64, whose programs can reach no other ABI
])
def test_only_the_native_abi_is_served(client, machine_code, result):
    job = client.run(f"""
import ctypes, mmap
page = mmap.mmap(-1, mmap.PAGESIZE, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
page.write(bytes.fromhex({machine_code!r}))
start = ctypes.addressof(ctypes.c_char.from_buffer(page))
ctypes.CDLL("libgcc_s.so.1")["__clear_cache"](*map(ctypes.c_void_p, (start, start + len(page))))
ctypes.CFUNCTYPE(ctypes.c_int)(start)()
""")
    assert job.get("value") == str(result), job


def aarch32_program():
    """Ends with SIGILL if getpid gives ENOSYS, and otherwise with SIGTRAP."""
    code = struct.pack(
        "<6I",
        0xe3a07014, 0xef000000,  # getpid, whose number is arm64's for epoll_create1
        0xe3700026, 0x0a000000,  # skip an instruction if that gave -ENOSYS
        0xe1200070, 0xe7f000f0)  # a breakpoint, and an undefined one
    base, headers = 0x400000, 52 + 32
    size = headers + len(code)
    return (struct.pack("<16s2H5I6H", b"\x7fELF\1\1\1", 2, 40, 1, base + headers, 52, 0, 0x5000000,
                        52, 32, 1, 0, 0, 0)
            + struct.pack("<8I", 1, 0, base, base, size, size, 5, 0x10000) + code)


@pytest.mark.skipif(IS_X86, reason="only arm64 runs AArch32")
def test_an_aarch32_program_is_not_served(client, tmp_path):
    program = tmp_path / "program"
    program.write_bytes(aarch32_program())
    program.chmod(0o755)
    try:
        assert subprocess.run([program], cwd=tmp_path).returncode == -signal.SIGTRAP
    except OSError as error:
        pytest.skip(f"this processor or kernel runs no AArch32 program: {error}")
    job = client.run(f"""
import os, subprocess
with open("/tmp/program", "wb") as program:
    program.write({aarch32_program()!r})
os.chmod("/tmp/program", 0o755)
subprocess.run(["/tmp/program"]).returncode
""")
    assert job.get("value") == str(-signal.SIGILL), job
