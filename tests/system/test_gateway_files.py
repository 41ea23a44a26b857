"""Files through the gateway: streams, ranges, resuming and links."""

import contextlib
import hashlib
import json
import os
import random
import re
import subprocess
import time
import urllib.parse
import uuid

import pytest
from harness import TOP, wait_until
from harness.gateway import whole

CONTENT = random.Random(1).randbytes(3_000_000)


def names(caller):
    return [file["name"] for file in caller.call("list_files")["files"]]


def begin_put(caller, target, size, first_bytes):
    connection = caller.gateway.connect()
    connection.request("PUT", target, first_bytes, {**caller.headers, "Content-Length": size})
    return connection


def put_part(caller, first, end, total=len(CONTENT), key="k"):
    return caller.http("PUT", f"/files?name=big.bin&resume={key}", CONTENT[first:end],
                       {"Content-Range": f"bytes {first}-{end - 1}/{total}"})


@pytest.fixture
def small_tenant(http_stack):
    tenant = http_stack.tenant('[limits]\ninput = "1MiB"\nrequest = "64KiB"')
    yield tenant
    tenant.remove()


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("size", [0, 5, len(CONTENT)])
def test_a_file_goes_in_and_comes_out(person, size, chunked):
    content = CONTENT[:size]
    pieces = (content[at:at + 70_001] for at in range(0, size, 70_001))
    file = person.upload("raw/売上 1+1.bin", pieces if chunked else content)
    assert (file["name"], file["size"]) == ("raw/売上 1+1.bin", size)
    assert file["sha256"] == hashlib.sha256(content).hexdigest()
    response = person.http("GET", f"/files/{file['file_id']}")
    assert (response.status, response.body) == (200, content)
    assert response.headers["Content-Disposition"].endswith(
        "filename*=UTF-8''" + urllib.parse.quote("売上 1+1.bin"))
    head = person.http("HEAD", f"/files/{file['file_id']}")
    assert (head.headers["Content-Length"], head.body) == (str(size), b"")


def test_ranges(person):
    file = person.upload("ten.txt", b"0123456789")

    def get(wanted, **headers):
        headers["Range"] = wanted
        response = person.http("GET", f"/files/{file['file_id']}", None, headers)
        return response.status, response.headers["Content-Range"], response.body[:10]

    assert get("bytes=2-4") == (206, "bytes 2-4/10", b"234")
    assert get("bytes=7-") == get("bytes=-3") == (206, "bytes 7-9/10", b"789")
    assert get("bytes=9-" + "9" * 30) == (206, "bytes 9-9/10", b"9")
    assert get("bytes=-99") == (206, "bytes 0-9/10", b"0123456789")
    assert get("bytes=10-")[:2] == get("bytes=-0")[:2] == (416, "bytes */10")
    for ignored in ("bytes=4-2", "bytes=0-1,3-4", "lines=1-2", "bytes=-"):
        assert get(ignored) == (200, None, b"0123456789")
    assert get("bytes=2-4", **{"If-Range": f'"{file["sha256"]}"'})[0] == 206
    assert get("bytes=2-4", **{"If-Range": '"other"'})[0] == 200
    head = person.http("HEAD", f"/files/{file['file_id']}", None, {"Range": "bytes=10-"})
    assert (head.status, head.headers["Content-Length"]) == (200, "10")


def test_a_target_may_be_a_whole_url(person):
    response = person.http("PUT", "http://localhost/files?name=whole.txt", b"a")
    assert (response.status, response.json["name"]) == (200, "whole.txt")


@pytest.mark.parametrize("name, content, media_type", [
    ("page.html", b"<!doctype html><script>alert(1)</script>", "application/octet-stream"),
    ("a.svg", b'<svg xmlns="http://www.w3.org/2000/svg"/>', "application/octet-stream"),
    ("a.xml", b'<?xml version="1.0"?><a/>', "application/octet-stream"),
    ('a";b=%41.csv', b"a,b\n1,2\n", "text/csv")])
def test_a_download_is_an_attachment_that_no_browser_renders(person, name, content, media_type):
    file_id = person.upload(name, content)["file_id"]
    for target in (f"/files/{file_id}", person.call("download_link", file_id=file_id)["url"]):
        headers = person.http("GET", target).headers
        assert headers["Content-Type"] == media_type
        assert headers.get_content_disposition() == "attachment"
        assert headers["Content-Disposition"].count(";") == 2
        assert headers["X-Content-Type-Options"] == "nosniff"
        assert headers["Content-Security-Policy"].startswith("sandbox;")
        assert (headers["Referrer-Policy"], headers["Cache-Control"]) == ("no-referrer", "no-store")


