"""A web server on the hub, which each job calls as it starts. So it knows how often each ran."""

import uuid

from harness.egress_mocks import WebServer

# A run makes up its own name, so a request that was merely repeated does not count twice.
REPORT = """\
import os, urllib.request
run = os.urandom(8).hex()
urllib.request.urlopen(f"{origin}/{token}/{{run}}").close()
print(run, flush=True)
"""


class Witness:
    """`policy` lets a tenant's jobs reach it."""

    def __init__(self, cluster):
        address = cluster.hub_ip
        listener = cluster.gateway.new_socket()
        listener.bind((address, 0))
        listener.listen(128)
        self._server = WebServer(listener, lambda request: request.answer(b""))
        self.close = self._server.close
        self._origin = f"http://{address}:{self._server.port}"
        self.policy = f'[egress]\nallow = ["{self._origin}"]\nallow_private = ["{address}"]\n'

    def watch(self):
        """A new token, and the start of a job that reports it and prints the name of its run."""
        token = uuid.uuid4().hex
        return token, REPORT.format(origin=self._origin, token=token)

    def runs(self):
        """{token: the names of its runs}"""
        found = {}
        for request in list(self._server.requests):
            _, token, run = request.path.split("/")
            found.setdefault(token, set()).add(run)
        return found

    def runs_of(self, token):
        return self.runs().get(token, set())
