"""What `cordon mcp` costs. Run: tools/with-stack -- python3 tests/bench/bridge.py"""

import json
import os
import random
import socket
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

SHARED_FILES = 30_000
IMPORT_MIB = 256
META = {"io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {}}


def bridge(*flags):
    return subprocess.Popen(["cordon", "mcp", *flags], stdin=subprocess.PIPE,
                            stdout=subprocess.PIPE)


def ask(requests, replies, method, **params):
    """Returns the milliseconds that it took, and the result."""
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {**params, "_meta": META}}
    line = json.dumps(message).encode() + b"\n"
    began = time.perf_counter()
    requests.write(line)
    requests.flush()
    reply = replies.readline()
    return (time.perf_counter() - began) * 1000, json.loads(reply)["result"]


def call(requests, replies, tool, **arguments):
    took, result = ask(requests, replies, "tools/call", name=tool, arguments=arguments)
    assert not result["isError"], result
    return took, json.loads(result["content"][0]["text"])


def start_up():
    began = time.perf_counter()
    with bridge() as process:
        ask(process.stdin, process.stdout, "server/discover")
        return (time.perf_counter() - began) * 1000


def added_to_a_call():
    with socket.socket(socket.AF_UNIX) as broker, bridge() as process:
        broker.connect(os.environ["CORDON_SOCKET"])
        direct = broker.makefile("rwb")
        routes = [(process.stdin, process.stdout), (direct, direct)]
        times = [[], []]
        for route in random.choices([0, 1], k=4000):  # a fixed order would favour one
            times[route].append(call(*routes[route], "list_files")[0])
    return statistics.median(times[0]) - statistics.median(times[1])


def report_sharing(folder):
    for number in range(SHARED_FILES):
        (folder / f"f{number}.csv").touch()
    with open(folder / "a.bin", "wb") as large:
        large.truncate(IMPORT_MIB << 20)
    with bridge("--share", folder) as process:
        streams = process.stdin, process.stdout
        first, page = call(*streams, "list_files")
        later, _ = call(*streams, "list_files", cursor=page["next_cursor"])
        print(f"{SHARED_FILES} shared files: first page {first:.0f} ms, next {later:.1f} ms")
        took, _ = call(*streams, "read_file", file_id=page["files"][0]["file_id"], length=1)
        peak = Path(f"/proc/{process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
        print(f"importing {IMPORT_MIB} MiB: {took:.0f} ms; peak memory {int(peak) >> 10} MiB")


if __name__ == "__main__":
    print(f"start to first answer: {statistics.median(start_up() for _ in range(50)):.1f} ms")
    print(f"added to a call: {added_to_a_call():.2f} ms")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as scratch:
        report_sharing(Path(scratch))