@pytest.mark.parametrize("member, media_type", [
    ("a.txt", "application/zip"), ("a.html", "application/octet-stream")])
def test_active_content_loses_even_an_inert_type(person, member, media_type):
    content = "<script>alert(1)</script>" if member == "a.html" else "plain"
    [file] = person.run("import zipfile\nwith zipfile.ZipFile('a.zip', 'w') as archive:\n"
                        f"    archive.writestr({member!r}, {content!r})")["artifacts"]
    assert file["media_type"] == "application/zip"
    assert person.http("GET", f"/files/{file['file_id']}").headers["Content-Type"] == media_type


@pytest.mark.parametrize("query", [
    "", "name=", "name=../up", "name=a%0Ab", "name=%FF", "name=50%", "name=a&name=b"])
def test_a_bad_name_is_refused(person, query):
    response = person.http("PUT", f"/files?{query}", b"x")
    assert (response.status, response.json["error"]["code"]) == (400, "invalid_argument")


def test_too_much_is_refused_before_it_is_all_sent(gateway, small_tenant):
    caller = gateway.person(small_tenant.name)
    for method, target, size in [("PUT", "/files?name=a", 2 << 20), ("PUT", "/files?name=a", 2**63),
                                 ("POST", "/mcp", 65537)]:
        with contextlib.closing(gateway.connect()) as connection:
            connection.request(method, target, None, {
                **caller.headers, "Content-Length": size, "Expect": "100-continue"})
            assert connection.sock.recv(12) == b"HTTP/1.1 413"
        with contextlib.closing(gateway.connect()) as connection:
            connection.request(method, target, (bytes(1 << 16) for _ in range(400)), caller.headers)
            assert whole(connection.getresponse()).json["error"]["code"] == "too_large"
    assert names(caller) == []


def test_a_cut_off_upload_stores_nothing_and_keeps_no_place(person):
    for _ in range(40):
        with person.gateway.dial() as peer:
            peer.sendall("PUT /files?name=cut HTTP/1.1\r\nHost: localhost\r\n"
                         f"Authorization: Bearer {person.token}\r\nExpect: 100-continue\r\n"
                         "Transfer-Encoding: chunked\r\n\r\n".encode())
            assert peer.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
            peer.sendall(b"3\r\nabc\r\n")
    assert names(person) == []


@pytest.mark.parametrize("hangs_up", [True, False])
def test_an_upload_is_resumed_where_it_stopped(gateway, staff, person, hangs_up):
    def state(caller=person):
        return caller.http("GET", "/files?resume=k")

    broken = begin_put(person, "/files?name=big.bin&resume=k", len(CONTENT), CONTENT[:1_000_001])
    if hangs_up:
        broken.close()
    wait_until(lambda: state().json == {"received": 1_000_001, "size": len(CONTENT)})
    assert state(gateway.person(staff)).status == 404
    assert put_part(person, 1_000_000, 2_000_000).status == 409
    assert put_part(person, 1_000_001, 2_000_000, total=4_000_000).status == 409
    part = put_part(person, 1_000_001, 2_000_000)
    assert (part.status, part.json["received"], names(person)) == (202, 2_000_000, [])
    file = put_part(person, 2_000_000, len(CONTENT)).json
    assert file["sha256"] == hashlib.sha256(CONTENT).hexdigest()
    assert state().json == put_part(person, 2_000_000, len(CONTENT)).json == file
    assert names(person) == ["big.bin"]
    broken.close()


def test_the_manuals_curl_commands_work(gateway, http_stack, person, tmp_path):
    page = (TOP / "docs/gateway.md").read_text()
    call, put, get, put_big, ask, go_on = re.findall(r"^curl .*(?:\n .*)?", page, re.MULTILINE)
    variables = {"URL": gateway.url, "KEY": person.token, "HOME": tmp_path}

    def run(command):
        return subprocess.run(http_stack.in_network("/bin/sh", "-c", command), cwd=tmp_path,
                              env={"PATH": os.defpath, **variables}, check=True,
                              capture_output=True, text=True).stdout

    assert json.loads(json.loads(run(call))["result"]["content"][0]["text"])["value"] == "42"
    (tmp_path / "data").mkdir()
    for name in ("data/sales.csv", "big.parquet"):
        (tmp_path / name).write_bytes(CONTENT[:5000])
    variables["FILE_ID"] = json.loads(run(put))["file_id"]
    run(get)
    assert (tmp_path / "report.xlsx").read_bytes() == CONTENT[:5000]
    digest = json.loads(run(put_big))["sha256"]
    assert put_part(person, 0, 1000, total=5000, key="a1").status == 202
    assert run(ask) == ask.partition("# ")[2]
    assert json.loads(run(go_on))["sha256"] == digest


