"""What /healthz tells a load balancer."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import Gateway, Stack, wait_until

WELL = 200, {"status": "ok"}
UNREACHABLE = 503, {"status": "unreachable"}


def health(gateway):
    response = gateway.request("GET", "/healthz")
    return response.status, response.json


def test_a_drain_fails_it_and_no_other_route(gateway, http_stack, person):
    assert health(gateway) == WELL
    http_stack.cordon("drain", "--reason", "not for strangers")
    try:
        wait_until(lambda: health(gateway) == (503, {"status": "draining"}))
        assert gateway.request("HEAD", "/healthz").status == 503
        stored = person.http("PUT", "/files?name=a.txt", b"kept").json
        assert person.http("GET", f"/files/{stored['file_id']}").body == b"kept"
        job = person.call("run_code", code="6 * 7", wait_seconds=0)
        assert job["waiting_for"] == "resume"
    finally:
        http_stack.cordon("resume")
    wait_until(lambda: health(gateway) == WELL)
    assert person.call("get_job", job_id=job["job_id"])["value"] == "42"


@pytest.mark.parametrize("daemon", ["brokerd", "collectd"])
def test_a_daemon_that_hangs_fails_it_for_all_who_ask(gateway, http_stack, daemon):
    assert health(gateway) == WELL
    pid = http_stack.daemon_pid(daemon)
    os.kill(pid, signal.SIGSTOP)
    try:
        with ThreadPoolExecutor(8) as askers:
            wait_until(lambda: list(askers.map(health, [gateway] * 64)) == [UNREACHABLE] * 64)
    finally:
        os.kill(pid, signal.SIGCONT)
    wait_until(lambda: health(gateway) == WELL)


def test_a_daemon_that_is_down_fails_it(gateway, http_stack):
    units = "cordon-collectd.socket", "cordon-collectd.service"
    http_stack.systemctl("stop", *units)
    try:
        wait_until(lambda: health(gateway) == UNREACHABLE)
    finally:
        http_stack.systemctl("start", *units)
    wait_until(lambda: health(gateway) == WELL)


@pytest.mark.slow
def test_an_outage_of_the_bucket_fails_it():
    with Stack(http=True, bucket="minio") as stack:
        gateway = Gateway(stack)
        wait_until(lambda: health(gateway) == WELL)
        stack.s3.kill()
        wait_until(lambda: health(gateway) == (503, {"status": "cut_off"}))
        stack.s3.start()
        wait_until(lambda: health(gateway) == WELL)
