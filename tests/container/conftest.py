"""Fixtures of the tests that tools/test-container runs."""

import contextlib
import os

import pytest
from engine import Container, documented_grants, engine


@pytest.fixture(scope="session")
def volume():
    """One for all tests, since its first start copies the default image."""
    engine("load", "--input", os.environ["CORDON_ARCHIVE"])
    return "cordon:/data"


@pytest.fixture(scope="session")
def started(volume):
    """`with started(FLAG...)` gives a container that is ready. It has the manual's grants."""
    @contextlib.contextmanager
    def start(*flags, grants=None):
        with Container(volume, *(grants or documented_grants()), *flags) as container:
            assert container.starts()
            yield container
    return start
