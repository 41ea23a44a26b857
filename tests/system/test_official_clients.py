"""The official TypeScript clients and the inspector, against `cordon mcp`."""

import contextlib
import json
import sqlite3
import subprocess

import pytest
from harness import TIMEOUT
from harness.clients import CLIENTS, needs_clients, needs_recent_node

LEGACY = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]

pytestmark = needs_clients


def node(stack, home, *arguments):
    # By default the inspector would open the user's keychain.
    env = {**stack.env, "HOME": str(home), "MCP_INSPECTOR_SECRET_STORE": "memory"}
    result = subprocess.run(["node", *arguments], cwd=CLIENTS, env=env,
                            capture_output=True, text=True, timeout=TIMEOUT)
    assert result.returncode == 0, result.stderr
    return result


@pytest.mark.parametrize("kind, revisions", [("sdk", LEGACY), ("client", [*LEGACY, "2026-07-28"])])
def test_sample_analysis_in_every_revision(stack, tmp_path, kind, revisions):
    passed = node(stack, tmp_path, "analysis.mjs", kind, *revisions).stdout.split()
    assert sorted(passed) == revisions


@needs_recent_node
def test_inspector_finds_the_schemas_portable(stack, tmp_path):
    server = {"command": "cordon", "args": ["mcp", "--save-to", str(tmp_path)]}
    config = tmp_path / "servers.json"
    config.write_text(json.dumps({"mcpServers": {"cordon": server}}))
    result = node(stack, tmp_path, "node_modules/.bin/mcp-inspector", "--cli", "--config", config,
                  "--server", "cordon", "--method", "tools/list", "--strict")
    assert len(json.loads(result.stdout)["tools"]) == 10
    assert [line for line in result.stderr.splitlines()
            if line and "secret" not in line.lower()] == []


def test_the_newest_of_very_many_stored_files_are_listed(fresh_stack, tmp_path, data):
    with fresh_stack.client() as client:
        client.put("0", "a")
    # As many uploads would take minutes.
    changed = {"serial": "NULL", "id": "printf('%032x', n)", "position": "position + n",
               "name": "printf('%d', n)"}
    with contextlib.closing(sqlite3.connect(fresh_stack.state_dir / "store.db")) as store, store:
        columns = [changed.get(name, name) for (name,) in
                   store.execute("SELECT name FROM pragma_table_info('files')")]
        store.execute("WITH copies(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies LIMIT 65000) "
                      f"INSERT INTO files SELECT {', '.join(columns)} FROM copies, files")
    newest = [str(number) for number in range(65000, 1000, -1)]
    assert node(fresh_stack, tmp_path, "resources.mjs").stdout.split() == newest
    listed = node(fresh_stack, tmp_path, "resources.mjs", "--share", data).stdout.split()
    assert listed == ["sales.csv", *newest]


@pytest.mark.slow
def test_very_many_shared_files_are_listed(stack, tmp_path, workspace):
    def listed(folder):
        return node(stack, tmp_path, "resources.mjs", "--workspace", workspace,
                    "--share", folder).stdout.split()

    deep = tmp_path.joinpath("top", *['"' * 250] * 4)
    deep.mkdir(parents=True)
    names = [f"{number:05}" for number in range(70000)]
    for name in names:
        (deep / name).touch()
    assert listed(deep) == names
    # With the longest names that there can be, not all fit.
    some = listed(tmp_path / "top")
    assert 64000 < len(some) < len(names) and some == names[:len(some)]
