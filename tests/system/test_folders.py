"""`cordon mcp --share DIR`."""

import hashlib
import json
import mmap
import os

import pytest


def all_files(client):
    page = client.call("list_files")
    files = page["files"]
    while "next_cursor" in page:
        page = client.call("list_files", cursor=page["next_cursor"])
        files += page["files"]
    return files


def names(client):
    return sorted(file["name"] for file in all_files(client))


def id_of(client, name):
    [file] = [f for f in all_files(client) if f["name"] == name and not f.get("superseded")]
    return file["file_id"]


def test_only_plain_visible_files_are_listed_and_each_once(connect, data, reports):
    for folder in "2025/売上", ".git":
        (data / folder).mkdir(parents=True)
    for name in "2025/売上/e\u0301té.txt", ".env", ".git/config", os.fsdecode(b"caf\xe9.txt"):
        (data / name).write_text("x")
    (reports / "old.txt").write_text("x")
    (data / "link.txt").symlink_to(reports / "old.txt")
    (data / "linked").symlink_to(reports)
    os.mkfifo(data / "fifo")
    assert names(connect("--share", data)) == ["2025/売上/été.txt", "caf_xe9.txt", "sales.csv"]

    client = connect("--share", data, "--share", data, "--share", data / "2025", "--share", reports)
    expected = ["caf_xe9.txt", "old.txt", "sales.csv", "売上/été.txt"]
    assert names(client) == expected
    assert [client.read(id_of(client, name)) for name in expected[::3]] == [b"x", b"x"]
    assert names(client) == expected
    assert str(data.parent) not in json.dumps(all_files(client))


def test_a_listed_id_works_everywhere_on_first_use(connect, data, reports):
    for name in "alias.txt", "read.txt", "resource.txt", "saved.txt":
        (data / name).write_text(name)
    client = connect("--share", data, "--save-to", reports)
    ids = {file["name"]: file["file_id"] for file in all_files(client)}

    job = client.run("cat /work/input/{sales.csv,b.txt}", language="bash",
                     inputs=[ids["sales.csv"], ids["alias.txt"] + ":b.txt"])
    assert job["stdout"] == "a,b\n1,2\nalias.txt"
    assert client.read(ids["read.txt"]) == b"read.txt"
    uris = {entry["name"]: entry["uri"] for entry in client.request("resources/list")["resources"]}
    assert uris.keys() == ids.keys()
    [content] = client.request("resources/read", uri=uris["resource.txt"])["contents"]
    assert content["text"] == "resource.txt"
    assert client.call("save_file", file_id=ids["saved.txt"])["saved_as"] == "saved.txt"
    for file in all_files(client):
        assert file["origin"] == "shared"
        assert file["sha256"] == hashlib.sha256((data / file["name"]).read_bytes()).hexdigest()


def test_a_file_has_every_field_before_its_import_and_a_huge_one_is_not_read(connect, data, client):
    with open(data / "huge.bin", "wb") as sparse:
        sparse.truncate(1 << 40)
    huge, sales = all_files(connect("--share", data))
    assert all_files(client) == []
    assert huge.keys() == sales.keys() == client.call("put_file", name="a", content="").keys()
    assert sales["sha256"] == hashlib.sha256(b"a,b\n1,2\n").hexdigest()
    assert (huge["size"], huge["sha256"], huge["expires_at"]) == (1 << 40, None, None)


def test_racing_calls_import_a_file_once(connect, data, client):
    bridges = [connect("--share", data) for _ in range(2)]
    shared = id_of(bridges[0], "sales.csv")  # the other has never listed it
    calls = [(bridge, bridge.send("tools/call", name="read_file", arguments={"file_id": shared}))
             for bridge in bridges * 20]
    assert not any(bridge.reply(number).get("isError") for bridge, number in calls)
    assert [file["file_id"] for file in all_files(client)] == [shared]


def test_each_workspace_imports_its_own_copy(stack, connect, data, workspace):
    mine = connect("--share", data)
    with stack.client("--share", data, "--workspace", workspace + "2") as other:
        for client in mine, other:
            assert client.read(id_of(client, "sales.csv")) == b"a,b\n1,2\n"
        assert "error" in other.call("read_file", file_id=id_of(mine, "sales.csv"))


def test_an_edit_gets_a_new_id_even_with_the_same_size_and_time(connect, data):
    client, path = connect("--share", data), data / "sales.csv"
    old, before = id_of(client, "sales.csv"), path.stat()
    client.read(old)
    assert id_of(connect("--share", data), "sales.csv") == old
    path.write_text("a,b\n3,4\n")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert client.read(id_of(client, "sales.csv")) == b"a,b\n3,4\n"
    assert client.read(old) == b"a,b\n1,2\n"