def test_only_the_latest_paused_uploads_are_kept(person):
    for key in range(40):
        assert put_part(person, 0, 10, key=key).status == 202
    kept = [key for key in range(40) if person.http("GET", f"/files?resume={key}").status == 202]
    assert kept == list(range(32, 40))
    part = person.http("PUT", "/files?name=a", b"ab", {"Content-Range": "bytes 0-1/3"})
    assert part.status == 400 and "resume=" in part.json["error"]["message"]


def test_damaged_bytes_never_arrive_as_a_whole_file(http_stack, person):
    content = CONTENT + uuid.uuid4().bytes
    file = person.upload("a.bin", content)
    [blob] = http_stack.state_dir.glob(f"blobs/*{file['sha256']}")
    before = blob.stat()
    with blob.open("r+b") as stored:
        stored.write(b"??")
    os.utime(blob, ns=(before.st_atime_ns, before.st_mtime_ns))
    with contextlib.closing(person.gateway.connect()) as connection:
        connection.request("GET", f"/files/{file['file_id']}", None, person.headers)
        response = connection.getresponse()
        received = b"".join(iter(response.read1, b""))
    assert response.status == 500 or len(received) < len(content)
    person.call("delete_file", file_id=file["file_id"])


def test_the_tools_lead_to_the_links(person):
    tools = {tool["name"]: tool["description"] for tool in person.request("tools/list")["tools"]}
    assert {"download_link", "upload_link"} <= set(tools) and "save_file" not in tools
    assert "download_link" in tools["run_code"] and "upload_link" in tools["list_files"]
    assert "upload_link" in person.request("initialize")["instructions"]


def test_links_carry_files_for_someone_with_no_credential(gateway, http_stack, person):
    page = person.call("upload_link")["url"]
    shown = gateway.request("GET", page)
    assert shown.headers.get_content_type() == "text/html"
    assert "default-src 'none'" in shown.headers["Content-Security-Policy"]
    file = gateway.request("PUT", page + "&name=in.txt", b"hello").json
    assert names(person) == ["in.txt"]
    link = person.call("download_link", file_id=file["file_id"])
    assert sorted(link) == ["expires_at", "url"]
    http_stack.kill("gatewayd")
    assert gateway.request("GET", link["url"]).body == b"hello"
    assert gateway.request("GET", link["url"], None, {"Range": "bytes=1-2"}).body == b"el"
    logs = http_stack.journal() + http_stack.cordon("audit").stdout
    for secret in (page.partition("=")[2], link["url"].partition("=")[2], person.token):
        assert secret not in logs


def test_a_link_is_good_for_nothing_else(gateway, person):
    file_id, other_id = person.put("a.txt", "a"), person.put("b.txt", "b")
    down = person.call("download_link", file_id=file_id)["url"].partition("=")[2]
    up = person.call("upload_link")["url"].partition("=")[2]
    assert gateway.request("PUT", f"/upload?link={down}&name=c", b"c").status == 403
    assert gateway.request("GET", f"/download?link={up}").status == 403
    assert gateway.request("GET", f"/download?link={down}&file_id={other_id}").body == b"a"
    for token in (down, up):
        assert gateway.request("GET", f"/files/{other_id}?link={token}").status == 401
        assert gateway.caller(token).post("tools/list").status == 401


def test_an_altered_link_is_refused(gateway, person):
    url = person.call("download_link", file_id=person.put("a.txt", "a"))["url"]
    changed = [url[:at] + ("B" if url[at] == "A" else "A") + url[at + 1:]
               for at in range(url.index("=") + 1, len(url))]
    for altered in [*changed, url[:-1], url + "z", url.partition("?")[0]]:
        assert gateway.request("GET", altered).status == 403, altered
    assert gateway.request("GET", url).status == 200


