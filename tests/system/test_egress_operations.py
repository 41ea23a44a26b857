"""Named operations, from cordon-call through egressd to a mock service."""

import base64
import gzip
import json
import random
import subprocess
import urllib.parse

import pytest
from harness.egress_lab import PRIVATE, PROXY_PORT
from harness.egress_mocks import read_all

SECRET = "tok/3f9+Qx7=Lm2_canary"
CA = 'ca_file = "/etc/cordon/mock-ca.pem"'


@pytest.fixture
def operation(lab):
    """operation(respond, settings) returns a job that may call "export", and its service."""
    def make(respond=None, settings="", target="/export", host="rates.test", trust=CA, egress=""):
        service = lab.web_server(respond) if respond else lab.web_server()
        lab.stack.write_secret("crm", SECRET + "\n")
        return lab.job(f"""
            [egress]
            {PRIVATE}
            {egress}
            [operations.export]
            url = "https://{host}:{service.port}{target}"
            header = "Authorization: Bearer {{secret}}"
            secret = "crm"
            {trust}
            {settings}
            """, PROXY_PORT), service
    return make


def token(request):
    return request.headers["Authorization"].removeprefix("Bearer ").encode()


def test_a_call_adds_the_secret_and_is_audited(operation):
    job, service = operation(settings='params = ["since"]')
    result = job.call("export", "since=2026")
    assert (result.returncode, result.stdout, result.stderr) == (0, b"hello", b"")
    [request] = service.requests
    assert (request.command, request.path) == ("GET", "/export?since=2026")
    assert token(request) == SECRET.encode()
    [report] = job.end()
    assert vars(report) == dict(event="operation", host="rates.test", port=service.port,
                                operation="export", reason="", sent=11, received=5)


def test_an_operation_opens_no_tunnel_to_its_host(operation):
    job, service = operation()
    assert job.ask_for(f"rates.test:{service.port}")[1] == 403


def test_values_stay_data(operation):
    job, service = operation(target="/rooms/{room}/post?key={secret}", settings="""
        method = "POST"
        params = {room = {}, text = {}, tag = {in = "query"}}""")
    text = 'é", "admin": true, "x": "\r\nHost: other.test {secret}'
    assert job.call("export", "room=a b?c#d", f"text={text}", "tag=&key={secret}").returncode == 0
    [request] = service.requests
    url = urllib.parse.urlsplit(request.path)
    assert url.path == "/rooms/a%20b%3Fc%23d/post"
    assert urllib.parse.parse_qsl(url.query) == [("key", SECRET), ("tag", "&key={secret}")]
    assert json.loads(request.body) == {"text": text}
    assert request.headers["Content-Type"] == "application/json"


def test_a_wrong_call_is_explained_and_goes_nowhere(operation):
    job, service = operation(target="/{id}", settings='params = ["id"]')
    for words, status, message in [
        (["other"], 3, "no such operation"), (["export"], 3, "id is missing"),
        (["export", "id=.."], 3, "one segment"), (["export", "id=1", "x=2"], 3, "takes: id"),
        (["export", "id"], 2, "NAME=VALUE"), (["a b"], 2, "operation's name"), ([], 2, "Usage"),
    ]:
        result = job.call(*words)
        assert (result.returncode, result.stdout) == (status, b"")
        assert message in result.stderr.decode()
    assert len(job.denials()) == 4 and not service.reached


def test_a_redirect_is_not_followed(lab, operation):
    elsewhere = lab.web_server()
    location = ("Location", f"https://rates.test:{elsewhere.port}/")
    job, _ = operation(lambda request: request.answer(b"moved", 302, [location]))
    result = job.call("export")
    assert (result.returncode, result.stdout) == (1, b"moved")
    assert b"302" in result.stderr and not elsewhere.reached


@pytest.mark.parametrize("change", [{"trust": ""}, {"host": "other.test"}],
                         ids=["unknown CA", "wrong name"])
def test_a_bad_certificate_gets_no_secret(operation, change):
    job, service = operation(**change)
    assert job.call("export").returncode == 3
    assert "certificate" in job.only_denial()
    assert service.reached and not service.requests


def test_the_systems_authorities_are_trusted(lab, operation):
    digest = subprocess.check_output(["openssl", "x509", "-hash", "-noout", "-in", lab.certificate])
    installed = lab.stack.root / f"etc/ssl/certs/{digest.decode().strip()}.0"
    installed.write_bytes(lab.certificate.read_bytes())
    installed.chmod(0o644)
    lab.cleanup.callback(installed.unlink)
    assert operation(trust="")[0].call("export").stdout == b"hello"


