"""The real proxy process, with the test as its keeper, and scripted pods on loopback."""

import itertools
import select
import socket
import struct
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager, suppress
from http.client import HTTPResponse
from pathlib import Path

import msgspec

from releve.channel import Channel
from releve.node.router import Backend, PortRoute, Route
from releve.proxy.trace import TraceEvent
from tests.support.cluster import eventually

PATIENCE = 10
GET = b"GET / HTTP/1.1\r\nHost: web\r\n\r\n"
POST = b"POST / HTTP/1.1\r\nHost: web\r\nContent-Length: 1\r\n\r\nx"
SAFE = {"app_protocols": ("http/1", "http/2"), "fail_over": True}  # a port under safe routing
_numbers = itertools.count(1)


class Proxy:
    def __init__(self, flags=(), descriptors=None, **limits):
        ours, theirs = socket.socketpair()
        ours.settimeout(PATIENCE)
        program = f"from releve.proxy import limits, __main__; vars(limits).update({limits}); __main__.main()"
        if descriptors:
            program = f"import resource as r; r.setrlimit(r.RLIMIT_NOFILE, ({descriptors}, {descriptors})); {program}"
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen([sys.executable, "-c", program, *flags], stdin=theirs, stderr=self._log)
        theirs.close()
        self.channel = Channel(ours)
        self._acknowledged = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.channel.close()
        status = self.process.wait(PATIENCE)
        with self._log:
            self._log.seek(0)
            complaints = self._log.read().decode()
        assert status == 0 and not complaints, complaints

    def send(self, op, sockets=(), **fields):
        number = next(_numbers)
        self.channel.send({"op": op, "id": number, **fields}, [each.fileno() for each in sockets])
        return number

    def wait(self, number):
        while number not in self._acknowledged:
            self._acknowledged.update((message["id"], message) for message, _ in self.channel.receive())
        return self._acknowledged[number]

    def is_acknowledged(self, number):
        self.route("default/nothing", None)  # messages are handled in turn
        return number in self._acknowledged

    def route(self, service, route, listeners=None):
        names = listeners and [
            {"port": 80, "protocol": "UDP" if each.type == socket.SOCK_DGRAM else "TCP"} for each in listeners
        ]
        self.wait(
            self.send("route", listeners or (), service=service, route=msgspec.to_builtins(route), listeners=names)
        )

    def descriptors(self):
        return len(list(Path(f"/proc/{self.process.pid}/fd").iterdir()))

    def peak_megabytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024


class Service:
    def __init__(self, proxy, listener=None, cluster_ip="10.96.0.7", **settings):
        self.proxy, self.cluster_ip, self.settings = proxy, cluster_ip, settings
        self.name = f"default/web-{next(_numbers)}"
        self.listener = listener or socket.create_server(("127.0.0.1", 0))
        self.address = self.listener.getsockname()

    def route_to(self, *pods, last_resort=()):
        backends = [Backend(pod.uid, *pod.address, last_resort=pod in last_resort) for pod in (*pods, *last_resort)]
        port = PortRoute(80, backends=tuple(backends), **self.settings)
        self.proxy.route(self.name, Route(self.cluster_ip, (port,)), [self.listener])
        return self

    def connect(self, source="127.0.0.1"):
        return Wire(socket.create_connection(self.address, PATIENCE, (source, 0)))

    def ask(self, request=GET, source="127.0.0.1"):
        with self.connect(source) as client:
            return client.ask(request)

    def outcome(self):
        try:
            return self.ask().status
        except ConnectionError:
            return "reset"

    def close(self):
        self.proxy.route(self.name, None)
        self.listener.close()


class Wire:
    """One end of a connection."""

    def __init__(self, connection):
        connection.settimeout(PATIENCE)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = connection
        self.send = connection.sendall
        self._file = connection.makefile("rb")
        self.read, self.readline = self._file.read, self._file.readline

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def has_data(self):
        return bool(select.select([self.socket], [], [], 0)[0])

    def head(self):
        lines = []
        while (line := self.readline()) not in (b"\r\n", b""):
            lines.append(line)
        return b"".join(lines) + line

    def response(self, method="GET"):
        response = HTTPResponse(_Unclosed(self._file), method=method)
        response.begin()
        response.body = response.read()
        return response

    def ask(self, request=GET):
        self.send(request)
        return self.response()

    def finish_sending(self):
        self.socket.shutdown(socket.SHUT_WR)

    def reset(self):
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()

    def close(self):
        self._file.close()
        self.socket.close()


class _Unclosed:
    """Lets http.client read one response after another from the same buffer."""

    def __init__(self, file):
        self.read, self.readline, self.readinto = file.read, file.readline, file.readinto

    def makefile(self, _):
        return self

    def close(self):
        pass

    flush = close


class Pod:
    """A listener that the test drives by hand, with `accept`, or that `serve`s on threads."""

    def __init__(self):
        self.uid = f"pod-{next(_numbers)}"
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        self._listener.settimeout(PATIENCE)
        self.address = self._listener.getsockname()
        self.requests = []

    def accept(self):
        return Wire(self._listener.accept()[0])

    def narrow(self):
        """Small segments and a small window, for which a sender's buffer is small too."""
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 256)
        self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)

    def has_caller(self):
        return bool(select.select([self._listener], [], [], 0)[0])

    def serve(self, handle=None):
        def converse(wire):
            with suppress(OSError), wire:
                (handle or self._answer_with_uid)(wire)

        def accept_all():
            with suppress(OSError):
                while True:
                    threading.Thread(target=converse, args=(self.accept(),), daemon=True).start()

        self._listener.settimeout(None)
        threading.Thread(target=accept_all, daemon=True).start()
        return self

    def stop(self):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        return self

    def _answer_with_uid(self, wire):
        while head := wire.head():
            self.requests.append(head + wire.read(head.startswith(b"POST")))
            wire.send(ok(self.uid.encode()))


def udp_socket():
    made = socket.socket(type=socket.SOCK_DGRAM)
    made.bind(("127.0.0.1", 0))
    made.settimeout(PATIENCE)
    return made


def ok(body=b"", fields=b""):
    return b"HTTP/1.1 200 OK\r\n%bContent-Length: %d\r\n\r\n%b" % (fields, len(body), body)


def until(condition):
    return eventually(condition, PATIENCE, every=0.01)


def fill(wire, block=bytes(1 << 16)):
    """Send until the other side takes no more, and say how much that was."""
    sent = 0
    while select.select([], [wire.socket], [], 0.3)[1] and sent < 1 << 28:
        sent += wire.socket.send(block[sent % len(block) :])
    return sent


@contextmanager
def http_service(*pods, **limits):
    """On a proxy of its own."""
    with Proxy(**limits) as proxy:
        yield Service(proxy, **SAFE).route_to(*pods)


def read_trace(path):
    """The events so far. A line that is still being written is left out."""
    whole_lines, _, _ = path.read_bytes().rpartition(b"\n")
    return msgspec.json.Decoder(TraceEvent).decode_lines(whole_lines)
