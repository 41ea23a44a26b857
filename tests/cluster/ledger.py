"""What the callers of one workspace were told, and the checks of each later answer against it."""

import dataclasses
import hashlib
import http.client
import json
import threading

UNFINISHED = ("queued", "running")


class NoAnswer(Exception):
    """The request may have taken effect or not. A fault explains this, and nothing else."""


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def send(caller, method, target, body=None, headers=None):
    try:
        response = caller.http(method, target, body, headers)
    except (OSError, http.client.HTTPException) as error:
        raise NoAnswer(repr(error)) from None
    if response.status in (502, 503, 504):
        raise NoAnswer(response.status, response.body)
    return response


def call(caller, tool, /, **arguments):
    message, headers = caller.message("tools/call", name=tool, arguments=arguments)
    response = send(caller, "POST", caller.path, json.dumps(message), headers)
    assert response.status == 200 and "result" in response.json, (response.status, response.body)
    answer = json.loads(response.json["result"]["content"][0]["text"])
    if answer.get("error", {}).get("code") in ("unavailable", "busy"):
        raise NoAnswer(answer)
    return answer


@dataclasses.dataclass
class File:
    id: str
    sha256: str
    is_input: bool = False  # and so never deleted
    state: str = "kept"  # then "deleting", and "deleted" once that was acknowledged


@dataclasses.dataclass
class Job:
    token: str
    output: bytes = None
    is_step: bool = False
    id: str = None  # unless it was never returned
    may_be_cancelled: bool = False
    ending: dict = None

    @property
    def is_saved(self):
        return self.ending["status"] == "ok" and self.ending["session"].get("saved", True)


class Ledger:
    def __init__(self, workspace):
        self.workspace = workspace
        self.files = {}
        self.jobs = []
        self._lock = threading.Lock()

    def claim_for_deletion(self, file):
        with self._lock:
            if file.state != "kept":
                return False
            file.state = "deleting"
            return True

    def read_back(self, caller, file):
        """Returns whether the file is there."""
        was_deleted = file.state == "deleted"
        response = send(caller, "GET", f"/files/{file.id}")
        if response.status == 404:
            assert file.state != "kept", f"{file} is lost"
            return False
        assert response.status == 200, (file, response.status, response.body)
        assert not was_deleted, f"{file} has returned"
        assert sha256(response.body) == file.sha256, f"{file} has other bytes"
        return True

    def ask_about(self, caller, job, tool="get_job", **arguments):
        had_ended = job.ending is not None
        answer = call(caller, tool, job_id=job.id, **arguments)
        assert "status" in answer, f"{job} is lost: {answer}"
        assert not (had_ended and answer["status"] in UNFINISHED), f"{job} goes on: {answer}"
        self.note(job, answer)

    def note(self, job, answer):
        if answer["status"] in UNFINISHED:
            return
        with self._lock:
            if not job.ending:
                job.ending = answer
                for file in answer["artifacts"]:
                    self.files[file["file_id"]] = File(file["file_id"], file["sha256"])
        # An artifact that was deleted is left out.
        artifacts = [file for file in job.ending["artifacts"]
                     if file in answer["artifacts"] or self.files[file["file_id"]].state == "kept"]
        assert answer == job.ending | {"artifacts": artifacts}, f"{job} has ended anew: {answer}"
        allowed = ["ok", "sandbox_error", *(["cancelled"] if job.may_be_cancelled else [])]
        assert answer["status"] in allowed, job
        expected = [sha256(job.output)] if job.output and answer["status"] == "ok" else []
        assert [file["sha256"] for file in job.ending["artifacts"]] == expected, job
