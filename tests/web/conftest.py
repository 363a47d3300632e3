import socketserver
import threading
from contextlib import suppress

import pytest

from tests.support.served_api import served


@pytest.fixture
def api(tmp_path, caplog):
    """Nothing that a client sends may make the server log an error."""
    with served(tmp_path) as serving:
        yield serving
    assert not [record.getMessage() for record in caplog.get_records("call") if record.levelname == "ERROR"]


class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(ConnectionError):
            while data := self.request.recv(1 << 16):
                self.request.sendall(data)


@pytest.fixture
def echo_port(api):
    """A port of every pod, which sends back what it gets."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Echo) as server:
        server.daemon_threads = True
        server.socket.listen(128)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        api.streams.ports.add(server.server_address[1])
        yield server.server_address[1]
        server.shutdown()
