"""An S3 server of small objects, which can have the flaws that real ones have had."""

import hashlib
import http.server
import threading
import urllib.parse

from .network import Network


class _Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def log_message(self, *_):
        pass

    def parse_request(self):
        is_sound = super().parse_request()
        url = urllib.parse.urlsplit(self.path)
        self.key = url.path.removeprefix("/test").lstrip("/")
        self.query = dict(urllib.parse.parse_qsl(url.query))
        return is_sound

    def etag(self, key):
        content = self.server.objects.get(key)
        return None if content is None else f'"{hashlib.md5(content).hexdigest()}"'

    def answer(self, status, body=b"", etag=None):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        if etag:
            self.send_header("ETag", etag)
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        with self.server.lock:
            etag = self.etag(self.key)
            if not self.key:
                self.answer(200, ("<ListBucketResult>%s</ListBucketResult>" % "".join(
                    f"<Contents><Key>{key}</Key><ETag>{self.etag(key)}</ETag></Contents>"
                    for key in sorted(self.server.objects) if self.server.flaw != "listing"
                    and key.startswith(self.query.get("prefix", "")))).encode())
            elif not etag:
                self.answer(404, b"<Error><Code>NoSuchKey</Code></Error>")
            elif etag == self.headers["If-None-Match"]:
                self.answer(304)
            else:
                self.answer(200, self.server.objects[self.key], etag)

    def may_write(self):
        etag, flaw = self.etag(self.key), self.server.flaw
        return ((flaw == "If-None-Match" or not (self.headers["If-None-Match"] and etag))
                and (flaw == "If-Match" or self.headers["If-Match"] in (None, etag)))

    def do_PUT(self):
        content = self.rfile.read(int(self.headers["Content-Length"]))
        with self.server.lock:
            if not self.may_write():
                return self.answer(412, b"<Error><Code>PreconditionFailed</Code></Error>")
            if self.server.flaw == "race":  # lets another writer in between the check and the write
                self.server.lock.notify_all()
                self.server.lock.wait(1)
            self.server.objects[self.key] = content
            self.answer(200, etag=self.etag(self.key))

    def do_DELETE(self):
        with self.server.lock:
            self.server.objects.pop(self.key, None)
        self.answer(204)


class MockS3(http.server.ThreadingHTTPServer):
    """Has the bucket "test", in a stack's network.

    `flaw` is None, "race", "listing", or the name of a condition to ignore.
    """
    request_queue_size = 64

    def __init__(self, stack):
        with Network(stack.pid).joined():
            super().__init__(("127.0.0.1", 0), _Handler)
        self.endpoint = "http://%s:%d" % self.server_address
        self.objects, self.flaw, self.lock = {}, None, threading.Condition()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()
