"""A client of the gateway, which listens in its stack's network."""

import http.client
import itertools
import json
import socket
import ssl
import subprocess
import urllib.parse
import uuid

from .client import Client, RpcError
from .network import Network
from .wait import TIMEOUT

STATELESS = "2026-07-28"
TLS = ('certificate = "/etc/cordon/gateway/chain.pem"\n'
       'private_key = "/etc/cordon/gateway/key.pem"\n')


class Gateway:
    """That of Stack(http=True). `url` is another on which it listens, and `tls` an SSLContext."""

    def __init__(self, stack, url=None, tls=None, ip="127.0.0.1"):
        self.stack = stack
        self.url = url or stack.env["CORDON_URL"]
        self.address = urllib.parse.urlsplit(self.url)
        self._tls = tls
        self._ip = ip
        network = Network(stack.pid)
        self.joined, self.new_socket = network.joined, network.new_socket

    def dial(self):
        peer = self.new_socket()
        try:
            peer.settimeout(TIMEOUT)
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            peer.connect((self._ip, self.address.port))
        except OSError:
            peer.close()
            raise
        if self._tls:
            return self._tls.wrap_socket(peer, server_hostname=self.address.hostname)
        return peer

    def connect(self):
        connection = http.client.HTTPConnection(self.address.netloc, blocksize=1 << 18)
        connection.sock, connection.auto_open = self.dial(), False
        return connection

    def request(self, method, target, body=None, headers=None):
        """The response, with its `body` read. `target` may be a whole URL, such as a link."""
        connection = self.connect()
        try:
            connection.request(method, target.removeprefix(self.url), body, headers or {})
            return whole(connection.getresponse())
        finally:
            connection.close()

    def caller(self, token, workspace=None, **options):
        return Caller(self, token, workspace, **options)

    def key(self, tenant, workspace=None):
        flags = ["--workspace", workspace] if workspace else []
        return self.stack.cordon("key", "create", "--tenant", tenant, *flags).stdout.strip()

    def revoke(self, key):
        self.stack.cordon("key", "revoke", key)

    def person(self, tenant, **options):
        """A caller with a new key for a new workspace."""
        return self.caller(self.key(tenant, uuid.uuid4().hex), **options)


def issue_certificate(stack):
    """Installs a new one for localhost, and returns a client's context that trusts only it."""
    folder = stack.policy_dir / "gateway"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ed25519", "-noenc", "-subj", "/CN=test",
                    "-addext", "subjectAltName=DNS:localhost", "-keyout", folder / "key.pem",
                    "-out", folder / "chain.pem"], check=True, capture_output=True)
    (folder / "key.pem").chmod(0o644)  # the folder keeps others out
    return ssl.create_default_context(cafile=folder / "chain.pem")


def whole(response):
    """Adds `body`, `messages`, which are its JSON or its events, and `json`, the last of those."""
    response.body = response.read()
    kind = response.headers.get_content_type()
    texts = [response.body] if kind == "application/json" and response.body else []
    if kind == "text/event-stream":
        texts = [line[5:] for line in response.body.splitlines() if line.startswith(b"data:")]
    response.messages = [json.loads(text) for text in texts]
    response.json = response.messages[-1] if texts else None
    return response


class Caller(Client):
    """Has the tools of a Client, such as call() and run(), over HTTP and with no handshake."""

    def __init__(self, gateway, token, workspace=None, version="2025-06-18", path="/mcp"):
        self.gateway, self.token, self.version, self.path = gateway, token, version, path
        self.headers = {"Authorization": f"Bearer {token}"}
        if workspace is not None:
            self.headers["Cordon-Workspace"] = workspace
        self._ids = itertools.count(1)

    def close(self):
        pass

    def http(self, method, target, body=None, headers=None):
        """A header that is None is left out."""
        merged = {**self.headers, **(headers or {})}
        return self.gateway.request(
            method, target, body, {name: text for name, text in merged.items() if text is not None})

    def message(self, method, /, **params):
        """A request in this caller's revision, and the headers that go with it."""
        headers = {**self.headers, "Content-Type": "application/json",
                   "Accept": "application/json, text/event-stream",
                   "MCP-Protocol-Version": self.version}
        if self.version == STATELESS:
            params["_meta"] = {"io.modelcontextprotocol/protocolVersion": self.version,
                               "io.modelcontextprotocol/clientCapabilities": {},
                               **params.get("_meta", {})}
            headers["Mcp-Method"] = method
            if name := params.get("name", params.get("uri")):
                headers["Mcp-Name"] = name
        message = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
        return message, headers

    def post(self, method, headers=None, /, **params):
        """The HTTP response to a request."""
        message, usual = self.message(method, **params)
        return self.http("POST", self.path, json.dumps(message), {**usual, **(headers or {})})

    def request(self, method, /, **params):
        response = self.post(method, **params)
        assert "jsonrpc" in response.json, (response.status, response.json)
        if "error" in response.json:
            raise RpcError(response.json["error"])
        return response.json["result"]

    def upload(self, name, content):
        response = self.http("PUT", f"/files?name={urllib.parse.quote(name)}", content)
        assert response.status == 200, response.body
        return response.json
