"""The Compose file, as an override of a stand-in for LibreChat's. Compose itself starts nothing."""

import shutil
import subprocess

import yaml
from harness import TOP

LIBRECHAT = """
services:
  api: {image: librechat, depends_on: [mongodb], environment: [HOST=0.0.0.0]}
  mongodb: {image: mongo}
"""


def test_it_merges_and_its_settings_start_a_cordon_at_its_url(started, tmp_path):
    (tmp_path / "docker-compose.yml").write_text(LIBRECHAT)
    shutil.copy(TOP / "container/librechat.compose.yaml", tmp_path / "docker-compose.override.yaml")
    merged = subprocess.run(["docker-compose", "config"], cwd=tmp_path, check=True,
                            stdout=subprocess.PIPE)
    api, cordon = map(yaml.safe_load(merged.stdout)["services"].get, ["api", "cordon"])
    assert set(api["depends_on"]) == {"mongodb", "cordon"} and "HOST" in api["environment"]
    assert set(api["networks"]) - set(cordon["networks"]) == {"default"}

    grants = [*(f"--cap-add={name}" for name in cordon["cap_add"]),
              *(f"--security-opt={option}" for option in cordon["security_opt"]),
              *(f"--ulimit={name}={value}" for name, value in cordon["ulimits"].items())]
    with started(grants=grants) as container:
        container.write("/etc/cordon/tenants.d/chat.toml", "")
        reply = container.gateway().person("chat").http(
            "POST", api["environment"]["LIBRECHAT_CODE_BASEURL"] + "/exec",
            '{"lang": "py", "code": "print(6 * 7)"}', {"Content-Type": "application/json"})
        assert reply.json["stdout"] == "42\n"