def test_an_expired_link_is_refused(gateway, small_tenant):
    small_tenant.set_policy('[links]\nlifetime = "1s"')
    caller = gateway.person(small_tenant.name)
    links = [caller.call("download_link", file_id=caller.put("a.txt", "a")),
             caller.call("upload_link")]
    time.sleep(1.1)
    for link in links:
        response = gateway.request("GET", link["url"], None, {"Accept": "text/html"})
        assert response.status == 403
        assert response.body == b"This link has expired. Ask for a new one.\n"


def test_links_end_when_the_tenant_turns_them_off_or_leaves(gateway, http_stack, small_tenant):
    caller = gateway.person(small_tenant.name)
    urls = [caller.call("download_link", file_id=caller.put("a.txt", "a"))["url"],
            caller.call("upload_link")["url"]]

    def statuses():
        return [gateway.request("GET", url).status for url in urls]

    small_tenant.set_policy("[links]\nlifetime = 0")
    assert statuses() == [403, 403]
    assert "_link" not in str(caller.request("tools/list"))
    small_tenant.set_policy("")
    assert statuses() == [200, 200]
    gateway.revoke(caller.token)
    assert statuses() == [403, 403]


def test_revoking_a_key_stops_its_transfer(gateway, person):
    with contextlib.closing(begin_put(person, "/files?name=a&resume=k", 10, b"1")) as connection:
        wait_until(lambda: person.http("GET", "/files?resume=k").json.get("received") == 1)
        gateway.revoke(person.token)
        time.sleep(1.1)
        connection.send(b"2")
        assert connection.getresponse().status == 403


def test_the_key_of_links_is_a_file_that_can_be_copied(gateway, http_stack, person):
    key_file = http_stack.root / "var/lib/cordon-gateway/link.key"
    key, url = key_file.read_text(), person.call("upload_link")["url"]
    assert key_file.stat().st_mode & 0o077 == 0
    key_file.unlink()
    http_stack.cordon("policy", "reload")
    assert gateway.request("GET", url).status == 403
    key_file.write_text("short")
    assert "link.key: it must hold 64" in http_stack.cordon("policy", "reload", check=False).stderr
    key_file.write_text(key.replace("\n", "\r\n"))
    http_stack.cordon("policy", "reload")
    assert gateway.request("GET", url).status == 200


@pytest.fixture
def share_link_key(http_stack):
    """Writes /etc/cordon/link.key, and returns the result of the reload."""
    path = http_stack.policy_dir / "link.key"

    def share(text, mode=0o640):
        path.write_text(text)
        os.chown(path, 0, http_stack.id_of("group", "cordon-gateway"))
        path.chmod(mode)
        return http_stack.cordon("policy", "reload", check=False)

    yield share
    path.unlink(missing_ok=True)
    http_stack.cordon("policy", "reload")


def test_a_shared_key_of_links_replaces_the_hosts_own(gateway, http_stack, person, share_link_key):
    key, signed_by_host = os.urandom(32).hex(), person.call("upload_link")["url"]
    assert share_link_key(key + "\n").returncode == 0
    assert gateway.request("GET", signed_by_host).status == 403
    url = person.call("upload_link")["url"]
    (http_stack.root / "var/lib/cordon-gateway/link.key").unlink()  # as on another host
    assert share_link_key(f"\ufeff {key.upper()}\t\r\n").returncode == 0
    assert gateway.request("GET", url).status == 200
    share_link_key(os.urandom(32).hex())
    assert gateway.request("GET", url).status == 403


def test_a_shared_key_of_links_must_be_whole_and_private(gateway, person, share_link_key):
    key, url = os.urandom(32).hex(), person.call("upload_link")["url"]
    for text, mode, complaint in [(key, 0o644, "open to every user"), (key, 0o600, "denied"),
                                  (key[2:], 0o640, "64 hex"), (key + "0", 0o640, "64 hex")]:
        said = share_link_key(text, mode).stderr
        assert complaint in said and "openssl rand" in said and key[2:] not in said
        assert gateway.request("GET", url).status == 200


@pytest.mark.slow
def test_the_doctor_wants_a_shared_key_of_links_with_a_bucket(http_stack, open_dir):
    def warns():
        report = http_stack.cordon("doctor", check=False, env={"CORDON_POLICY_DIR": str(open_dir)})
        return "/etc/cordon/link.key" in report.stdout

    (open_dir / "defaults.toml").write_text(
        '[bucket]\nendpoint = "http://127.0.0.1:9000"\nname = "cordon"\n')
    assert warns()
    (open_dir / "link.key").touch()
    assert not warns()