def test_an_operations_address_is_checked_too(lab, operation):
    lab.dns.records["inward.test"] = ["127.0.0.1"]
    job, service = operation(host="inward.test")
    assert job.call("export").returncode == 3
    assert "loopback" in job.only_denial() and not service.reached


def test_proxy_variables_do_not_divert_a_call(lab, operation):
    proxy = lab.server(lambda connection: None)
    lab.stack.systemctl("set-environment", f"https_proxy=http://10.77.0.1:{proxy.port}")
    lab.stack.systemctl("restart", "cordon-egressd.service")
    lab.stack.systemctl("unset-environment", "https_proxy")
    assert operation()[0].call("export").stdout == b"hello"
    assert not proxy.reached


def test_a_secret_rotates_within_a_job_however_it_is_saved(lab, operation):
    job, service = operation()
    for saved in ("first-secret", "\ufeffsecond-secret\r\n", " third-secret\n\n"):
        lab.stack.write_secret("crm", saved)
        assert job.call("export").returncode == 0
    assert [token(request) for request in service.requests] == [
        b"first-secret", b"second-secret", b"third-secret"]

    lab.stack.write_secret("crm", "fourth-secret\r\nX-Injected: yes")
    assert b"secret is missing or unusable" in job.call("export").stderr
    journal = lab.stack.journal("--unit=cordon-egressd")
    assert "must hold one line" in journal and "fourth-secret" not in journal


@pytest.mark.parametrize("compress", [False, True])
def test_an_echoed_secret_is_removed(operation, compress):
    def echo(request):
        secret = token(request)
        forms = [secret, urllib.parse.quote(secret, safe="").encode(), secret.replace(b"/", b"\\/"),
                 base64.b64encode(secret)[:29]]
        body = b" ".join(forms)
        request.send_response(401, secret.decode())
        request.send_header("X-Echo", secret.decode())
        request.send_header("Transfer-Encoding", "chunked")
        if compress:
            request.send_header("Content-Encoding", "gzip")
        request.end_headers()
        for byte in gzip.compress(body) if compress else body:
            request.wfile.write(b"1\r\n%c\r\n" % byte)
        request.wfile.write(b"0\r\n\r\n")

    job, _ = operation(echo)
    call = job.connect(b"POST /operations/export HTTP/1.1\r\nContent-Length: 0\r\n\r\n")
    reply, _ = read_all(call)
    assert reply == (b"HTTP/1.1 401 \r\nTransfer-Encoding: chunked\r\n\r\n2b\r\n"
                     + b" ".join([b"[REDACTED]"] * 4) + b"\r\n0\r\n\r\n")


@pytest.mark.parametrize("headers", [[("Content-Length", 99)], [("Content-Encoding", "rot13")]],
                         ids=["cut short", "unknown encoding"])
def test_a_reply_that_cannot_be_searched_is_withheld(operation, headers):
    def respond(request):
        request.send_response(200)
        request.send_header(*headers[0])
        request.end_headers()
        request.wfile.write(token(request)[:-1])
        request.close_connection = True

    result = operation(respond)[0].call("export")
    assert (result.returncode, result.stdout) == (3, b"")


def test_a_large_reply_arrives_whole(operation):
    data = random.Random(2).randbytes(20 << 20)
    result = operation(lambda request: request.answer(data))[0].call("export")
    assert result.returncode == 0 and result.stdout == data


@pytest.mark.parametrize("place, table", [("settings", "operations.export"), ("egress", "egress")])
def test_reply_bytes_are_capped_after_unpacking(operation, place, table):
    packed = gzip.compress(bytes(600_000))
    job, _ = operation(lambda request: request.answer(packed, 200, [("Content-Encoding", "gzip")]),
                       **{place: "max_response = 1000000"})
    results = [job.call("export") for _ in range(2)]
    assert [(one.returncode, len(one.stdout)) for one in results] == [(0, 600_000), (3, 400_000)]
    assert f"{table}.max_response" in job.only_denial()


def test_calls_and_arguments_are_capped(operation):
    job, service = operation(settings='max_calls = 2\nmax_request = 100\nparams = ["q"]')
    assert b"operations.export.max_request" in job.call("export", "q=" + "x" * 100).stderr
    assert [job.call("export").returncode for _ in range(3)] == [0, 0, 3]
    assert len(service.requests) == 2
    job.end()
    assert job.limits_hit == [("max_request", 100), ("max_calls", 2)]


def test_a_silent_service_times_out(operation):
    job, _ = operation(lambda request: request.rfile.read(), egress='timeout = "500ms"')
    assert b"egress.timeout" in job.call("export").stderr


def test_the_right_to_call_ends_with_the_job(operation):
    job, service = operation()
    job.end()
    assert job.call("export").returncode == 3 and not service.reached
