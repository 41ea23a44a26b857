"""A small MCP client over the standard streams of `cordon mcp`."""

import base64
import contextlib
import itertools
import json
import queue
import subprocess
import threading
import time

from .wait import TIMEOUT


class RpcError(Exception):
    """A JSON-RPC error, as opposed to a tool's refusal."""

    def __init__(self, error):
        super().__init__(error)
        self.code = error["code"]
        self.message = error["message"]


class Client:
    def __init__(self, process, version="2025-06-18"):
        """With version=None nothing is sent, so that a test can open the session itself."""
        self.process = process
        self.unclaimed = []  # notifications, and replies that nobody has asked for yet
        self._ids = itertools.count(1)
        self._lines = queue.SimpleQueue()
        threading.Thread(target=self._pump, daemon=True).start()
        if version:
            self.server = self.request("initialize", protocolVersion=version, capabilities={},
                                       clientInfo={"name": "tests", "version": "0"})
            self.notify("notifications/initialized")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _pump(self):
        with contextlib.suppress(ConnectionResetError), self.process.stdout as lines:
            for line in lines:
                self._lines.put(line)
        self._lines.put(b"")

    def close(self):
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.close()
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()

    # Lines and messages.

    def send_line(self, line):
        self.process.stdin.write((line if isinstance(line, bytes) else line.encode()) + b"\n")
        self.process.stdin.flush()

    def receive(self, timeout=TIMEOUT):
        """The next message, whatever it is."""
        try:
            line = self._lines.get(timeout=max(timeout, 0))
        except queue.Empty:
            raise TimeoutError("`cordon mcp` did not answer") from None
        if not line:
            self._lines.put(line)
            raise EOFError("`cordon mcp` closed its output")
        return json.loads(line)

    def notify(self, method, /, **params):
        self.send_line(json.dumps({"jsonrpc": "2.0", "method": method, "params": params}))

    def send(self, method, /, **params):
        """Sends a request without waiting. Returns its id, for reply()."""
        number = next(self._ids)
        message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
        self.send_line(json.dumps(message))
        return number

    def reply(self, number, timeout=TIMEOUT):
        """The result of that request. Raises RpcError for an error."""
        deadline = time.monotonic() + timeout
        message = next((m for m in self.unclaimed if m.get("id") == number), None)
        if message:
            self.unclaimed.remove(message)
        else:
            while (message := self.receive(deadline - time.monotonic())).get("id") != number:
                self.unclaimed.append(message)
        if "error" in message:
            raise RpcError(message["error"])
        return message["result"]

    def request(self, method, /, **params):
        return self.reply(self.send(method, **params))

    # Tools.

    def call_raw(self, tool, /, **arguments):
        """The whole MCP result: isError and every content block."""
        return self.request("tools/call", name=tool, arguments=arguments)

    def call(self, tool, /, **arguments):
        """The JSON object of the first content block: a file, a job or {"error": ...}."""
        return json.loads(self.call_raw(tool, **arguments)["content"][0]["text"])

    def put(self, name, content):
        """Stores text or bytes, and returns the file's id."""
        data = content if isinstance(content, bytes) else content.encode()
        file = self.call("put_file", name=name, content=base64.b64encode(data).decode(),
                         encoding="base64")
        assert "file_id" in file, file
        return file["file_id"]

    def read(self, file_id):
        """All of a file, as bytes."""
        parts, position = [], {"offset": 0}
        while True:
            page = self.call("read_file", file_id=file_id, **position)
            assert "content" in page, page
            decode = base64.b64decode if page["encoding"] == "base64" else str.encode
            parts.append(decode(page["content"]))
            if "next_offset" not in page:
                return b"".join(parts)
            position = {"offset": page["next_offset"]}

    def start(self, code, **arguments):
        """Submits a job and returns its id at once."""
        job = self.call("run_code", code=code, wait_seconds=0, **arguments)
        assert "job_id" in job, job
        return job["job_id"]

    def finish(self, job_id, timeout=TIMEOUT):
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            job = self.call("get_job", job_id=job_id, wait_seconds=10)
            if job.get("status") not in ("queued", "running"):
                return job
        raise TimeoutError(f"job {job_id} did not end")

    def run(self, code, **arguments):
        """Runs a job to its end. Returns the job, or the refusal."""
        job = self.call("run_code", code=code, **arguments)
        return self.finish(job["job_id"]) if job.get("status") in ("queued", "running") else job
