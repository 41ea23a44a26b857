"""Egress as an agent meets it: real jobs, their usual clients, the result and the audit log."""

import json
import os
import re
import secrets
import threading
from pathlib import Path

import pytest
from harness import TIMEOUT
from harness.egress_lab import PRIVATE, SERVICE


@pytest.fixture(scope="module")
def shared_tenant(lab_stack):
    """One for the module, since a new tenant's first job waits for a template."""
    made = lab_stack.stack.tenant()
    yield made
    made.remove()


@pytest.fixture
def agent(lab, shared_tenant):
    def with_policy(egress):
        shared_tenant.set_policy(f"[egress]\n{PRIVATE}\n{egress}")
        return shared_tenant.client()
    return with_policy


def audit_of(lab, job):
    return lab.stack.cordon("audit", "--job", job["job_id"], "--json").stdout


def test_the_usual_clients_work_through_the_proxy_variables(lab, agent):
    def table(request):
        request.answer(b"rate\n2\n3\n")

    urls = [f"https://rates.test:{lab.web_server(table).port}",
            f"http://rates.test:{lab.web_server(table, tls=False).port}"]
    client = agent(f"allow = {urls}")
    job = client.run(f"""
import io, os, subprocess, urllib.request
import pandas, requests
for name in ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
    os.environ[name] = "/work/input/ca.pem"
session = requests.Session()
for url in {urls}:
    bodies = [urllib.request.urlopen(url).read(), session.get(url).content,
              session.get(url).content, subprocess.check_output(["curl", "-fsS", url])]
    print([int(pandas.read_csv(one).rate.sum()) for one in (url, *map(io.BytesIO, bodies))])
""", inputs=[client.put("ca.pem", lab.certificate.read_text())])
    assert (job["status"], job["stdout"]) == ("ok", "[5, 5, 5, 5, 5]\n" * 2), job
    assert not job.get("egress_denied")
    assert audit_of(lab, job).count("rates.test") == 9


def test_a_denial_reaches_the_agent_and_there_is_no_way_round(lab, agent):
    server = lab.web_server()
    job = agent(f'allow = ["https://rates.test:{server.port}"]').run(f"""
        curl -sS https://other.test:{server.port}; echo $?
        curl -sS --noproxy '*' https://{SERVICE}:{server.port}; echo $?
        curl -sS --noproxy '*' https://rates.test:{server.port}; echo $?
        """, language="bash")
    assert job["stdout"].split() == ["56", "7", "6"]  # the proxy refused; no route; no DNS
    [denial] = job["egress_denied"]
    assert denial["host"].startswith("other.test") and "egress.allow" in denial["reason"]
    assert "other.test" in audit_of(lab, job) and not server.reached


def test_a_cap_is_named_in_the_result(lab, agent):
    url = f"http://rates.test:{lab.web_server(lambda r: r.answer(bytes(99999)), tls=False).port}"
    job = agent(f'allow = ["{url}"]\nmax_response = 5000').run(f"curl -s {url} -o /dev/null",
                                                               language="bash")
    assert job["status"] == "error"
    assert {"limit": "max_response", "value": 5000} in job["limits_hit"]


def test_a_job_outlives_egressd_and_sees_its_transfer_fail(lab, agent):
    started = threading.Event()

    def endless(connection):
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\nthe start of a body without a length")
        started.set()
        while connection.recv(4096):
            pass

    urls = [f"http://rates.test:{server.port}"
            for server in (lab.server(endless), lab.web_server(tls=False))]
    client = agent(f"allow = {urls}")
    handle = client.start(f"curl -s {urls[0]} -o /dev/null; echo $?", language="bash")
    assert started.wait(TIMEOUT)
    lab.stack.kill("egressd")
    assert client.finish(handle)["stdout"] == "56\n"
    assert client.run(f"curl -s {urls[1]}", language="bash")["stdout"] == "hello"


def memory_of(pid):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        maps = Path(f"/proc/{pid}/maps").read_text()
        for start, end in re.findall(r"^(\w+)-(\w+) rw", maps, re.MULTILINE):
            yield os.pread(memory.fileno(), int(end, 16) - int(start, 16), int(start, 16))


def processes_beside(marker):
    """Those in the PID namespace of the process whose command line has the marker."""
    namespaces = {}
    for process in Path("/proc").glob("[0-9]*"):
        try:
            namespaces[process] = os.readlink(process / "ns/pid")
            if marker in (process / "cmdline").read_bytes():
                wanted = namespaces[process]
        except OSError:
            continue
    return [process for process, namespace in namespaces.items() if namespace == wanted]


def test_a_canary_secret_is_used_and_then_found_nowhere(lab, agent):
    canary, witness = secrets.token_hex(20), secrets.token_hex(20)
    waiting, searched = threading.Event(), threading.Event()

    def respond(request):
        if "hold" in request.path:
            waiting.set()
            searched.wait(TIMEOUT)
        request.answer(f"{witness} {request.path} {request.headers}".encode())

    service = lab.web_server(respond)
    lab.stack.write_secret("canary", canary)
    client = agent(f"""timeout = "5m"
        [operations.echo]
        url = "https://rates.test:{service.port}/?key={{secret}}"
        header = "Authorization: Bearer {{secret}}"
        secret = "canary"
        ca_file = "/etc/cordon/mock-ca.pem"
        params = ["hold"]""")
    marker = f"hold={secrets.token_hex(8)}"
    handle = client.start(f"""
import subprocess
reply = subprocess.check_output(["cordon-call", "echo"])
open("reply.txt", "wb").write(reply)
print(reply.decode(), flush=True)
subprocess.check_output(["cordon-call", "echo", "{marker}"])
""")
    assert waiting.wait(TIMEOUT)
    assert service.requests[0].headers["Authorization"] == f"Bearer {canary}"

    # The witness came in the same reply: finding it shows that the search can succeed.
    def assert_only_witness(places):
        found = {text for place in places for text in (canary, witness) if text.encode() in place}
        assert found == {witness}

    def files_under(*directories):
        return [path.read_bytes() for directory in directories for path in directory.rglob("*")
                if path.is_file()]

    try:
        processes = processes_beside(marker.encode())
        assert_only_witness(part for process in processes for part in memory_of(process.name))
        assert not any(canary.encode() in (one / "environ").read_bytes() for one in processes)
        root = processes[-1] / "root"
        assert_only_witness(files_under(root / "work", root / "tmp", root / "opt/cordon"))
        assert not (root / "etc/cordon").exists()
    finally:
        searched.set()

    job = client.finish(handle)
    assert job["status"] == "ok" and job["stdout"].count("[REDACTED]") == 2, job
    assert_only_witness([json.dumps([job, client.call("describe_environment")]).encode()])
    assert_only_witness(files_under(lab.stack.state_dir))
    audit, journal = audit_of(lab, job), lab.stack.journal("--output=verbose")
    assert "echo" in audit and "cordon-egressd" in journal and canary not in audit + journal


def test_only_egressd_can_read_a_secret(lab):
    lab.stack.write_secret("guarded", "value")

    def can_read(user):
        identity = [f"--reuid={user}", f"--regid={user}", "--init-groups"]
        return lab.stack.inside("setpriv", *identity, "cat", "/etc/cordon/secrets/guarded",
                                check=False).stdout == "value"

    users = ["cordon-egress", "cordon-broker", "cordon-collect"]
    assert [can_read(user) for user in users] == [True, False, False]
