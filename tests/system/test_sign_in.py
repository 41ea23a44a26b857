"""A whole OAuth login at a real issuer, by the official client, and then a conversation."""

import subprocess

from harness import TIMEOUT
from harness.clients import CLIENTS, needs_clients, needs_recent_node
from harness.issuer import workspace_of

ISSUER = "http://127.0.0.1:9400"


@needs_clients
@needs_recent_node
def test_a_person_signs_in_and_analyses_a_file(http_stack, gateway, tmp_path):
    user = http_stack.tenant()
    with subprocess.Popen(http_stack.in_network("node", "sign_in.mjs", ISSUER, "ann"), cwd=CLIENTS,
                          env={**http_stack.env, "HOME": str(tmp_path)}, text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT) as client:
        try:
            assert "listening\n" in iter(client.stdout.readline, "")
            user.set_policy(f'[access]\nissuer = "{ISSUER}"\naudience = ["{gateway.url}/mcp"]\n'
                            'scopes = ["cordon"]\nclaims = { groups = "finance" }')
            output = client.communicate(timeout=TIMEOUT)[0]
        finally:
            client.kill()
            user.set_policy("")
    assert client.returncode == 0, output
    audit = http_stack.cordon("audit", "--workspace", workspace_of(ISSUER, "ann")).stdout
    assert f"{user.name} file_read" in audit and "subject=ann" in audit
