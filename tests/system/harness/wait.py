"""Bounds that only a hang exceeds."""

import os
import time

TIMEOUT = float(os.environ.get("CORDON_TEST_TIMEOUT", 120))


def wait_until(condition, what="the condition", timeout=TIMEOUT):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:.0f} s for {what}")
        time.sleep(0.02)
    return value
