import shutil
import socket
import subprocess

import pytest
from dnslib import EDNS0, QTYPE, RCODE, RR, DNSRecord

from releve.node.router import Route
from tests.support.dns import NameService
from tests.support.proxy import Proxy, udp_socket

WEB = "web.shop.svc.cluster.local"
MANY = tuple(f"10.244.1.{n}" for n in range(1, 201))
ROUTES = {
    "shop/web": Route(addresses={WEB: ("10.96.0.7",)}, locations={f"_http._tcp.{WEB}": ((WEB, 80),)}),
    "shop/many": Route(addresses={"many.shop.svc.cluster.local": MANY, "none.shop.svc.cluster.local": ()}),
    "shop/aliases": Route(
        aliases={
            "inside.shop.svc.cluster.local": WEB,
            "outside.shop.svc.cluster.local": "DB.example.",
            "loop.shop.svc.cluster.local": "loop.shop.svc.cluster.local",
        }
    ),
}


@pytest.fixture(scope="module")
def proxy():
    with Proxy(DNS_UPSTREAM_SECONDS=0.5) as running:
        for name, route in ROUTES.items():
            running.route(name, route)
        yield running


@pytest.fixture
def dns(proxy):
    return NameService(proxy)


def values(records):
    return [str(record.rdata) for record in records]


@pytest.mark.parametrize("transport", ["udp", "tcp"])
@pytest.mark.parametrize(
    ("name", "kind", "code", "expected"),
    [
        (WEB, "A", "NOERROR", ["10.96.0.7"]),
        (WEB.upper(), "A", "NOERROR", ["10.96.0.7"]),
        (WEB, "AAAA", "NOERROR", []),
        ("shop.svc.cluster.local", "A", "NOERROR", []),
        ("web.other.svc.cluster.local", "A", "NXDOMAIN", []),
        ("none.shop.svc.cluster.local", "A", "NXDOMAIN", []),
        (f"_http._tcp.{WEB}", "SRV", "NOERROR", [f"0 100 80 {WEB}."]),
        ("inside.shop.svc.cluster.local", "A", "NOERROR", [f"{WEB}.", "10.96.0.7"]),
        ("outside.shop.svc.cluster.local", "A", "NOERROR", ["db.example."]),
        ("10-244-0-9.shop.pod.cluster.local", "A", "NOERROR", ["10.244.0.9"]),
        ("10-244-0-999.shop.pod.cluster.local", "A", "NXDOMAIN", []),
        ("7.0.96.10.in-addr.arpa", "PTR", "NOERROR", [f"{WEB}."]),
        ("elsewhere.example", "A", "NXDOMAIN", []),
    ],
)
def test_what_a_name_resolves_to(dns, transport, name, kind, code, expected):
    reply = getattr(dns, transport)(DNSRecord.question(name, kind))
    assert (RCODE[reply.header.rcode], values(reply.rr)) == (code, expected)
    assert str(reply.q.qname) == f"{name}."


def test_an_alias_of_itself_is_not_followed_for_ever(dns):
    assert len(dns.udp(DNSRecord.question("loop.shop.svc.cluster.local")).rr) == 8


def test_a_removed_service_loses_its_name(proxy, dns):
    question = DNSRecord.question("brief.shop.svc.cluster.local")
    proxy.route("shop/brief", Route(addresses={"brief.shop.svc.cluster.local": ("10.96.0.8",)}))
    assert values(dns.udp(question).rr) == ["10.96.0.8"]
    proxy.route("shop/brief", None)
    assert dns.udp(question).header.rcode == RCODE.NXDOMAIN


def test_a_long_answer_is_truncated_unless_the_client_has_room(dns):
    question = DNSRecord.question("many.shop.svc.cluster.local")
    short = dns.udp(question)
    assert short.header.tc and short.rr and len(short.pack()) <= 512
    assert set(values(dns.tcp(question).rr)) == set(MANY)
    question.add_ar(EDNS0(udp_len=4096))
    assert set(values(dns.udp(question).rr)) == set(MANY)


def answer_one(resolver, address="192.0.2.1"):
    packet, sender = resolver.recvfrom(4096)
    query = DNSRecord.parse(packet)
    unrelated = DNSRecord.question("unrelated.example")
    unrelated.header.id = query.header.id
    resolver.sendto(unrelated.reply().pack(), sender)
    reply = query.reply()
    reply.add_answer(*RR.fromZone(f"{query.q.qname} 60 A {address}"))
    resolver.sendto(reply.pack(), sender)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("db.example", ["192.0.2.1"]), ("outside.shop.svc.cluster.local", ["db.example.", "192.0.2.1"])],
)
def test_other_names_are_asked_of_the_first_resolver_that_answers(proxy, name, expected):
    with udp_socket() as silent, udp_socket() as working, udp_socket() as client:
        dns = NameService(proxy, [silent.getsockname(), working.getsockname()])
        question = DNSRecord.question(name)
        client.sendto(question.pack(), dns.address)
        answer_one(working)
        reply = DNSRecord.parse(client.recv(4096))
    assert (reply.header.id, values(reply.rr)) == (question.header.id, expected)


def test_a_resolver_that_is_gone_is_a_server_failure(proxy):
    with udp_socket() as gone:
        address = gone.getsockname()
    assert NameService(proxy, [address]).udp(DNSRecord.question("db.example")).header.rcode == RCODE.SERVFAIL


def test_a_query_that_asks_nothing_is_a_format_error(dns):
    assert dns.udp(DNSRecord()).header.rcode == RCODE.FORMERR


def test_srv_answers_come_with_their_targets_addresses(dns):
    [extra] = dns.udp(DNSRecord.question(f"_http._tcp.{WEB}", "SRV")).ar
    assert (QTYPE[extra.rtype], str(extra.rdata)) == ("A", "10.96.0.7")


@pytest.mark.skipif(not shutil.which("busybox"), reason="needs busybox")
def test_busybox_resolves_a_service(dns):
    looked_up = subprocess.run(["busybox", "nslookup", WEB, "{}:{}".format(*dns.address)], capture_output=True)
    assert (looked_up.returncode, b"10.96.0.7" in looked_up.stdout) == (0, True)


def test_idle_tcp_clients_cannot_keep_others_out(dns):
    idle = [socket.create_connection(dns.tcp_address) for _ in range(80)]
    assert values(dns.tcp(DNSRecord.question(WEB)).rr) == ["10.96.0.7"]
    assert idle[0].recv(1) == b""