@pytest.mark.parametrize("path, name", [
    ("a.txt", "a.txt"), ("e\u0301.txt", "\xe9.txt"), (os.fsdecode(b"\xe9.txt"), "_xe9.txt"),
], ids=["plain", "decomposed", "latin-1"])
def test_an_older_version_is_superseded_however_its_name_is_spelled(connect, data, path, name):
    (data / path).write_text("old")
    client = connect("--share", data)
    old = id_of(client, name)
    client.read(old)
    (data / path).write_text("newer")
    assert [file["file_id"] for file in all_files(client) if file.get("superseded")] == [old]


@pytest.mark.parametrize("swap", ["link", "folder link", "fifo", "edit", "nothing"])
def test_what_is_swapped_in_after_the_listing_is_not_read(connect, data, reports, swap):
    path = data / "sub/a.txt"
    path.parent.mkdir()
    path.write_text("listed")
    (reports / "secret").write_text("secret")
    client = connect("--share", data)
    listed = id_of(client, "sub/a.txt")
    if swap == "folder link":  # the file itself stays as it was, but is no longer shared
        path.parent.rename(data / ".private")
        path.parent.symlink_to(".private")
    elif swap == "edit":
        path.write_text("something else")
    else:
        path.unlink()
    if swap == "link":
        path.symlink_to(reports / "secret")
    if swap == "fifo":
        os.mkfifo(path)
    error = client.call("read_file", file_id=listed)["error"]
    assert error["code"] == "not_found"
    assert "list_files" in error["message"] and str(data) not in error["message"]


@pytest.mark.parametrize("how", ["write", "mapping"])
def test_an_import_stalls_no_call_and_is_dropped_if_torn(connect, data, mock_broker, how):
    with open(data / "sales.csv", "r+b", buffering=0) as file:
        file.truncate(4 << 20)
        mapping = mmap.mmap(file.fileno(), 0)
        mapping[:1] = b"1"  # later writes to this page move no time stamp
        client = connect("--share", data, env=mock_broker.env)
        listing = client.send("tools/call", name="list_files")
        mock_broker.expect("list_files").answer_tool({"files": []})
        [shared] = json.loads(client.reply(listing)["content"][0]["text"])["files"]

        reading = client.send("tools/call", name="read_file",
                              arguments={"file_id": shared["file_id"]})
        for name in "read_file", "cordon/stat_file", "cordon/stat_file":
            mock_broker.expect(name).not_found()
        source, sink = os.pipe()
        mock_broker.expect("cordon/begin_upload").answer({"upload_id": "0" * 32}, sink)
        os.close(sink)
        with open(source, "rb") as upload:
            assert upload.read(1) == b"1"
            other = client.send("tools/call", name="describe_environment")
            mock_broker.expect("describe_environment").answer_tool({})
            assert not client.reply(other)["isError"]
            (file if how == "write" else mapping).write(b"2")
            upload.read()
    mock_broker.expect("cordon/stat_file").not_found()  # and no finish_upload
    assert "has changed" in client.reply(reading)["content"][0]["text"]


def test_delete_file_never_touches_an_original(connect, data, client):
    bridge, before = connect("--share", data), (data / "sales.csv").stat()
    shared = id_of(bridge, "sales.csv")
    assert "original" in bridge.call("delete_file", file_id=shared)["error"]["message"]
    bridge.read(shared)
    assert "error" not in bridge.call("delete_file", file_id=shared)
    assert all_files(client) == []
    assert bridge.read(shared) == b"a,b\n1,2\n"
    assert (data / "sales.csv").stat().st_ctime_ns == before.st_ctime_ns


def test_shared_and_stored_files_page_together(connect, data):
    shared = [f"{number:03}.txt" for number in range(250)]
    stored = [f"up{number}.txt" for number in range(120)]
    for name in shared:
        (data / name).touch()
    client = connect("--share", data)
    for name in stored:
        client.put(name, name)
    client.read(id_of(client, "249.txt"))
    assert names(client) == sorted([*shared, *stored, "sales.csv"])
    assert client.call("list_files", cursor="nonsense")["error"]["code"] == "invalid_argument"


def test_folders_are_checked_at_the_start_and_may_begin_with_a_tilde(stack, connect, data):
    assert names(connect("--share", "~/data", env={"HOME": str(data.parent)})) == ["sales.csv"]
    for flag in "--share", "--save-to":
        result = stack.cordon("mcp", flag, data / "sales.csv", check=False)
        assert result.returncode == 2 and "Not a directory" in result.stderr
