"""Where egressd's proxy lets a job go. The tests hand it a listener, as spawnd does."""

import queue
import socket
import ssl

import pytest
from harness import TIMEOUT, wait_until
from harness.egress_lab import NOT_ADMITTED, SECOND_SERVICE, SERVICE
from harness.egress_mocks import client_hello, read_all


def recorder(lab):
    """A server that never answers, and a function that returns all that one connection brought."""
    heard = queue.SimpleQueue()
    server = lab.server(lambda connection: heard.put(read_all(connection)[0]))
    return server, lambda: heard.get(timeout=TIMEOUT)


def fetch(lab, job, authority, server_name="rates.test"):
    connection, status = job.ask_for(authority)
    assert status == 200, job.denials()
    context = ssl.create_default_context(cafile=lab.certificate)
    with context.wrap_socket(connection, server_hostname=server_name) as stream:
        stream.sendall(b"GET / HTTP/1.0\r\n\r\n")
        return read_all(stream)[0].partition(b"\r\n\r\n")[2]


def test_an_allowed_origin_is_reached_however_it_is_spelled(lab):
    port = lab.web_server().port
    job = lab.allowing(f"HTTPS://Rates.Test.:{port}/", f"https://{SERVICE}:{port}")
    assert fetch(lab, job, f"rates.test:{port}") == b"hello"
    assert fetch(lab, job, f"RATES.test.:{port}") == b"hello"
    assert fetch(lab, job, f"{SERVICE}:{port}", SERVICE) == b"hello"
    assert sorted((report.event, report.host, report.port) for report in job.end()) == [
        ("connection", host, port) for host in (SERVICE, "rates.test", "rates.test")]


def test_ipv6_and_the_hosts_file_work(lab):
    server = lab.web_server()
    lab.dns.records["six.test"] = [SECOND_SERVICE]
    with open(lab.stack.root / "etc/hosts", "a") as hosts:
        hosts.write(f"{SERVICE} filed.test\n")
    targets = [f"{host}:{server.port}" for host in ("six.test", "[FD77:0::1]", "filed.test")]
    job = lab.allowing(*(f"https://{target}" for target in targets))
    assert [job.ask_for(target)[1] for target in targets] == [200] * 3
    wait_until(lambda: len(server.reached) == 3)
    assert server.reached == [SECOND_SERVICE, SECOND_SERVICE, SERVICE]


def test_an_unlisted_host_is_denied_and_never_looked_up(lab):
    server = lab.web_server()
    lab.dns.records["sub.rates.test"] = [SERVICE]
    job = lab.allowing(f"https://rates.test:{server.port}")
    for count, host in enumerate(["sub.rates.test", SERVICE], 1):
        assert job.ask_for(f"{host}:{server.port}")[1] == 403
        assert len(job.denials()) == count  # already, though we did not wait for it
        assert job.denials()[-1][0] == host and "egress.allow" in job.denials()[-1][1]
    assert not server.reached and not lab.dns.asked["sub.rates.test"]


def test_a_wrong_port_or_scheme_is_denied(lab):
    secure, plain = lab.web_server(), lab.web_server(tls=False)
    job = lab.allowing(f"https://rates.test:{secure.port}", f"http://other.test:{plain.port}")
    assert job.ask_for(f"rates.test:{plain.port}")[1] == 403
    assert f"as in https://rates.test:{secure.port}" in job.only_denial()
    assert job.ask_for(f"other.test:{plain.port}")[1] == 403
    for scheme in ("http", "https"):
        request = f"GET {scheme}://rates.test:{secure.port}/ HTTP/1.1\r\n\r\n"
        assert read_all(job.connect(request.encode()))[0].startswith(b"HTTP/1.1 403")
    assert not secure.reached and not plain.reached


@pytest.mark.parametrize("first, reason", [
    (client_hello("other.test"), "server name differs"),
    (client_hello(None), "no server name"),
    (b"GET / HTTP/1.1\r\n\r\n", "TLS hello"),
], ids=["another name", "no name", "not TLS"])
def test_a_wrong_server_name_sends_nothing(lab, first, reason):
    server, heard = recorder(lab)
    job = lab.allowing(f"https://rates.test:{server.port}", f"https://other.test:{server.port}")
    connection, _ = job.ask_for(f"rates.test:{server.port}")
    connection.sendall(first)
    assert read_all(connection) == (b"", True)
    assert reason in job.only_denial()
    assert heard() == b""


def test_a_hello_may_come_with_the_connect_and_in_pieces(lab):
    server, heard = recorder(lab)
    job = lab.allowing(f"https://rates.test:{server.port}")
    message = client_hello("rates.test")[5:]
    records = b"".join(b"\x16\x03\x01\x00\x01" + bytes([byte]) for byte in message)
    head = f"CONNECT rates.test:{server.port} HTTP/1.0\r\n\r\n".encode()
    connection = job.connect(head + records[:9])
    for start in range(9, len(records), 7):
        connection.sendall(records[start:start + 7])
    connection.shutdown(socket.SHUT_WR)
    assert heard() == records


@pytest.mark.parametrize("address, kind", [
    ("127.0.0.1", "loopback"), ("::1", "loopback"), ("::ffff:127.0.0.1", "loopback"),
    (NOT_ADMITTED, "private")])
