"""A caller outside the machine, who remembers all that it was told."""

import collections
import hashlib

UNFINISHED = ("queued", "running")
# Each run says something of its own, by which a second run would be known.
ANNOUNCE = "cat /proc/sys/kernel/random/uuid; "
COUNT = "echo >> /mnt/data/steps.txt; wc -l < /mnt/data/steps.txt"


def sha256(content):
    return hashlib.sha256(content).hexdigest()


class Caller:
    def __init__(self, workspace, chance):
        self.workspace, self.chance, self.client = workspace, chance, None
        self.files = {}  # by id, the hash; None once it is deleted
        self.jobs = {}  # by id, the last answer
        self.unchecked = set()  # of both
        self.counted = range(1)  # what its session may have reached
        self.tally = collections.Counter()

    def work(self):
        """Until the power goes."""
        mix = {self.upload: 8, self.delete: 2, self.copy: 3, self.step: 2, self.watch: 2}
        try:
            while True:
                (action,) = self.chance.choices(list(mix), mix.values())
                action()
        except (EOFError, OSError):
            pass

    def note_file(self, file_id, digest):
        self.files[file_id] = digest
        self.unchecked.add(file_id)

    def ask(self, tool, **arguments):
        job = self.client.call(tool, **arguments)
        assert "job_id" in job, f"{tool} {arguments}: {job}"
        before = self.jobs.get(job["job_id"], {"status": "queued"})
        if before["status"] not in UNFINISHED:
            assert all(job[key] == before[key] for key in ("status", "stdout")), (before, job)
        else:
            for file in job.get("artifacts", []):
                self.note_file(file["file_id"], file["sha256"])
        if before["status"] == "running":
            said, says = before.get("stdout", ""), job.get("stdout", "")
            assert job["status"] != "queued" and (says.startswith(said) or not says), (
                f"it ran twice: {before}, and then {job}")
        self.jobs[job["job_id"]] = job
        self.unchecked.add(job["job_id"])
        return job

    def start(self, code, **arguments):
        return self.ask("run_code", code=ANNOUNCE + code, language="bash", wait_seconds=0,
                        **arguments)

    def finish(self, job):
        while job["status"] in UNFINISHED:
            job = self.ask("get_job", job_id=job["job_id"], wait_seconds=1)
        return job

    # The mix.

    def upload(self):
        content = self.chance.randbytes(self.chance.choice([20, 2000, 30_000])).hex().encode()
        file_id = self.client.put("a.txt", content)
        self.note_file(file_id, sha256(content))
        return file_id

    def delete(self):
        if kept := [file_id for file_id, digest in self.files.items() if digest]:
            file_id = self.chance.choice(kept[-20:])
            del self.files[file_id]  # with no answer, it may be there or not
            answer = self.client.call("delete_file", file_id=file_id)
            assert answer.get("deleted"), answer
            self.note_file(file_id, None)

    def copy(self):
        file_id = self.upload()
        job = self.finish(self.start("tr a-f A-F < /work/input/a.txt > b.txt", inputs=[file_id]))
        assert job["status"] == "ok" and len(job["artifacts"]) == 1, job

    def step(self):
        self.counted = range(self.counted.start, self.counted.stop + 1)
        job = self.finish(self.start(COUNT, session="counting"))
        assert job["status"] == "ok" and job["session"].get("saved", True), job
        counted = int(job["stdout"].split()[1])
        assert counted in self.counted[1:], f"the session is at {counted}, not in {self.counted}"
        self.counted = range(counted, counted + 1)

    def watch(self):
        job = self.finish(self.start("sleep 1"))
        assert job["status"] == "ok", job

    # After a boot.

    def check(self, ids):
        for job_id in ids & self.jobs.keys():
            was = self.jobs[job_id]["status"]
            job = self.finish(self.ask("get_job", job_id=job_id, wait_seconds=0))
            assert job["status"] in ("ok", "sandbox_error"), job
            if was in UNFINISHED:
                self.tally[f"last seen {was}, and after the cut {job['status']}"] += 1
        for file_id in (ids | self.unchecked) & self.files.keys():
            if self.files[file_id]:
                assert sha256(self.client.read(file_id)) == self.files[file_id], file_id
            else:
                answer = self.client.call("read_file", file_id=file_id)
                assert answer.get("error", {}).get("code") == "not_found", f"{file_id} is back"
        self.unchecked.clear()
