import asyncio
import os
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from yarl import URL

from releve.client.api import Client
from releve.client.kubeconfig import Cluster, Target, User
from releve.client.transport import Unreachable
from releve.failure import Failure
from releve.forward_proxy import proxy_for
from releve.model.kinds import POD
from releve.model.objects import Key


@pytest.fixture(autouse=True)
def no_proxy_of_the_machine(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.mark.parametrize(
    ("no_proxy", "url", "direct"),
    [
        ("", "https://example.com", False),
        ("", "https://127.0.0.2:6443", True),
        ("*", "https://example.com", True),
        ("other, Example.com", "https://api.example.com", True),
        ("example.com", "https://notexample.com", False),
        (".example.com", "https://example.com", False),
        ("*.example.com", "https://api.example.com", True),
        ("example.com:443", "https://example.com", True),
        ("example.com:443", "https://example.com:6443", False),
        ("192.0.2.0/24", "https://192.0.2.7:6443", True),
        ("192.0.2.0/25", "https://192.0.2.200", False),
        ("192.0.2.7:6443", "https://192.0.2.7:6443", True),
        ("2001:db8::/32", "https://[2001:db8::1]", True),
        ("[2001:db8::1]:6443", "https://[2001:db8::1]:6443", True),
    ],
)
def test_no_proxy_is_read_as_go_reads_it(monkeypatch, no_proxy, url, direct):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.example:3128")
    monkeypatch.setenv("no_proxy", no_proxy)
    assert proxy_for(URL(url)) == (None if direct else URL("http://proxy.example:3128"))


def test_a_proxy_that_makes_no_sense_is_refused_without_its_password(monkeypatch):
    monkeypatch.setenv("https_proxy", "ftp://me:hunter2@proxy.example")
    with pytest.raises(Failure, match="proxy's address") as refusal:
        proxy_for(URL("https://example.com"))
    assert "hunter2" not in str(refusal.value)


@asynccontextmanager
async def socks_server(port):
    """Joins every client to this port of loopback. Gives its URL, and the names that it was asked for."""
    asked = []

    async def copy(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def serve(reader, writer):
        await reader.readexactly((await reader.readexactly(2))[1])
        writer.write(b"\5\0")
        asked.append((await reader.readexactly((await reader.readexactly(5))[4] + 2))[:-2].decode())
        theirs, to_them = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"\5\0\0\1" + bytes(6))
        await asyncio.gather(copy(reader, to_them), copy(theirs, writer))

    server = await asyncio.start_server(serve, "127.0.0.1")
    yield f"socks5://127.0.0.1:{server.sockets[0].getsockname()[1]}", asked
    server.close()


async def echo_url(request):
    return web.json_response({"url": str(request.url)})


async def get_pod(**cluster):
    async with Client(Target("test", "shop", Cluster("http://cluster.invalid", **cluster), User())) as client:
        return (await client.get(POD, Key("shop", "web")))["url"]


def test_a_cluster_is_reached_through_its_socks_proxy_which_resolves_its_name():
    async def run():
        async with RawTestServer(echo_url) as api, socks_server(api.port) as (proxy, asked):
            assert (await get_pod(proxy_url=proxy)).endswith("/pods/web")
            assert asked == ["cluster.invalid"]
        with pytest.raises(Unreachable, match="SOCKS proxy"):
            await get_pod(proxy_url=proxy)

    asyncio.run(run())


def test_a_proxy_needs_no_scheme(monkeypatch):
    async def run():
        async with RawTestServer(echo_url) as proxy:
            monkeypatch.setenv("HTTP_PROXY", f"127.0.0.1:{proxy.port}")
            assert (await get_pod()).startswith("http://cluster.invalid/")

    asyncio.run(run())
