"""The S3 server of a stack or a cluster, reached behind Cordon's back."""

import contextlib
import re
import socket
import subprocess
import threading
import tomllib
import urllib.parse
from xml.etree import ElementTree

from .network import Network
from .wait import TIMEOUT, wait_until


class S3:
    """Keys are whole ones, within the bucket."""

    def __init__(self, stack):
        self._stack = stack
        bucket = tomllib.loads((stack.directory / "bucket.toml").read_text())["bucket"]
        self.endpoint, self.bucket = bucket["endpoint"], bucket["name"]
        self.address = urllib.parse.urlsplit(self.endpoint)

    def request(self, method, key="", body=None, query=None):
        """The status and the body. The status is 0 if the server does not answer."""
        # curl 7.88 signs a query as it is given, so it must be sorted and fully escaped.
        pairs = urllib.parse.urlencode(sorted((query or {}).items()), quote_via=urllib.parse.quote)
        url = f"{self.endpoint}/{self.bucket}/{urllib.parse.quote(key)}{pairs and '?'}{pairs}"
        sent = ["--header", "Content-Type: application/octet-stream", "--data-binary", "@-"]
        output = subprocess.run(self._stack.in_network(
            "curl", "--disable", "--config", self._stack.directory / "s3.curlrc", "--max-time",
            TIMEOUT, "--write-out", "%{http_code}", "--request", method, url,
            *([] if body is None else sent)), input=body or b"", capture_output=True).stdout
        return int(output[-3:]), output[:-3]

    def _require(self, *request, **options):
        status, body = self.request(*request, **options)
        assert status in (200, 204), (request[:2], status, body)
        return body

    def list(self, prefix=""):
        """{key: size}"""
        found, query = {}, {"list-type": "2", "prefix": prefix}
        while True:
            page = ElementTree.fromstring(self._require("GET", query=query))
            for entry in page.iterfind("{*}Contents"):
                found[entry.findtext("{*}Key")] = int(entry.findtext("{*}Size"))
            if page.findtext("{*}IsTruncated") != "true":
                return found
            query["continuation-token"] = page.findtext("{*}NextContinuationToken")

    def get(self, key):
        return self._require("GET", key)

    def put(self, key, content):
        self._require("PUT", key, content)

    def delete(self, key):
        self._require("DELETE", key)

    # The server.

    def stop(self):
        self._stack.systemctl("stop", "s3")

    def kill(self):
        self._stack.systemctl("kill", "--signal=KILL", "s3")
        self.stop()

    def start(self):
        """Returns once it stores objects again, which takes SeaweedFS about 20 s."""
        self._stack.systemctl("start", "s3")
        wait_until(lambda: self.request("PUT", "ready", b"yes")[0] == 200, "S3")
        self.delete("ready")

    def restart(self):
        self.stop()
        self.start()

    @contextlib.contextmanager
    def recording(self):
        """Yields a list that gets (method, key and query) of each of bucketd's requests.

        Restarts bucketd before and after, to lead it through a relay. Not for a cluster.
        """
        network, requests = Network(self._stack.pid), []
        with network.new_socket() as listener:
            listener.bind((self.address.hostname, 0))
            listener.listen()
            _in_background(self._accept, listener, network, requests)
            relay = "http://%s:%d" % listener.getsockname()
            self._redirect(self.endpoint, relay)
            try:
                yield requests
            finally:
                self._redirect(relay, self.endpoint)
                listener.shutdown(socket.SHUT_RDWR)

    def _redirect(self, old, new):
        policy = self._stack.policy_dir / "defaults.toml"
        policy.write_text(policy.read_text().replace(f'"{old}"', f'"{new}"'))
        self._stack.systemctl("restart", "cordon-bucketd.service")

    def _accept(self, listener, network, requests):
        while True:
            _in_background(self._relay, listener.accept()[0], network.new_socket(), requests)

    def _relay(self, client, server, requests):
        with client, server, client.makefile("rb") as incoming:
            for peer in (client, server):
                peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            server.connect((self.address.hostname, self.address.port))
            _in_background(_pass_answers, server, client)
            while head := b"".join(iter(lambda: incoming.readline().lstrip(b"\r\n"), b"")):
                method, target, _ = head.decode().split(maxsplit=2)
                requests.append((method, target.removeprefix(f"/{self.bucket}").lstrip("/")))
                server.sendall(head + b"\r\n")
                length = re.search(rb"(?im)^content-length: *(\d+)", head)
                server.sendall(incoming.read(int(length[1]) if length else 0))
            server.shutdown(socket.SHUT_RDWR)


def _pass_answers(server, client):
    while block := server.recv(1 << 16):
        client.sendall(block)
    client.shutdown(socket.SHUT_RDWR)


def _in_background(work, *arguments):
    def until_closed():
        with contextlib.suppress(OSError):
            work(*arguments)
    threading.Thread(target=until_closed, daemon=True).start()
