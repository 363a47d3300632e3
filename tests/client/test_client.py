"""The client against a server of the test's own, which can answer as no healthy cluster does."""

import asyncio
import json
import ssl
import subprocess
import sys
from contextlib import aclosing

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from releve.client.api import Client
from releve.client.kubeconfig import Cluster, Plugin, Target, User, Variable
from releve.client.transport import Unreachable
from releve.failure import Failure
from releve.model.errors import ApiError
from releve.model.kinds import POD
from releve.model.objects import Key
from tests.support import needs

# Counts its runs in a file, and issues token-1, token-2, and so on.
PLUGIN = """
import json, os, pathlib, sys
question, runs = json.loads(os.environ["KUBERNETES_EXEC_INFO"]), pathlib.Path(os.environ["RUNS"])
runs.write_text((runs.read_text() if runs.exists() else "") + ".")
status = {"token": f"token-{len(runs.read_text())}"} | json.loads(sys.argv[1])
assert question["spec"]["cluster"]["server"]
print(json.dumps({"apiVersion": question["apiVersion"], "kind": "ExecCredential", "status": status}))
"""


def talk(handler, conversation, user=None, tls=None, **cluster):
    async def run():
        server = RawTestServer(handler)
        await server.start_server(ssl=tls)
        try:
            target = Target("test", "shop", Cluster(str(server.make_url("")), **cluster), user or User())
            async with Client(target) as client:
                return await conversation(client)
        finally:
            await server.close()

    return asyncio.run(run())


async def echo_token(request):
    return web.json_response(request.headers.get("Authorization"))


async def twice(client):
    return [await client.request("GET", "/") for _ in range(2)]


def plugin(tmp_path, version="v1", **status):
    arguments, variables = ["-c", PLUGIN, json.dumps(status)], [Variable("RUNS", str(tmp_path / "runs"))]
    api_version = f"client.authentication.k8s.io/{version}"
    return User(exec=Plugin(api_version, sys.executable, arguments, variables, provide_cluster_info=True))


def pod(name, version):
    return {"metadata": {"name": name, "uid": name, "resourceVersion": str(version)}}


@pytest.mark.parametrize(
    ("version", "expiry", "second"),
    [
        ("v1", "2999-01-01T00:00:00Z", "token-1"),
        ("v1beta1", None, "token-1"),
        ("v1", "2001-01-01T00:00:00Z", "token-2"),
    ],
)
def test_a_plugin_runs_again_only_when_its_token_has_expired(tmp_path, version, expiry, second):
    user = plugin(tmp_path, version, expirationTimestamp=expiry)
    assert talk(echo_token, twice, user) == ["Bearer token-1", f"Bearer {second}"]


def test_a_refused_token_is_replaced_once(tmp_path):
    async def refuse_the_first(request):
        return web.Response(status=401) if "token-1" in request.headers["Authorization"] else await echo_token(request)

    assert talk(refuse_the_first, twice, plugin(tmp_path)) == ["Bearer token-2"] * 2
    with pytest.raises(Failure, match="refuses the credential"):
        talk(refuse_the_first, twice, User(token="token-1"))


@pytest.mark.parametrize(
    ("command", "words"),
    [("no-such-login", r"No such file.*Install it"), ("false", "failed with status 1"), ("true", "did not print")],
)
def test_a_broken_plugin_is_named(command, words):
    user = User(exec=Plugin("client.authentication.k8s.io/v1", command, install_hint="Install it."))
    with pytest.raises(Failure, match=words):
        talk(echo_token, twice, user)


