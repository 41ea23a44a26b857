"""The inspector as a process, and ClamAV's daemon beside it."""

import contextlib
import re
import subprocess
from pathlib import Path

from harness import wait_until


def test_the_waiting_inspector_is_confined_before_it_gets_a_file(stack, client):
    client.put("a.txt", "a")
    collectd = stack.daemon_pid("collectd")

    def confined_child():
        for pid in Path(f"/proc/{collectd}/task/{collectd}/children").read_text().split():
            with contextlib.suppress(OSError):
                status = Path(f"/proc/{pid}/status").read_text()
                if "State:\tS" in status and filters(pid) > filters(collectd):
                    return Path(f"/proc/{pid}")
        return None

    def filters(pid):
        status = Path(f"/proc/{pid}/status").read_text()
        return int(re.search(r"Seccomp_filters:\t(\d+)", status)[1])

    inspector = wait_until(confined_child, "a spare inspector")
    assert (inspector / "comm").read_text() == "cordon-inspect\n"
    assert "NoNewPrivs:\t1" in (inspector / "status").read_text()
    assert (inspector / "environ").read_bytes() == b""
    assert [entry.name for entry in (inspector / "fd").iterdir()] == ["0"]
    assert (inspector / "mem").stat().st_uid == 0  # as for every process that is not dumpable
    limits = " ".join((inspector / "limits").read_text().split())
    for name, most in {"data size": 512 << 20, "file size": 0, "core file size": 0,
                       "processes": 0, "open files": 8}.items():
        assert f"Max {name} {most} {most} " in limits


def test_clamd_scans_every_artifact_and_fails_closed(fresh_stack, open_dir):
    (open_dir / "made-up.ndb").write_text(f"Cordon.MadeUp:0:*:{b'made-up-signature'.hex()}\n")
    (open_dir / "clamd.conf").write_text(
        f"Foreground yes\nDatabaseDirectory {open_dir}\nTemporaryDirectory {open_dir}\n"
        "LocalSocket clamd.sock\nLocalSocketMode 666\nStreamMaxLength 1M\n")
    shared = fresh_stack.root / "run/cordon"
    fresh_stack.write_policy("defaults.toml", '[host]\nclamd = "/run/cordon/clamd.sock"\n')

    def outcome(client, code):
        job = client.run(code, language="bash")
        return {**{file["name"]: "published" for file in job.get("artifacts", [])},
                **{file["name"]: f"{file['reason']}: {file['detail']}"
                   for file in job.get("rejected", [])}}

    clamd = subprocess.Popen(["/usr/sbin/clamd", "-c", open_dir / "clamd.conf"], cwd=shared)
    try:
        wait_until((shared / "clamd.sock").exists, "clamd to listen")
        with fresh_stack.client() as client:
            files = outcome(client, """
                seq 100000 > clean.txt; : > empty.txt; seq 1000000 > large.txt
                (seq 100000; echo made-up-signature) > marked.txt
            """)
            assert files["clean.txt"] == files["empty.txt"] == "published"
            assert files["marked.txt"].startswith("malware: ClamAV found Cordon.MadeUp")
            assert files["large.txt"].startswith("scanner_unavailable: It is over a size limit")

            clamd.kill()
            clamd.wait()
            assert outcome(client, "echo a > a.txt")["a.txt"].startswith("scanner_unavailable")
    finally:
        clamd.kill()
        clamd.wait()
