"""Who is admitted, what each caller can reach, and whose job runs next."""

import json

import pytest
from harness import RpcError

SLEEP = {"code": "sleep 600", "language": "bash"}


def call_in(client, workspace, tool, **arguments):
    result = client.request("tools/call", name=tool, arguments=arguments,
                            _meta={"cordon/workspace": workspace})
    return json.loads(result["content"][0]["text"])


@pytest.mark.parametrize("apart_by", ["user", "workspace"])
def test_others_files_and_jobs_are_as_good_as_unknown(tenant, apart_by):
    first = tenant()
    owner = first.client("--workspace", "a")
    other = (tenant().client("--workspace", "a") if apart_by == "user"
             else first.client("--workspace", "b"))
    file_id, job_id = owner.put("mine.txt", "private"), owner.start(**SLEEP)

    def attempts(file_id, job_id):
        with pytest.raises(RpcError) as resource:
            other.request("resources/read", uri=f"cordon://files/{file_id}")
        answers = [other.call("read_file", file_id=file_id),
                   other.call("delete_file", file_id=file_id),
                   other.call("run_code", code="", inputs=[file_id]),
                   other.call("get_job", job_id=job_id),
                   other.call("cancel_job", job_id=job_id)]
        assert {answer["error"]["code"] for answer in answers} == {"not_found"}
        said = json.dumps([*answers, resource.value.message])
        return said.replace(file_id, "ID").replace(job_id, "ID")

    assert attempts(file_id, job_id) == attempts("e" * 32, "f" * 32)
    assert other.call("list_files") == {"files": []}
    assert other.request("resources/list") == {"resources": []}
    assert owner.read(file_id) == b"private"
    assert owner.call("get_job", job_id=job_id, wait_seconds=0.2)["status"] in ("queued", "running")
    owner.call("cancel_job", job_id=job_id)


def test_a_stranger_is_told_the_remedy_and_the_group_admits(stack):
    uid = stack.unused_uid()
    with stack.client(uid=uid) as stranger:
        error = stranger.call("list_files")["error"]
        assert error["code"] == "access_denied" and "adduser USER cordon" in error["message"]
    with stack.client(uid=uid, groups=[stack.id_of("group", "cordon")]) as member:
        assert member.call("list_files") == {"files": []}


def test_a_group_shares_a_tenant_and_two_claims_admit_to_neither(stack, tenant):
    gid = stack.unused_uid()
    team, loner = tenant(f"groups = [{gid}]"), tenant()
    file_id = team.client().put("ours.txt", "shared")
    with stack.client(uid=stack.unused_uid(), groups=[gid]) as colleague:
        assert colleague.read(file_id) == b"shared"
    error = loner.client(groups=[gid]).call("list_files")["error"]
    assert error["code"] == "access_denied"
    assert team.name in error["message"] and loner.name in error["message"]


def test_a_reload_binds_open_connections(stack, tenant):
    user = tenant()
    client = user.client()
    assert client.call("list_files") == {"files": []}
    user.set_policy('require_workspace = true\nlimits.request = "1KiB"')
    assert "workspace" in client.call("list_files")["error"]["message"]
    assert call_in(client, "w", "list_files") == {"files": []}
    assert call_in(client, "w", "put_file", name="a", content="x" * 1024)["error"]["code"] \
        == "too_large"
    stack.write_policy(user.policy_file, None)
    assert call_in(client, "w", "list_files")["error"]["code"] == "access_denied"


def test_a_flooding_workspace_is_busy_and_its_neighbour_goes_next(tenant):
    client = tenant("[limits]\nconcurrent_jobs = 1\nqueued_jobs = 3").client()
    flood = [call_in(client, "flood", "run_code", wait_seconds=0, **SLEEP) for _ in range(5)]
    assert flood.pop()["error"]["code"] == "busy"
    neighbour = call_in(client, "quiet", "run_code", code="6 * 7", wait_seconds=0)
    assert neighbour["status"] == "queued"

    assert call_in(client, "flood", "cancel_job", job_id=flood[0]["job_id"])["job_id"]
    assert call_in(client, "quiet", "get_job", job_id=neighbour["job_id"])["value"] == "42"
    for job in reversed(flood):
        assert call_in(client, "flood", "cancel_job", job_id=job["job_id"])["status"] == "cancelled"


def test_a_tenant_that_floods_the_host_delays_another_by_one_job(fresh_stack):
    fresh_stack.write_policy("defaults.toml", "[host]\nconcurrent_jobs = 2\nqueued_jobs = 8")
    flooder = fresh_stack.tenant("[limits]\ncpus = 0.2\nprocesses = 16")
    with flooder.client() as noisy, fresh_stack.client() as quiet:
        burn = "import os\nwhile True:\n try: os.fork()\n except OSError: pass"
        flood = [noisy.call("run_code", code=burn, wait_seconds=0) for _ in range(11)]
        assert flood.pop()["error"]["code"] == "busy"
        job_id = quiet.start("6 * 7")
        assert quiet.call("get_job", job_id=job_id, wait_seconds=0.2)["status"] == "queued"
        noisy.call("cancel_job", job_id=flood[0]["job_id"])
        assert quiet.finish(job_id)["value"] == "42"
        assert noisy.call("get_job", job_id=flood[3]["job_id"], wait_seconds=0)["status"] \
            == "queued"


def test_the_rate_of_jobs_is_limited(tenant):
    client = tenant("limits.jobs_per_minute = 2").client()
    client.start("1")
    client.start("2")
    error = client.call("run_code", code="3")["error"]
    assert error["code"] == "busy" and "jobs_per_minute" in error["message"]