@needs.programs("openssl")
def test_certificates_are_checked_both_ways(tmp_path):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    issue = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=me -addext"
    names = "subjectAltName=DNS:api.test"
    subprocess.run([*issue.split(), names, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
    tls.load_cert_chain(certificate, key)
    tls.verify_mode = ssl.CERT_REQUIRED

    async def echo_subject(request):
        return web.json_response(request.get_extra_info("peercert")["subject"][0][0][1])

    trusting = {"certificate_authority": str(certificate), "tls_server_name": "api.test"}
    on_file = User(client_certificate=str(certificate), client_key_data=key.read_bytes())
    issued = plugin(tmp_path, clientCertificateData=certificate.read_text(), clientKeyData=key.read_text())
    assert talk(echo_subject, twice, on_file, tls, **trusting) == talk(echo_subject, twice, issued, tls, **trusting)
    with pytest.raises(Unreachable, match="mismatch"):
        talk(echo_subject, twice, on_file, tls, certificate_authority=str(certificate))


def test_a_status_becomes_an_error_and_a_warning_is_kept():
    async def answer(request):
        if request.path.endswith("/gone"):
            return web.json_response({"kind": "Status", "reason": "NotFound", "message": "no such pod"}, status=404)
        return web.json_response(pod("here", 1), headers={"Warning": r'299 - "say \"cheese\""'})

    async def conversation(client):
        assert await client.find(POD, Key("shop", "gone")) is None
        assert await client.find(POD, Key("shop", "here")) == pod("here", 1)
        assert client.warnings == ['say "cheese"']
        await client.get(POD, Key("shop", "gone"))

    with pytest.raises(ApiError, match="no such pod"):
        talk(answer, conversation)


@pytest.mark.parametrize("content_type", ["text/html", "application/json"])
def test_a_web_page_is_not_taken_for_the_api(content_type):
    async def sign_in(request):
        return web.Response(text="<h1>Sign in</h1>", content_type=content_type)

    for call in (lambda client: client.list(POD), lambda client: client.delete(POD, Key("shop", "a"))):
        with pytest.raises(Unreachable, match="not a Kubernetes API"):
            talk(sign_in, call)


def test_a_watch_that_ends_within_an_event_resumes():
    line = json.dumps({"type": "ADDED", "object": pod("a", 2)})
    bodies = [line[:20], line]

    async def answer(request):
        if "watch" in request.query:
            return web.Response(text=bodies.pop(0))
        return web.json_response({"metadata": {"resourceVersion": "1"}})

    async def conversation(client):
        async with aclosing(client.watch(POD)) as changes:
            return await anext(changes)

    assert talk(answer, conversation) == ("ADDED", pod("a", 2))


def test_another_kind_is_found_by_discovery():
    async def answer(request):
        if request.path == "/apis/x.io/v1":
            resources = [{"name": name, "kind": "Mouse", "namespaced": True} for name in ("mice", "mice/status")]
            return web.json_response({"resources": resources})
        return web.json_response({"path": request.path}, status=200 if "x.io" in request.path else 404)

    async def conversation(client):
        assert await client.kind_for({"apiVersion": "y.io/v1", "kind": "Mouse"}) is None
        return await client.create({"apiVersion": "x.io/v1", "kind": "Mouse", "metadata": {"name": "a"}})

    assert talk(answer, conversation) == {"path": "/apis/x.io/v1/namespaces/shop/mice"}


def test_a_watch_resumes_and_makes_up_for_what_it_missed():
    lists = [([pod("a", 1), pod("b", 2), pod("c", 2)], "2"), ([pod("a", 3), pod("c", 7), pod("d", 8)], "8")]
    events = {
        "2": {"type": "MODIFIED", "object": pod("a", 3) | {"padding": "x" * 300_000}},
        "3": {"type": "ERROR", "object": {"code": 410}},
    }

    async def answer(request):
        if "watch" in request.query:
            return web.Response(text=json.dumps(events[request.query["resourceVersion"]]) + "\n")
        items, version = lists.pop(0)
        return web.json_response({"items": items, "metadata": {"resourceVersion": version}})

    async def conversation(client):
        async with aclosing(client.watch(POD, "shop")) as changes:
            seen = [await anext(changes) for _ in range(7)]
        return [f"{change.type} {change.object['metadata']['name']}" for change in seen]

    expected = ["ADDED a", "ADDED b", "ADDED c", "MODIFIED a", "DELETED b", "MODIFIED c", "ADDED d"]
    assert talk(answer, conversation) == expected
