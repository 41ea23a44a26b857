"""One caller's mix of requests. Each goes through HAProxy or straight to some host."""

import collections
import random
import time
import traceback

from ledger import File, Job, NoAnswer, call, send, sha256

DIGEST = """\
import hashlib
with open("digest.txt", "w") as output:
    print({token!r}, hashlib.sha256(open("/work/input/in", "rb").read()).hexdigest(), file=output)
"""
STEP = """\
counter, steps = globals().get("counter", 0) + 1, [*globals().get("steps", []), {token!r}]
print(counter)
"""
SESSION = "counting"


class Load:
    def __init__(self, cluster, witness, ledger, seed):
        self.cluster, self.witness, self.ledger = cluster, witness, ledger
        self.seed = seed
        self.answered, self.unanswered = collections.Counter(), collections.Counter()
        self.wrong = []

    def run(self, stop):
        weights = {self.upload: 4, self.read: 5, self.delete: 2, self.job: 3, self.step: 3,
                   self.cancel: 1, self.recall: 2}
        order = random.Random(self.seed)
        while not stop.wait(order.uniform(0, 0.4)):
            [request] = order.choices(list(weights), list(weights.values()))
            try:
                # Its own numbers, so that a failure does not change the requests that follow.
                if request(random.Random(order.random())) is not False:
                    self.answered[request.__name__] += 1
            except NoAnswer:
                self.unanswered[request.__name__] += 1
            except Exception:
                self.wrong.append(f"{time.strftime('%X')} {traceback.format_exc()}")

    def caller(self, draw):
        way = draw.choice([self.cluster, self.cluster, *self.cluster.hosts])
        return way.caller(self.ledger.workspace)

    def submit(self, caller, job, code, **arguments):
        self.ledger.jobs.append(job)
        answer = call(caller, "run_code", code=code, wait_seconds=0, **arguments)
        assert "job_id" in answer, answer
        job.id = answer["job_id"]
        self.ledger.note(job, answer)
        return job

    def start_sleeper(self, caller, seconds):
        token, code = self.witness.watch()
        code += f"import time; time.sleep({seconds}); open('a.txt', 'w').write({token!r})"
        return self.submit(caller, Job(token, token.encode()), code)

    def _recent(self, draw, things):
        """Those are the ones that other callers are busy with too."""
        return draw.choice(things[-draw.choice([4, len(things)]):]) if things else None

    def _file(self, draw, condition=lambda file: True):
        return self._recent(draw, list(filter(condition, list(self.ledger.files.values()))))

    # The requests. One that finds nothing to ask about returns False.

    def upload(self, draw):
        # Some contents recur, so that one is deleted while another file has it or brings it back.
        source = random.Random(draw.randrange(4)) if draw.random() < 0.3 else draw
        content = source.randbytes(source.choices([40, 100_000, 20_000_000], [60, 40, 1])[0])
        response = send(self.caller(draw), "PUT", "/files?name=data.bin", content)
        assert response.status == 200 and response.json["sha256"] == sha256(content), response.body
        file = File(response.json["file_id"], sha256(content), is_input=draw.random() < 0.3)
        self.ledger.files[file.id] = file

    def read(self, draw):
        if not (file := self._file(draw)):
            return False
        self.ledger.read_back(self.caller(draw), file)

    def delete(self, draw):
        file = self._file(draw, lambda file: file.state == "kept" and not file.is_input)
        if not file or not self.ledger.claim_for_deletion(file):
            return False
        answer = call(self.caller(draw), "delete_file", file_id=file.id)
        assert answer.get("deleted"), (file, answer)
        file.state = "deleted"
        self.ledger.read_back(self.caller(draw), file)

    def job(self, draw):
        if not (file := self._file(draw, lambda file: file.is_input)):
            return False
        token, code = self.witness.watch()
        job = self.submit(self.caller(draw), Job(token, f"{token} {file.sha256}\n".encode()),
                          code + DIGEST.format(token=token), inputs=[f"{file.id}:in"])
        self.ledger.ask_about(self.caller(draw), job, wait_seconds=3)

    def step(self, draw):
        token, code = self.witness.watch()
        job = self.submit(self.caller(draw), Job(token, is_step=True),
                          code + STEP.format(token=token), session=SESSION)
        self.ledger.ask_about(self.caller(draw), job, wait_seconds=3)

    def cancel(self, draw):
        """It races with the job's start or its end."""
        job = self.start_sleeper(self.caller(draw), draw.choice([0, 0.3, 3]))
        time.sleep(draw.choice([0, 0.1, 0.4]))
        job.may_be_cancelled = True
        self.ledger.ask_about(self.caller(draw), job, "cancel_job")

    def recall(self, draw):
        if not (job := self._recent(draw, [job for job in self.ledger.jobs if job.id])):
            return False
        self.ledger.ask_about(self.caller(draw), job, wait_seconds=0)
