"""`sudo podman` hands down a hard core limit of 0, and the container may not raise it."""

from pathlib import Path

import pytest
from engine import least_grants


@pytest.mark.skipif(Path("/proc/sys/kernel/core_pattern").read_text().startswith("|"),
                    reason="this host has a crash logger")
def test_jobs_run_without_a_crash_logger(started):
    with started("--ulimit=core=0", grants=least_grants()) as container:
        with container.client() as client:
            assert client.run("ulimit -Hc", language="bash")["stdout"] == "0\n"
