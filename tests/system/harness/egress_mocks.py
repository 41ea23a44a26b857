"""The servers that the egress tests reach for. Each is given its listening socket."""

import collections
import contextlib
import http.server
import ipaddress
import socket
import ssl
import struct
import subprocess
import threading


def in_background(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def make_certificate(directory, names):
    """Returns a self-signed certificate's file, which is its own CA, and a server's context."""
    certificate, key = directory / "certificate.pem", directory / "key.pem"
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
         "-nodes", "-subj", "/CN=mock", "-addext", f"subjectAltName={','.join(names)}",
         "-out", certificate, "-keyout", key], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return certificate, context


def client_hello(server_name):
    """What OpenSSL sends first."""
    sent = ssl.MemoryBIO()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname=server_name).do_handshake()
    return sent.read()


def read_all(connection):
    """Returns what came, and whether it ended with a reset."""
    parts = []
    try:
        while part := connection.recv(1 << 20):
            parts.append(part)
    except ConnectionResetError:
        return b"".join(parts), True
    return b"".join(parts), False


class Server:
    """Runs serve(socket) for each connection, and notes the address that each came to."""

    def __init__(self, listener, serve):
        self.listener = listener
        self.port = listener.getsockname()[1]
        self.reached = []
        in_background(self._accept, serve)

    def _accept(self, serve):
        def serve_one(connection):
            with connection, contextlib.suppress(OSError):
                serve(connection)

        with contextlib.suppress(OSError):
            while True:
                connection = self.listener.accept()[0]
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self.reached.append(connection.getsockname()[0].removeprefix("::ffff:"))
                in_background(serve_one, connection)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


class WebServer(Server):
    """Keeps each request, and answers it with respond(request)."""

    def __init__(self, listener, respond, tls=None):
        requests = self.requests = []

        class Request(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_GET(self):
                self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                requests.append(self)
                respond(self)

            do_POST = do_PUT = do_DELETE = do_GET

            def answer(self, body, status=200, headers=()):
                self.send_response(status)
                for header in (*headers, ("Content-Length", len(body))):
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        def serve(connection):
            with tls.wrap_socket(connection, server_side=True) if tls else connection as stream:
                Request(stream, ("", 0), None)

        super().__init__(listener, serve)


class NameServer:
    """records[name] lists the addresses of a name. A name in `silent` gets no answer at all."""

    def __init__(self, udp_socket):
        self.records = {}
        self.silent = set()
        self.asked = collections.Counter()
        in_background(self._serve, udp_socket)

    def _serve(self, udp_socket):
        while True:
            query, asker = udp_socket.recvfrom(512)
            labels, end = [], 12
            while size := query[end]:
                labels.append(query[end + 1:end + 1 + size].decode().lower())
                end += 1 + size
            name, kind = ".".join(labels), query[end + 2]
            self.asked[name] += kind == 1
            if name in self.silent:
                continue
            packed = [ipaddress.ip_address(text).packed for text in self.records.get(name, ())]
            answers = [struct.pack("!HHHIH", 0xC00C, kind, 1, 0, len(address)) + address
                       for address in packed if len(address) == (4 if kind == 1 else 16)]
            flags = 0x8180 if name in self.records else 0x8183
            head = query[:2] + struct.pack("!5H", flags, 1, len(answers), 0, 0)
            udp_socket.sendto(head + query[12:end + 5] + b"".join(answers), asker)
