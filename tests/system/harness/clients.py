"""The programs of tests/clients, and what they need."""

import subprocess

import pytest
from harness import TOP

CLIENTS = TOP / "tests/clients"
ARE_INSTALLED = (CLIENTS / "node_modules").exists()


def node_version():
    printed = subprocess.check_output(["node", "--print", "process.versions.node"], text=True)
    return tuple(map(int, printed.split(".")))


needs_clients = pytest.mark.skipif(not ARE_INSTALLED,
                                   reason="needs `npm ci --prefix tests/clients`")
needs_recent_node = pytest.mark.skipif(ARE_INSTALLED and node_version() < (20, 18),
                                       reason="needs Node 20.18, and Debian 12 has Node 18")