def test_a_name_that_resolves_inward_is_denied(lab, address, kind):
    server = lab.web_server()
    lab.dns.records["inward.test"] = [address]
    job = lab.allowing(f"https://inward.test:{server.port}")
    assert job.ask_for(f"inward.test:{server.port}")[1] == 403
    assert kind in job.only_denial()
    assert not server.reached


def test_a_listed_address_still_needs_allow_private(lab):
    server = lab.web_server()
    allow = f'[egress]\nallow = ["https://127.0.0.1:{server.port}"]\n'
    assert lab.job(allow).ask_for(f"127.0.0.1:{server.port}")[1] == 403
    admitted = lab.job(allow + 'allow_private = ["127.0.0.1"]')
    assert admitted.ask_for(f"127.0.0.1:{server.port}")[1] == 200


def test_only_the_good_addresses_of_a_name_are_dialled(lab):
    server = lab.web_server()
    lab.dns.records["mixed.test"] = ["127.0.0.1", "10.77.0.9", NOT_ADMITTED, SERVICE]
    lab.allowing(f"https://mixed.test:{server.port}").tunnel(server.port, "mixed.test")
    assert wait_until(lambda: server.reached) == [SERVICE]


def test_an_answer_that_changes_is_not_followed(lab):
    server = lab.web_server()
    origin = f"https://fickle.test:{server.port}"
    lab.dns.records["fickle.test"] = [SERVICE]
    job = lab.allowing(origin)
    job.tunnel(server.port, "fickle.test")
    lab.dns.records["fickle.test"] = ["127.0.0.1"]
    job.tunnel(server.port, "fickle.test")
    assert lab.dns.asked["fickle.test"] == 1
    assert lab.allowing(origin).ask_for(f"fickle.test:{server.port}")[1] == 403
    wait_until(lambda: len(server.reached) == 2)
    assert server.reached == [SERVICE, SERVICE]


def test_a_slow_look_up_delays_nobody_else(lab):
    port = lab.web_server().port
    lab.dns.silent.add("slow.test")
    stuck = lab.allowing("https://slow.test")
    for _ in range(20):
        stuck.connect(b"CONNECT slow.test:443 HTTP/1.1\r\n\r\n")
    wait_until(lambda: lab.dns.asked["slow.test"])
    assert fetch(lab, lab.allowing(f"https://rates.test:{port}"), f"rates.test:{port}") == b"hello"
    assert stuck.denials() == []  # its look-up has not even failed yet


def test_an_unreachable_origin_is_explained(lab):
    job = lab.allowing("https://missing.test", "https://rates.test:1")
    assert [job.ask_for(target)[1] for target in ("missing.test:443", "rates.test:1")] == [502, 502]
    unresolved, refused = job.denials()
    assert "did not resolve" in unresolved[1] and "Connection refused" in refused[1]


def test_plain_http_forwards_one_request_with_the_checked_host(lab):
    server, heard = recorder(lab)
    authority = f"rates.test:{server.port}"
    connection = lab.allowing(f"http://{authority}").connect(
        f"POST http://{authority}/a?b HTTP/1.1\r\nHost: other.test\r\nProxy-Authorization: x\r\n"
        "Connection: upgrade\r\nUpgrade: h2c\r\nAccept: */*\r\nTransfer-Encoding: chunked\r\n\r\n"
        "2;extension\r\nhi\r\n0\r\nHost: other.test\r\n\r\n"
        "GET /second HTTP/1.1\r\nHost: other.test\r\n\r\n".encode())
    connection.sendall(b"GET /third HTTP/1.1\r\nHost: other.test\r\n\r\n")
    connection.shutdown(socket.SHUT_WR)
    assert heard().decode() == (
        f"POST /a?b HTTP/1.1\r\nHost: {authority}\r\nAccept: */*\r\n"
        "Transfer-Encoding: chunked\r\nConnection: close\r\n\r\n2\r\nhi\r\n0\r\n\r\n")


def test_plain_http_carries_a_large_body_and_announces_its_close(lab):
    port = lab.web_server(lambda request: request.answer(request.body), tls=False).port
    body = bytes(range(256)) * 20_000
    connection = lab.allowing(f"http://rates.test:{port}").connect(
        f"PUT http://rates.test:{port} HTTP/1.1\r\nExpect: 100-continue\r\n"
        f"Content-Length: {len(body)}\r\n\r\n".encode())
    assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    connection.sendall(body)
    response, reset = read_all(connection)
    assert response.startswith(b"HTTP/1.1 200 OK\r\nConnection: close\r\n")
    assert response.endswith(b"\r\n\r\n" + body) and not reset


def test_a_malformed_request_is_refused_and_the_next_works(lab):
    port = lab.web_server().port
    job = lab.allowing(f"https://rates.test:{port}")
    for request in (b"nonsense\r\n\r\n", client_hello("rates.test"), b"GET / HTTP/1.1\r\n\r\n",
                    b"CONNECT user@rates.test:443 HTTP/1.1\r\n\r\n", b"GET " + b"a" * 100_000):
        assert read_all(job.connect(request))[0].startswith(b"HTTP/1.1 400")
    assert len(job.denials()) == 5
    assert fetch(lab, job, f"rates.test:{port}") == b"hello"


def test_a_wrong_policy_is_not_adopted(lab):
    with pytest.raises(AssertionError, match=r"toml:2: egress.allow: a path cannot be enforced"):
        lab.allowing("https://rates.test/today")
