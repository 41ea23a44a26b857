"""Sockets in a stack's network namespace."""

import contextlib
import ctypes
import os
import socket
from concurrent.futures import ThreadPoolExecutor

_CLONE_NEWNET = 0x40000000


def _move_thread_to(network):
    if ctypes.CDLL(None, use_errno=True).setns(network.fileno(), _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


class Network:
    """That of the process `pid`."""

    def __init__(self, pid):
        self._pid = pid
        self._inside = ThreadPoolExecutor(1, initializer=self._enter)

    def _enter(self):
        with open(f"/proc/{self._pid}/ns/net") as network:
            _move_thread_to(network)

    @contextlib.contextmanager
    def joined(self):
        """Meanwhile this thread, and what it starts, is in that network."""
        with open("/proc/thread-self/ns/net") as own:
            self._enter()
            try:
                yield
            finally:
                _move_thread_to(own)

    def new_socket(self):
        """An unconnected one in that network, where a mock server can listen too."""
        return self._inside.submit(socket.socket).result()
