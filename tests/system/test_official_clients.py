"""The official TypeScript clients and the inspector, against `cordon mcp`."""

import json
import subprocess

import pytest
from harness import TIMEOUT, TOP

CLIENTS = TOP / "tests/clients"
LEGACY = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"]

pytestmark = pytest.mark.skipif(not (CLIENTS / "node_modules").exists(),
                                reason="needs `npm ci --prefix tests/clients`")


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


def test_inspector_finds_the_schemas_portable(stack, tmp_path):
    server = {"command": "cordon", "args": ["mcp", "--save-to", str(tmp_path)]}
    config = tmp_path / "servers.json"
    config.write_text(json.dumps({"mcpServers": {"cordon": server}}))
    result = node(stack, tmp_path, "node_modules/.bin/mcp-inspector", "--cli", "--config", config,
                  "--server", "cordon", "--method", "tools/list", "--strict")
    assert len(json.loads(result.stdout)["tools"]) == 9
    assert [line for line in result.stderr.splitlines()
            if line and "secret" not in line.lower()] == []
