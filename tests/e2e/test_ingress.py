"""An Ingress on a real cluster."""

import base64
import json
import os
import signal
import socket
import ssl
import threading
from http.client import HTTPConnection

import pytest
from click.testing import CliRunner

from releve.cli.up import up
from tests.support import needs
from tests.support.cluster import APP_ON_HOST, eventually, started
from tests.support.manifests import deployment, env, manifest
from tests.support.node import service
from tests.support.tls import self_signed

pytestmark = needs.kubectl

HOST = "shop.example.test"
CHAIN, KEY = self_signed(HOST)


def release(image):
    web = deployment(main={"image": image, "env": env(ON_TERM="exit")}, replicas=1)
    data = {name: base64.b64encode(pem.encode()).decode() for name, pem in (("tls.crt", CHAIN), ("tls.key", KEY))}
    return web, service(), manifest("Secret", "tls", data=data)


def connect(port):
    connection = HTTPConnection(HOST)
    plain = socket.create_connection(("127.0.0.1", port), timeout=30)
    connection.sock = ssl.create_default_context(cadata=CHAIN).wrap_socket(plain, server_hostname=HOST)
    return connection


def post(connection):
    """The version that answered, or else the status."""
    connection.request("POST", "/slow?ms=5", b"x")
    response = connection.getresponse()
    return json.load(response)["version"] if response.status == 200 else response.status


def test_from_a_taken_port_through_a_rollout_and_a_killed_proxy_to_deletion(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other_program:
        taken = other_program.getsockname()[1]
        with started(tmp_path, *APP_ON_HOST, f"--ingress-ports={taken},0") as cluster:
            k = cluster.kubectl()
            k.start(*release("myapp:v1"))
            assert cluster.status()["ingress"] == []
            k(f"create ingress shop --rule={HOST}/*=web:80,tls=tls")
            [address] = eventually(lambda: k.get("ingress shop")["status"]["loadBalancer"].get("ingress"))
            [port] = [each["port"] for each in address["ports"]]
            shown = cluster.releve("status").stdout
            assert f"http://127.0.0.1:{taken} is not open (Address already in use)" in shown
            assert f"https://127.0.0.1:{port}\n" in shown
            assert "PRIVATE" not in cluster.releve("status", "-o", "json").stdout
            eventually(lambda: post(connect(port)) == "v1")

            outcomes, done, kept = set(), threading.Event(), connect(port)

            def send():
                while not done.is_set():
                    outcomes.add("in flight")
                    outcomes.add(post(kept))
                    outcomes.remove("in flight")

            (sender := threading.Thread(target=send)).start()
            try:
                k.start(*release("myapp:v2"))
                k.old_pods_gone()
            finally:
                done.set()
                sender.join()
            assert outcomes == {"v1", "v2"}

            os.kill(cluster.status()["pids"]["proxy"], signal.SIGKILL)
            eventually(lambda: cluster.status()["pids"]["proxy"])
            assert post(connect(port)) == "v2"
            k("delete ingress shop")
            eventually(lambda: not cluster.status()["ingress"])
            eventually(lambda: socket.socket().connect_ex(("127.0.0.1", port)))


@pytest.mark.parametrize("ports", ["8080", "80,80", "1,65536", "a,b", "1,2,3"])
def test_ingress_ports_are_two_that_differ(tmp_path, ports):
    refusal = CliRunner().invoke(up, ["--state-dir", tmp_path, "--ingress-ports", ports])
    assert refusal.exit_code == 2 and "two different ports" in refusal.output
