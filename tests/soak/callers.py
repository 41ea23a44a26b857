"""The load: callers who each know what every one of their requests must answer."""

import collections
import hashlib
import http.client
import json
import time

from harness import Gateway
from harness.jobs import limits_hit

SUM = """
import pandas as pd
table = pd.read_csv("/work/input/in.csv")
table.groupby("key", as_index=False)["amount"].sum().to_csv("sums.csv", index=False)
"""
LEAN_SUM = """
sums = {}
for line in list(open("/work/input/in.csv"))[1:]:
    key, amount = line.split(",")
    sums[key] = sums.get(key, 0) + int(amount)
with open("sums.csv", "w") as out:
    print("key,amount", *(f"{key},{sums[key]}" for key in sorted(sums)), sep="\\n", file=out)
"""
MARKED_ENVIRONMENT = "echo $(ls -A /tmp /dev/shm . | wc -w) {mark}; touch /tmp/mark /dev/shm/mark"
COUNT = "counted = globals().get('counted', 0) + 1; print(counted)"
SPILL = "stat -f -c %T /tmp; ls -A /tmp; yes {mark} | head -n 9999 > /tmp/a; uniq /tmp/a > a.txt"
UNLISTED_HOST = "curl -s https://unlisted.test/ > /dev/null; true"


class Setback(Exception):
    """An answer that says that Cordon failed. It is right only during a fault that explains it."""


class Caller:
    def __init__(self, tenant, workspace, chance, faults):
        self.tenant, self.workspace, self.chance, self.faults = tenant, workspace, chance, faults
        self.client = self.connect()
        self.counted = range(1)  # what its session may have reached
        self.files = {}  # each acknowledged id, with the hash of what it must hold
        self.statuses = {}  # each job id that was returned, with its final status once told
        self.tally = collections.Counter()
        self.wrong = []
        self.mix = {self.analyse: 30, self.compute: 20, self.shell: 24, self.fail: 3,
                    self.smuggle: 4, self.overfill: 3, self.overfork: 2, self.overrun: 2,
                    self.overallocate: 1, self.cancel: 5, self.hang_up: 2, self.delete: 2,
                    self.step: 10, self.spill: 1,
                    self.reach_out: 0 if tenant.is_lean else 2}

    def connect(self):
        return self.tenant.client("--workspace", self.workspace)

    def ask(self, tool, **arguments):
        return self.client.call(tool, **arguments)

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
        answer = self.ask(tool, **arguments)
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
        (made,) = self.run(LEAN_SUM if self.tenant.is_lean else SUM, inputs=[upload])["artifacts"]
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

    def step(self):
        """One whose answer a fault has cost may have been saved, or not."""
        self.counted = range(self.counted.start, self.counted.stop + 1)
        job = self.run(COUNT, session="counting")
        counted = int(job["stdout"])
        assert counted in self.counted[1:], (self.counted, job)
        if not job["session"].get("saved", True):
            raise Setback(job)
        self.counted = range(counted, counted + 1)

    def spill(self):
        mark = self.chance.getrandbits(60)
        job = self.run(SPILL.format(mark=mark), language="bash", size="on-disk")
        assert job["stdout"] == "ext2/ext3\n", job  # and no earlier job's file
        self.acknowledge(job["artifacts"][0], f"{mark}\n")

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
            answer = self.ask("read_file", file_id=file_id)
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


class RemoteCaller(Caller):
    """The same mix through the gateway, and its own way for files."""

    def connect(self):
        gateway = Gateway(self.tenant.stack)
        return gateway.caller(gateway.key(self.tenant.name, self.workspace))

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.mix[self.transfer] = 5

    def send(self, *request):
        try:
            response = self.client.http(*request)
        except (OSError, http.client.HTTPException) as error:
            raise Setback(repr(error)) from None
        if response.status == 503:
            raise Setback(response.body)
        assert response.status == 200, (response.status, response.body)
        return response

    def ask(self, tool, **arguments):
        message, headers = self.client.message("tools/call", name=tool, arguments=arguments)
        reply = self.send("POST", "/mcp", json.dumps(message), headers).json
        assert "result" in reply, reply
        return json.loads(reply["result"]["content"][0]["text"])

    def transfer(self):
        text = f"{self.chance.getrandbits(60)}\n" * self.chance.choice([1, 10, 5000])
        file_id = self.acknowledge(self.send("PUT", "/files?name=a.txt", text).json, text)
        assert self.send("GET", f"/files/{file_id}").body.decode() == text

    def hang_up(self):
        message, headers = self.client.message(
            "tools/call", name="run_code", arguments={"code": "sleep 600", "language": "bash"})
        connection = self.client.gateway.connect()
        try:
            connection.request("POST", "/mcp", json.dumps(message), headers)
            time.sleep(self.chance.uniform(0, 0.2))
        except OSError as error:
            raise Setback(repr(error)) from None
        finally:
            connection.close()
