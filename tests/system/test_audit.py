"""The audit log says who did what, by id and hash, and shows when it was altered."""

import contextlib
import hashlib
import json
import sqlite3


def records(stack, *selection):
    return [json.loads(line) for line in
            stack.cordon("audit", "--json", *selection).stdout.splitlines()]


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def test_a_files_whole_life_is_recorded_without_names_or_content(stack, tenant):
    user = tenant()
    client = user.client("--workspace", "desk 1")
    stored = client.put("canary-name.txt", "canary-content")
    code = "cat /work/input/* | tee canary-output.txt; ln -s a canary-link # canary-code"
    job = client.run(code, language="bash", inputs=[stored])
    artifact = job["artifacts"][0]["file_id"]
    client.read(artifact)
    client.call("delete_file", file_id=stored)

    log = records(stack, "--tenant", user.name)
    assert [(record["event"], record["details"].get("file")) for record in log] == [
        ("file_stored", stored), ("job_created", None), ("job_input", stored),
        ("file_stored", artifact), ("output_rejected", None), ("job_ended", None),
        ("file_read", artifact), ("file_deleted", stored)]
    assert {(record["uid"], record["workspace"]) for record in log} == {(user.uid, "desk 1")}
    assert log[0]["details"]["sha256"] == sha256("canary-content")
    assert log[1]["details"]["code_sha256"] == sha256(code)
    assert log[4]["details"]["reason"] == "link"
    assert log[5]["details"]["status"] == "artifact_rejected"
    assert records(stack, "--job", job["job_id"]) == log[1:6]
    assert "canary-" not in stack.cordon("audit").stdout + stack.journal()


def test_records_are_selected_by_time(stack, tenant):
    user = tenant()
    user.client().put("a.txt", "")
    [record] = records(stack, "--tenant", user.name)
    for since in ("1h", "2 days", "2020-03-01", "2020-03-01 14:00", record["time"]):
        assert records(stack, "--tenant", user.name, "--since", since) == [record]
    assert records(stack, "--tenant", user.name, "--since", "2999-01-01T00:00:00+02:00") == []
    assert stack.cordon("audit", "--since", "then", check=False).returncode == 2
    assert user.cordon("audit", check=False).returncode == 1


ALTERATIONS = {
    "UPDATE audit SET uid = 7 WHERE number = 2": "record 2 was changed",
    "UPDATE audit SET details = details || ' a=b' WHERE number = 3": "record 3 was changed",
    "DELETE FROM audit WHERE number = 1": "record 1 is missing",
    "DELETE FROM audit WHERE number = 2": "record 2 is missing",
    "DELETE FROM audit WHERE number = 3": "record 3 is missing",
    "DELETE FROM audit": "record 1 is missing",
    "DELETE FROM audit_heads": "the note of the chain's end is missing",
}


def test_verify_finds_a_changed_or_removed_record(fresh_stack):
    with fresh_stack.client() as client:
        for name in "abc":
            client.put(name, "")
    path = fresh_stack.state_dir / "store.db"
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
        for table in ("audit", "audit_heads"):
            database.execute(f"CREATE TEMP TABLE sound_{table} AS SELECT * FROM {table}")
        for alteration, problem in ALTERATIONS.items():
            fresh_stack.cordon("audit", "verify")
            database.execute(alteration)
            result = fresh_stack.cordon("audit", "verify", "--json", check=False)
            assert result.returncode == 1, alteration
            assert json.loads(result.stdout)["chains"][0]["problem"] == problem
            for table in ("audit", "audit_heads"):
                database.execute(f"REPLACE INTO {table} SELECT * FROM sound_{table}")
