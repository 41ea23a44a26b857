"""Options and fixtures of the tests that tools/test-cluster runs."""

import os
import random
import shutil
from pathlib import Path

import pytest
from harness import TOP

LOGS = Path(os.environ.get("CORDON_BUILD_DIR", TOP / "build")) / "cluster-logs"


def pytest_addoption(parser):
    parser.addoption("--seed", type=int, default=random.randrange(10**6),
                     help="fixes the requests and the faults, but not how they interleave")
    parser.addoption("--seconds", type=float, default=120, help="of load and faults")
    parser.addoption("--bucket", choices=["minio", "seaweedfs"], default="minio")


def pytest_report_header(config):
    return f"--seed {config.option.seed} --bucket {config.option.bucket}; logs go to {LOGS}"


@pytest.fixture(scope="session")
def keep_logs():
    """keep_logs(cluster, name) replaces the folder of that name in LOGS."""
    def keep(cluster, name):
        folder = LOGS / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        for stack, title in [(cluster.hub, "hub"), *((host, host.name) for host in cluster.hosts)]:
            (folder / f"{title}.log").write_text(stack.journal("--output=short-precise"))
        shutil.copy(cluster.directory / "haproxy.log", folder)
        shutil.copy(cluster.directory / "srv/log", folder / "s3.log")
    return keep
