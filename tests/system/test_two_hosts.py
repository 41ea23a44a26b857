"""Two hosts that share a bucket, behind HAProxy. tools/test-cluster has the rest."""

import uuid

from harness import Cluster, wait_until

SALES = b"region,amount\nnorth,3\nsouth,4\n"
TOTAL = """\
amounts = [int(line.split(",")[1]) for line in list(open("/work/input/sales.csv"))[1:]]
print(sum(amounts), file=open("total.txt", "w"), flush=True)
"""


def listed(caller):
    return {file["file_id"] for file in caller.call("list_files")["files"]}


def test_either_host_answers_for_everything_and_one_may_be_lost():
    workspace = uuid.uuid4().hex
    with Cluster() as cluster:
        first, second = (host.caller(workspace) for host in cluster.hosts)
        doomed = first.start("import time; print('started', flush=True); time.sleep(600)")

        sales = first.upload("sales.csv", SALES)["file_id"]
        assert listed(second) == {sales}
        assert second.read(sales) == SALES
        job = second.run(TOTAL, inputs=[sales])
        [total] = [file["file_id"] for file in job["artifacts"]]
        assert first.read(total) == b"7\n"

        assert first.run("n = 20", session="sums")["status"] == "ok"
        assert second.run("n += 1; n", session="sums")["value"] == "21"

        draft = first.put("draft.txt", "to be deleted")
        assert second.read(draft) == b"to be deleted"
        assert first.call("delete_file", file_id=draft)["deleted"]
        for caller in (second, first):
            assert caller.call("read_file", file_id=draft)["error"]["code"] == "not_found"
            assert listed(caller) == {sales, total}

        wait_until(lambda: first.call("get_job", job_id=doomed, wait_seconds=0).get("stdout"),
                   "the job to run")
        assert first.run("n *= 2", session="sums")["status"] == "ok"
        last = first.put("last.txt", "which only the lost host has seen")
        cluster.hosts[0].lose()

        anyone = cluster.caller(workspace)
        assert anyone.read(last) == b"which only the lost host has seen"
        assert listed(anyone) == {sales, total, last}
        assert (anyone.read(sales), anyone.read(total)) == (SALES, b"7\n")
        assert anyone.finish(job["job_id"]) == job
        assert anyone.run("n", session="sums")["value"] == "42"
        assert anyone.finish(doomed)["status"] == "sandbox_error"
        # Some of these are the lost host's by HAProxy's hash.
        assert [listed(cluster.caller()) for _ in range(16)] == [set()] * 16
