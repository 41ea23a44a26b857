"""The set-ups that the README and docs/clients.md give for clients."""

import json
import re
import shlex
import subprocess

import pytest
from harness import TOP
from harness.client import Client

PAGES = ["README.md", "docs/clients.md"]


def entries(page):
    """Each JSON snippet's top key and server."""
    for block in re.findall(r"```json\n(.*?)```", (TOP / page).read_text(), re.DOTALL):
        [(key, servers)] = json.loads(block).items()
        yield key, servers["cordon"]


def test_vs_code_has_an_entry_with_its_type():
    found = entries("docs/clients.md")
    assert [entry.get("type") for key, entry in found if key == "servers"] == ["stdio"]


@pytest.mark.parametrize("page", PAGES)
def test_ssh_has_what_it_needs_in_a_bare_environment(page):
    remote = [entry for _, entry in entries(page) if entry["command"] == "ssh"]
    assert len(remote) == (TOP / page).read_text().count('"command": "ssh"')
    for entry in remote:
        assert entry["env"]["PROGRAMDATA"] == r"C:\ProgramData"
        assert {"-T", "BatchMode=yes"} <= set(entry["args"])
    assert not remote or "SSH_AUTH_SOCK" in (TOP / page).read_text()


@pytest.mark.parametrize("page", PAGES)
def test_every_command_serves_the_folders_that_it_names(stack, tmp_path, data, reports, page):
    commands = [shlex.split(line) for line in
                re.findall(r"claude mcp add [^`\n]*? -- ([^`\n]+)", (TOP / page).read_text())]
    for _, entry in entries(page):
        is_remote = entry["command"] == "ssh"
        commands.append(["sh", "-c", entry["args"][-1]] if is_remote
                        else [entry["command"], *entry["args"]])
    assert len(commands) >= (1 if page == "README.md" else 3)
    for command in commands:
        words = [word.replace("${workspaceFolder}", str(tmp_path)) for word in command]
        process = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                   env={**stack.env, "HOME": str(tmp_path)})
        with Client(process) as client:
            assert client.call("list_files")["files"][0]["name"] == "sales.csv"
            assert "save_file" in [tool["name"] for tool in client.request("tools/list")["tools"]]
