#!/usr/bin/python3
"""Measures a tunnel through egressd beside tinyproxy and a direct connection. Run it as root.

All three reach one mock server, by address, inside a throwaway stack's network namespace. They take
turns in a shuffled order, so that a busy machine slows them alike.
"""

import argparse
import contextlib
import multiprocessing
import os
import random
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "system"))
from harness import Stack, wait_until  # noqa: E402
from harness.egress_lab import SERVICE, Lab  # noqa: E402
from harness.egress_mocks import client_hello  # noqa: E402

HELLO = client_hello(None)
BLOCK = bytearray(1 << 20)
TINYPROXY = ("127.0.0.1", 8888)
CAPS = 'max_request = "1T"\nmax_response = "1T"\nmax_connections = 1000000\ntimeout = "10m"'


def send_blocks(connection, count):
    for _ in range(count):
        connection.sendall(BLOCK)


def receive_blocks(connection, count):
    left = count * len(BLOCK)
    while left:
        size = connection.recv_into(BLOCK, min(left, len(BLOCK)))
        assert size, "the transfer broke off"
        left -= size


def serve(listener):
    """After the hello, two numbers say how many blocks go up and down. A full stop ends it."""
    while True:
        with listener.accept()[0] as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            order = connection.recv(len(HELLO) + 16, socket.MSG_WAITALL)
            receive_blocks(connection, int(order[-16:-8]))
            send_blocks(connection, int(order[-8:]))
            connection.sendall(b".")


def exchange(lab, proxy, port, up, down):
    """Seconds from connect() to the server's last byte."""
    with lab.socket() as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        start = time.perf_counter()
        connection.connect(proxy or (SERVICE, port))
        if proxy:
            connection.sendall(f"CONNECT {SERVICE}:{port} HTTP/1.1\r\n\r\n".encode())
            head = connection.recv(4096)
            assert head.split()[1] == b"200", head
            while not head.endswith(b"\r\n\r\n"):
                head += connection.recv(4096)
        connection.sendall(HELLO + b"%8d%8d" % (up, down))
        send_blocks(connection, up)
        receive_blocks(connection, down)
        assert connection.recv(1) == b"."
        return time.perf_counter() - start


@contextlib.contextmanager
def tinyproxy(lab, directory):
    settings = directory / "tinyproxy.conf"
    settings.write_text(f'Listen {TINYPROXY[0]}\nPort {TINYPROXY[1]}\nLogLevel Critical\n'
                        'LogFile "/dev/null"\nTimeout 600\nMaxClients 100\n')

    def listens():
        with lab.socket() as probe:
            return probe.connect_ex(TINYPROXY) == 0

    with subprocess.Popen(lab.stack.in_network("tinyproxy", "-d", "-c", settings),
                          stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(listens, "tinyproxy")
            yield
        finally:
            process.kill()


def measure(lab, port, options):
    job = lab.allowing(f"https://{SERVICE}:{port}", settings=CAPS)
    routes = {"direct": None, "egressd": job.address, "tinyproxy": TINYPROXY}
    shuffler = random.Random(0)

    def take_turns(rounds, up=0, down=0):
        seconds = {name: [] for name in routes}
        for _ in range(rounds):
            for name in shuffler.sample(list(routes), len(routes)):
                seconds[name].append(exchange(lab, routes[name], port, up, down))
            job.read_reports()
        return seconds

    connect = take_turns(options.connections)
    down = take_turns(options.rounds, down=options.mib)
    up = take_turns(options.rounds, up=options.mib)
    assert not job.denials()
    print("| | connection p50 | p99 | download | upload |\n|---|---|---|---|---|")
    for name in routes:
        percentiles = statistics.quantiles(connect[name], n=100)
        rates = [options.mib / statistics.median(times[name]) for times in (down, up)]
        print(f"| {name} | {percentiles[49] * 1e3:.2f} ms | {percentiles[98] * 1e3:.2f} ms "
              f"| {rates[0]:,.0f} MiB/s | {rates[1]:,.0f} MiB/s |")
    print(f"\n{os.cpu_count()} CPUs, load average {os.getloadavg()[0]:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--connections", type=int, default=2000)
    parser.add_argument("--rounds", type=int, default=7, help="of each transfer")
    parser.add_argument("--mib", type=int, default=256, help="the size of a transfer")
    options = parser.parse_args()
    if not shutil.which("tinyproxy"):
        sys.exit("this needs tinyproxy: apt install tinyproxy-bin")
    with Stack() as stack, tempfile.TemporaryDirectory() as directory:
        lab = Lab(stack, Path(directory))
        listener = lab.listener()
        server = multiprocessing.get_context("fork").Process(target=serve, args=[listener])
        server.start()
        try:
            with lab.cleanup, tinyproxy(lab, Path(directory)):
                measure(lab, listener.getsockname()[1], options)
        finally:
            server.kill()


if __name__ == "__main__":
    main()
