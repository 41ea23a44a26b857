"""Each call is made with arguments that would get another answer without the filter."""

import json

import pytest
from harness.jobs import output_of

CLONE_NEW = {"NS": 0x20000, "CGROUP": 0x2000000, "UTS": 0x4000000, "IPC": 0x8000000,
             "USER": 0x10000000, "PID": 0x20000000, "NET": 0x40000000}
CLONE_THREAD = 0x10000  # without CLONE_SIGHAND, the kernel says EINVAL
AF_INET, AF_INET6, AF_NETLINK, AF_PACKET, AF_ALG, AF_VSOCK = 2, 10, 16, 17, 38, 40

# name: (number and arguments, the filter's answer)
CALLS = {
    **{f"clone {name}": ([56, flag | CLONE_THREAD], "EPERM") for name, flag in CLONE_NEW.items()},
    **{f"unshare {name}": ([272, flag | 1], "EPERM") for name, flag in CLONE_NEW.items()},
    "clone3": ([435, 0, 0], "ENOSYS"),
    "setns": ([308, -1, 0], "EPERM"),
    "mount": ([165, 1, 1, 1, 0, 0], "EPERM"),
    "umount2": ([166, 1, -1], "EPERM"),
    "open_tree": ([428, -1, 1, 0], "EPERM"),
    "chroot": ([161, 1], "EPERM"),
    "ptrace": ([101, 2, 99999], "EPERM"),
    "process_vm_readv": ([310, 1, 0, 0, 0, 0], "EPERM"),
    "pidfd_getfd": ([438, -1, 0, 0], "EPERM"),
    "bpf": ([321, 999, 1, 1], "EPERM"),
    "perf_event_open": ([298, 1, 0, 0, 0, -1], "EPERM"),
    "userfaultfd": ([323, 1], "EPERM"),
    "keyctl": ([250, 999], "EPERM"),
    "add_key": ([248, 1, 1, 1, 1, 1], "EPERM"),
    "io_uring_setup": ([425, 1, 1], "ENOSYS"),
    "vmsplice": ([278, -1, 0, 0, 0], "ENOSYS"),
    "modify_ldt": ([154, 0, 0, 0], "ENOSYS"),
    "TIOCSTI": ([16, -1, 0x5412], "EPERM"),
    "TIOCSTI, high bits set": ([16, -1, 0x100005412], "EPERM"),
    "TIOCSETD": ([16, -1, 0x5423], "EPERM"),
    "vsock": ([41, AF_VSOCK, 1, 0], "EAFNOSUPPORT"),
    "vsock, high bits set": ([41, AF_VSOCK | 1 << 32, 1, 0], "EAFNOSUPPORT"),
    "packet socket": ([41, AF_PACKET, 3, 0], "EAFNOSUPPORT"),
    "crypto socket": ([41, AF_ALG, 5, 0], "EAFNOSUPPORT"),
    "raw IPv4": ([41, AF_INET, 3, 0], "EPERM"),
    "raw IPv6, close on exec": ([41, AF_INET6, 3 | 0x80000, 0], "EPERM"),
    "MPTCP": ([41, AF_INET, 1, 262], "EPROTONOSUPPORT"),
    "netfilter netlink": ([41, AF_NETLINK, 3, 12], "EPROTONOSUPPORT"),
}

PROBE = """
import ctypes, errno, json
libc = ctypes.CDLL(None, use_errno=True)
def answer(words):
    result = libc.syscall(*map(ctypes.c_long, words + [0] * (7 - len(words))))
    return "worked" if result >= 0 else errno.errorcode[ctypes.get_errno()]
print(json.dumps({name: answer(words) for name, (words, _) in CALLS.items()}))
"""


def test_dangerous_calls_fail_with_errors_that_libraries_fall_back_from(client):
    answers = json.loads(output_of(client, f"CALLS = {CALLS}\n{PROBE}"))
    assert answers == {name: expected for name, (_, expected) in CALLS.items()}


@pytest.mark.parametrize("machine_code, result", [
    ("b8 14000000 cd80 c3", -38),  # getpid by i386's int 0x80: ENOSYS
    ("b8 27000040 0f05 c3", -38),  # getpid by x32
    ("b8 27000000 0f05 c3", 2),  # and by x86-64, from memory that a compiler could have written
])
def test_only_the_native_abi_is_served(client, machine_code, result):
    job = client.run(f"""
import ctypes, mmap
page = mmap.mmap(-1, 4096, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
page.write(bytes.fromhex({machine_code!r}))
ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.addressof(ctypes.c_char.from_buffer(page)))()
""")
    assert job.get("value") == str(result), job
