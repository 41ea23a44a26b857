"""The official TypeScript clients, the inspector and the conformance suite, through the gateway."""

import json
import os
import subprocess
import uuid

import pytest
from harness import TIMEOUT, TOP, wait_until
from harness.clients import CLIENTS, needs_clients
from harness.gateway import STATELESS

CONFORMANCE = TOP / "tests/conformance"
LEGACY = ["2025-03-26", "2025-06-18", "2025-11-25"]
SCENARIOS = {
    "2025-11-25": ["server-initialize", "ping", "tools-list", "resources-list",
                   "dns-rebinding-protection"],
    STATELESS: ["tools-list", "resources-list", "dns-rebinding-protection",
                "sep-2164-resource-not-found", "server-sse-multiple-streams",
                "http-header-validation", "server-stateless", "caching"]}

pytestmark = needs_clients


@pytest.fixture
def node(http_stack, tmp_path):
    """node(*arguments, **variables) runs it in the gateway's network, and returns its output."""
    def run(*arguments, folder=CLIENTS, **variables):
        # By default the inspector would open the user's keychain.
        env = {**http_stack.env, "HOME": str(tmp_path), "MCP_INSPECTOR_SECRET_STORE": "memory"}
        result = subprocess.run(http_stack.in_network("node", *arguments), cwd=folder, text=True,
                                env={**env, **variables}, capture_output=True, timeout=TIMEOUT)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout
    return run


@pytest.mark.parametrize("kind, revisions", [("sdk", LEGACY), ("client", [*LEGACY, STATELESS])])
def test_sample_analysis_in_every_revision(http_stack, gateway, staff, node, kind, revisions):
    passed = node("analysis.mjs", kind, *revisions, CORDON_KEY=gateway.key(staff))
    assert sorted(passed.split()) == revisions
    # Each conversation ends by cancelling a sleeper, in its revision's way.
    wait_until(lambda: json.loads(http_stack.cordon("metrics", "--json").stdout)[
        f'cordon_queue_running_jobs{{tenant="{staff}"}}'] == 0, timeout=30)


@pytest.mark.slow
def test_the_inspector_holds_a_conversation(gateway, person, node, node_24):
    def inspect(*arguments):
        return json.loads(node(
            "node_modules/.bin/mcp-inspector", "--cli", f"{gateway.url}/mcp", "--transport", "http",
            "--header", f"Authorization: Bearer {person.token}", "--method", *arguments,
            PATH=node_24))

    def call(tool, **arguments):
        pairs = [word for pair in arguments.items() for word in ("--tool-arg", "=".join(pair))]
        return json.loads(inspect("tools/call", "--tool-name", tool, *pairs)["content"][0]["text"])

    assert "upload_link" in [tool["name"] for tool in inspect("tools/list", "--strict")["tools"]]
    word = uuid.uuid4().hex
    file = call("put_file", name="in.txt", content=f"a {word}")
    job = call("run_code", language="bash", code="rev </work/input/in.txt >out.txt",
               inputs=json.dumps([file["file_id"]]))
    link = call("download_link", file_id=job["artifacts"][0]["file_id"])
    assert gateway.request("GET", link["url"]).body.decode().strip() == f"{word[::-1]} a"


@pytest.fixture(scope="module")
def conformance_suite(node_24):
    subprocess.run(["npm", "ci", "--no-audit", "--no-fund", "--ignore-scripts"], cwd=CONFORMANCE,
                   env={**os.environ, "PATH": node_24}, check=True)
    return CONFORMANCE


@pytest.mark.slow
@pytest.mark.parametrize("revision, scenario", [
    (revision, scenario) for revision, scenarios in SCENARIOS.items() for scenario in scenarios])
def test_conformance(person, node, node_24, conformance_suite, tmp_path, revision, scenario):
    person.put("a.txt", "so that there is a resource")
    node("scenario.mjs", "--spec-version", revision, "--scenario", scenario, "--output-dir",
         tmp_path / "results", "--expected-failures", "expected-failures.yml",
         folder=conformance_suite, PATH=node_24, CORDON_KEY=person.token)
    [checks] = tmp_path.glob("results/*/checks.json")
    assert "SUCCESS" in [check["status"] for check in json.loads(checks.read_text())]
