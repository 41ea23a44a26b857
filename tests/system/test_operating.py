"""What docs/operating.md promises an admin."""

import os
import re
import subprocess

import pytest
from harness import TOP

MANUAL = (TOP / "docs/operating.md").read_text()


@pytest.mark.parametrize("daemon, worst", [("brokerd", 1.5), ("collectd", 1.5), ("egressd", 2.0)])
def test_the_unprivileged_daemons_are_hardened(stack, daemon, worst):
    report = stack.inside("systemd-analyze", "security", f"cordon-{daemon}.service").stdout
    assert float(re.search(r"exposure level for \S+ ([\d.]+)", report)[1]) <= worst


@pytest.mark.parametrize("daemon", ["brokerd", "collectd", "spawnd"])
def test_secrets_and_the_network_are_out_of_reach_of_all_but_egressd(stack, daemon):
    stack.write_secret("hidden", "from three of four")

    def seen_by(name):
        process = f"/proc/{stack.daemon_pid(name)}"
        return (os.readlink(f"{process}/ns/net"),
                os.path.exists(f"{process}/root/etc/cordon/secrets/hidden"))

    network, secret = seen_by(daemon)
    egress_network, egress_secret = seen_by("egressd")
    assert egress_secret and not secret and network != egress_network


def test_backup_and_restore_as_the_manual_gives_them(fresh_stack):
    section = MANUAL.partition("## Backup and restore")[2]
    backup, restore, around_a_snapshot = re.findall(r"```sh\n(.*?)```",
                                                    section.replace("sudo ", ""), re.DOTALL)
    with fresh_stack.client() as client:
        kept = client.put("kept.txt", "before the backup")
        fresh_stack.inside("sh", "-ec", backup)
        client.call("delete_file", file_id=kept)
        later = client.put("later.txt", "after the backup")
        fresh_stack.inside("sh", "-ec", restore)
        fresh_stack.inside("sh", "-ec", around_a_snapshot)
        job = client.run("cat /work/input/kept.txt", language="bash", inputs=[kept])
        assert job["stdout"] == "before the backup"
        assert client.call("read_file", file_id=later)["error"]["code"] == "not_found"


def test_completion_offers_commands_subcommands_and_options(stack):
    def complete(*words):
        script = ('. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _cordon cordon; '
                  'echo "${COMPREPLY[@]}"')
        return subprocess.check_output(
            ["bash", "-c", script, TOP / "cli/completion.bash", "cordon", *words],
            env=stack.env, text=True).split()

    assert complete("do") == ["doctor"]
    assert complete("workspaces", "r") == ["rm"] and complete("key", "r") == ["revoke"]
    assert complete("workspaces", "rm", "--a") == ["--all"]
    assert complete("policy", "re") == ["reload"]
    assert complete("image", "r") == ["rollback", "rm"]
    assert complete("image", "build", "--pro") == ["--promote", "--promote-as"]
    assert complete("run", "script.py", "--work") == ["--workspace"]
