"""`cordon mcp --save-to DIR`."""

import os
import stat


def tree(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def test_save_file_is_offered_only_with_the_flag(connect, reports):
    for flags in [], ["--save-to", reports]:
        tools = [tool["name"] for tool in connect(*flags).request("tools/list")["tools"]]
        assert ("save_file" in tools) == bool(flags)


def test_saving_replaces_only_when_asked_and_never_makes_a_program(connect, reports):
    client, path = connect("--save-to", reports), reports / "q1/報告.sh"
    first, second = client.put("q1/報告.sh", "echo 1"), client.put("other.sh", "echo 2")
    assert client.call("save_file", file_id=first)["saved_as"] == "q1/報告.sh"
    assert path.stat().st_mode & 0o111 == 0
    path.chmod(0o700)
    refusal = client.call("save_file", file_id=second, name="q1/報告.sh")
    assert refusal["error"]["code"] == "already_exists" and path.read_text() == "echo 1"
    client.call("save_file", file_id=second, name="q1/報告.sh", overwrite=True)
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("echo 2", 0o600)
    assert tree(reports) == ["q1", "q1/報告.sh"]


def test_saving_stays_in_the_folder(connect, data, reports):
    (reports / "out").symlink_to(data)
    (reports / "link.csv").symlink_to(data / "sales.csv")
    client = connect("--save-to", reports)
    file, before = client.put("a.txt", "ours"), tree(data.parent)
    for name in ["../a.txt", "x/../../a.txt", str(data / "a.txt"), "out/a.txt", "link.csv", "out",
                 ".bashrc", "x/.git/config", "a\x1b.txt", "a\0.txt", "a" * 300]:
        error = client.call("save_file", file_id=file, name=name, overwrite=True)["error"]
        assert error["code"] == "invalid_argument", name
        assert str(data.parent) not in error["message"]
    assert tree(data.parent) == before and (data / "sales.csv").read_text() == "a,b\n1,2\n"


def test_saving_never_replaces_a_shared_original(connect, data):
    client = connect("--share", data.parent, "--save-to", data)
    file = client.put("sales.csv", "ours")
    assert "shared" in client.call("save_file", file_id=file, overwrite=True)["error"]["message"]
    for _ in range(2):
        assert "saved_as" in client.call("save_file", file_id=file, name="b.csv", overwrite=True)
    assert (data / "sales.csv").read_text() == "a,b\n1,2\n"


def test_a_save_that_is_cut_short_leaves_nothing(connect, reports, mock_broker):
    client = connect("--save-to", reports, env=mock_broker.env)
    client.send("tools/call", name="save_file", arguments={"file_id": "0" * 32})
    source, sink = os.pipe()
    file = {"name": "a.bin", "size": 2 << 20, "sha256": ""}
    mock_broker.expect("cordon/open_file").answer({"file": file}, source)
    os.close(source)
    with open(sink, "wb") as content:
        content.write(bytes(1 << 20))
        assert client.request("ping") == {}
        client.process.kill()
        client.process.wait()
    assert tree(reports) == []


def test_a_folder_that_cannot_be_written_is_reported_without_its_path(tenant, open_dir):
    open_dir.chmod(0o755)
    client = tenant().client("--save-to", open_dir)
    message = client.call("save_file", file_id=client.put("a.txt", "x"))["error"]["message"]
    assert "Permission denied" in message and str(open_dir) not in message
