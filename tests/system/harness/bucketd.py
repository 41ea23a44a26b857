"""Speaks common/protocol/bucket.hpp and batch.hpp to a stack's bucketd, as collectd does."""

import os
import socket
import struct

from .wait import TIMEOUT


class Refused(Exception):
    pass


def _text(text):
    return struct.pack("Q", len(text.encode())) + text.encode()


class _Reply:
    def __init__(self, body, files):
        self.body, self.files = body, files

    def take(self, size):
        taken, self.body = self.body[:size], self.body[size:]
        return taken

    def count(self):
        return struct.unpack("Q", self.take(8))[0]

    def text(self):
        return self.take(self.count()).decode()

    def etag(self):
        return self.text() if self.take(1)[0] else None


def configure_bucket(stack, endpoint, key_id="test", secret="test", more=""):
    """Of the daemons, only bucketd hears of it."""
    stack.write_policy("defaults.toml", f'[bucket]\nendpoint = "{endpoint}"\nname = "test"\n{more}',
                       reload=False)
    for name, group, text in (
            ("key", "cordon-collect", "7" * 64),
            ("credentials", "cordon-bucket",
             f"aws_access_key_id = {key_id}\naws_secret_access_key = {secret}\n")):
        path = stack.policy_dir / "bucket" / name
        path.write_text(text)
        path.chmod(0o640)
        os.chown(path, 0, stack.id_of("group", group))
    stack.systemctl("restart", "cordon-bucketd")


class Bucketd:
    def __init__(self, stack):
        self.stack = stack
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.socket.settimeout(TIMEOUT)
        self.socket.connect(str(stack.run_dir / "bucket.sock"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.close()

    def ask(self, kind, body=b"", content=None):
        with open(os.memfd_create("content"), "wb", buffering=0) as file:
            file.write(content or b"")
            socket.send_fds(self.socket, [self.stack.header(kind) + body],
                            [] if content is None else [file.fileno()])
        packet, descriptors, _, _ = socket.recv_fds(self.socket, 1 << 16, 2)
        files = [os.pread(number, os.fstat(number).st_size, 0) for number in descriptors]
        for number in descriptors:
            os.close(number)
        kind, _, is_in_file, _ = struct.unpack_from("IIHH", packet)
        reply = _Reply(files.pop() if is_in_file else packet[12:], files)
        if kind:
            raise Refused(f"{reply.text()}: {reply.text()}")
        return reply

    def put(self, key, content, replaces=None):
        condition = b"\0" if replaces is None else b"\1" + _text(replaces)
        return self.ask(1000, _text(key) + condition, content).etag()

    def get(self, key, unless="", offset=0, length=0):
        """The state, the ETag and the content."""
        reply = self.ask(1001, _text(key) + _text(unless) + struct.pack("QQ", offset, length))
        state = ["found", "unchanged", "missing"][reply.take(1)[0]]
        return state, reply.text(), reply.files[0] if reply.files else None

    def delete(self, key):
        self.ask(1002, _text(key))

    def list(self, prefix):
        objects, start = [], ""
        while True:
            reply = self.ask(1003, _text(prefix) + _text(start))
            objects += [(reply.text(), reply.text()) for _ in range(reply.count())]
            if not (start := reply.text()):
                return objects

    def put_parts(self, key, parts, finish=True):
        upload = self.ask(1004, _text(key)).body
        etags = [self.ask(1005, upload + struct.pack("I", number), part).etag()
                 for number, part in enumerate(parts, 1)]
        if finish:
            self.ask(1006, upload + struct.pack("Q", len(etags)) + b"".join(map(_text, etags)))
        else:
            self.ask(1007, upload)

    def submit(self, job, cpus, memory):
        self.ask(1020, job.encode() + struct.pack("QQQ", cpus, memory, 60))

    def queue(self):
        reply = self.ask(1021)
        return [(reply.take(32).decode(), ["unfinished", "cancelled", "ended"][reply.take(1)[0]],
                 reply.text()) for _ in range(reply.count())]

    def cancel(self, job):
        self.ask(1022, job.encode())
