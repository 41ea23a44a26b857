"""The load: callers who each know what every one of their requests must answer."""

import collections
import hashlib
import time

from harness.jobs import limits_hit

SUM = """
import pandas as pd
table = pd.read_csv("/work/input/in.csv")
table.groupby("key", as_index=False)["amount"].sum().to_csv("sums.csv", index=False)
"""
MARKED_ENVIRONMENT = "echo $(ls -A /tmp /dev/shm . | wc -w) {mark}; touch /tmp/mark /dev/shm/mark"
UNLISTED_HOST = "curl -s https://unlisted.test/ > /dev/null; true"


class Setback(Exception):
    """An answer that says that Cordon failed. It is right only during a fault that explains it."""


class Caller:
    def __init__(self, tenant, workspace, chance, faults):
        self.tenant, self.workspace, self.chance, self.faults = tenant, workspace, chance, faults
        self.client = tenant.client("--workspace", workspace)
        self.files = {}  # each acknowledged id, with the hash of what it must hold
        self.statuses = {}  # each job id that was returned, with its final status once told
        self.tally = collections.Counter()
        self.wrong = []
        self.mix = {self.analyse: 30, self.compute: 20, self.shell: 24, self.fail: 3,
                    self.smuggle: 4, self.overfill: 3, self.overfork: 2, self.overrun: 2,
                    self.overallocate: 1, self.cancel: 5, self.hang_up: 2, self.delete: 2,
                    self.reach_out: 2 if tenant.has_egress else 0}

    def act(self):
        (action,) = self.chance.choices(list(self.mix), self.mix.values())
        started = time.monotonic()
        try:
            action()
            self.tally[action.__name__] += 1
        except Setback as setback:
            if self.faults.explain(started):
                self.tally["setbacks"] += 1
            else:
                self.wrong.append(f"{action.__name__}, with no fault to explain it: {setback}")
            time.sleep(0.05)
        except AssertionError as error:
            self.wrong.append(f"{action.__name__}: {error}")

    def call(self, tool, **arguments):
        answer = self.client.call(tool, **arguments)
        if "job_id" in answer:
            ended = answer["status"] not in ("queued", "running")
            self.statuses[answer["job_id"]] = answer["status"] if ended else None
        crashed = any(held["reason"] == "inspection_failed" for held in answer.get("rejected", []))
        if crashed or answer.get("status") == "sandbox_error":
            raise Setback(answer)
        if "error" in answer:
            assert answer["error"]["code"] == "unavailable", answer
            raise Setback(answer)
        return answer

    def run(self, code, status="ok", **arguments):
        job = self.call("run_code", code=code, **arguments)
        while job["status"] in ("queued", "running"):
            job = self.call("get_job", job_id=job["job_id"])
        assert job["status"] == status, job
        return job

    def acknowledge(self, file, text):
        self.files[file["file_id"]] = hashlib.sha256(text.encode()).hexdigest()
        assert file["sha256"] == self.files[file["file_id"]], file
        return file["file_id"]

    def break_limit(self, limit, status, code, **arguments):
        job = self.run(code, status, **arguments)
        assert limit in limits_hit(job) and not job["artifacts"], job

    # The mix.

    def analyse(self):
        rows = [(self.chance.choice("abc"), self.chance.randrange(10**6)) for _ in range(50)]
        text = "key,amount\n" + "".join(f"{key},{amount}\n" for key, amount in rows)
        upload = self.acknowledge(self.call("put_file", name="in.csv", content=text), text)
        (made,) = self.run(SUM, inputs=[upload])["artifacts"]
        self.acknowledge(made, "key,amount\n" + "".join(
            f"{key},{sum(amount for other, amount in rows if other == key)}\n"
            for key in sorted({key for key, _ in rows})))

    def compute(self):
        number = self.chance.getrandbits(60)
        job = self.run(f"print({number} + 1); {number} * 3")
        assert (job["stdout"], job["value"]) == (f"{number + 1}\n", str(number * 3)), job

    def shell(self):
        mark = self.chance.getrandbits(60)
        job = self.run(MARKED_ENVIRONMENT.format(mark=mark), language="bash")
        assert job["stdout"] == f"3 {mark}\n", job  # the three headings, and no earlier job's file

    def fail(self):
        code = self.chance.randrange(1, 100)
        assert self.run(f"exit {code}", "error", language="bash")["exit_code"] == code

    def smuggle(self):
        job = self.run("cp /usr/bin/true a.png; echo fine > b.txt", "artifact_rejected",
                       language="bash")
        assert [file["name"] for file in job["artifacts"]] == ["b.txt"], job
        self.acknowledge(job["artifacts"][0], "fine\n")

    def overfill(self):
        self.break_limit("output", "output_limit", "yes > a.txt; true", language="bash")

    def overfork(self):
        self.break_limit("processes", "error", "import os, time\nwhile os.fork(): pass\n"
                                               "time.sleep(600)")

    def overrun(self):
        self.break_limit("wall_time", "timeout", "setsid sleep 600 & trap '' TERM; sleep 600",
                         language="bash", timeout_seconds=0.2)

    def overallocate(self):
        self.break_limit("memory", "memory_limit", "b'x' * (200 << 20)")

    def reach_out(self):
        job = self.run(UNLISTED_HOST, language="bash")
        if not job.get("egress_denied"):
            raise Setback(job)
        assert job["egress_denied"][0]["host"].startswith("unlisted.test"), job

    def cancel(self):
        job = self.call("run_code", code="sleep 600", language="bash", wait_seconds=0)["job_id"]
        time.sleep(self.chance.uniform(0, 0.1))
        self.call("cancel_job", job_id=job)
        assert self.call("get_job", job_id=job)["status"] == "cancelled"

    def hang_up(self):
        with self.tenant.stack.client("--workspace", self.workspace, uid=self.tenant.uid) as other:
            other.send("tools/call", name="run_code",
                       arguments={"code": "sleep 600", "language": "bash"})
            time.sleep(self.chance.uniform(0, 0.2))
            other.process.kill()

    def delete(self):
        if self.files:
            file_id, _ = self.files.popitem()
            self.call("delete_file", file_id=file_id)
            answer = self.client.call("read_file", file_id=file_id)
            assert "error" in answer, answer

    # Afterwards, with no fault under way.

    def recheck(self):
        for file_id, digest in self.files.items():
            try:
                assert hashlib.sha256(self.client.read(file_id)).hexdigest() == digest, "changed"
            except AssertionError as error:
                self.wrong.append(f"lost the file {file_id}: {error}")
        for job_id, told in self.statuses.items():
            status = self.client.finish(job_id).get("status")
            if status is None or told not in (None, status):
                self.wrong.append(f"the job {job_id} was {told}, and is now {status}")
