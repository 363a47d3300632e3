"""From a query to its answer: the cluster's names as CoreDNS gives them, and all others from the host's resolvers."""

import random
from collections.abc import Iterator

from dnslib import CLASS, CNAME, EDNS0, OPCODE, PTR, QTYPE, RCODE, RR, SOA, SRV, A, DNSError, DNSHeader, DNSRecord

from releve.proxy.dns.upstreams import Upstreams
from releve.proxy.dns.zone import DOMAIN, Records, is_ours

_TTL = 5
_ANY_CLASS = 255
_PLAIN_UDP_BYTES = 512
_EDNS_BYTES = 4096
_ALIASES_FOLLOWED = 8
_AUTHORITY = RR(
    DOMAIN, QTYPE.SOA, ttl=_TTL, rdata=SOA(f"ns.dns.{DOMAIN}", f"hostmaster.{DOMAIN}", (1, 7200, 1800, 86400, _TTL))
)


async def resolve(packet: bytes, records: Records, upstreams: Upstreams, room: int = 0) -> bytes | None:
    """None for what is no query. `room` is the size that the transport allows, whatever the query says."""
    try:
        query = DNSRecord.parse(packet)
    except (DNSError, RecursionError):
        return None
    if query.header.qr:
        return None
    options = [record for record in query.ar if record.rtype == QTYPE.OPT]
    room = max(room, _PLAIN_UDP_BYTES, *(min(option.rclass, _EDNS_BYTES) for option in options))
    reply = DNSRecord(DNSHeader(id=query.header.id, bitmap=0, qr=1, ra=1, rd=query.header.rd), query.questions[:1])
    try:
        if query.header.opcode != OPCODE.QUERY:
            reply.header.opcode, reply.header.rcode = query.header.opcode, RCODE.NOTIMP
        elif len(query.questions) != 1:
            reply.header.rcode = RCODE.FORMERR
        elif is_ours(name := _name(query)) or records.exists(name):
            await _answer(reply, name, records, upstreams)
        elif not upstreams:
            reply.header.rcode = RCODE.NXDOMAIN  # the one failure that no resolver waits on, or tries again
        elif forwarded := await upstreams.ask(packet if options or room == _PLAIN_UDP_BYTES else _roomy(query)):
            return forwarded
        else:
            reply.header.rcode = RCODE.SERVFAIL
        return _pack(reply, [EDNS0(udp_len=_EDNS_BYTES)] if options else [], room)
    except (DNSError, UnicodeError):  # a name that cannot be written, or a resolver's answer that cannot be read
        reply.header.rcode = RCODE.SERVFAIL
        return bytes(DNSRecord(reply.header).pack())


def _name(query: DNSRecord) -> str:
    return b".".join(query.q.qname.label).decode("latin-1").lower()


def _roomy(query: DNSRecord) -> bytes:
    """The way upstream is UDP alone, so a client that came by TCP for a long answer needs EDNS to get it."""
    return bytes(DNSRecord(query.header, query.questions, ar=[EDNS0(udp_len=_EDNS_BYTES)]).pack())


async def _answer(reply: DNSRecord, name: str, records: Records, upstreams: Upstreams) -> None:
    reply.header.aa = 1
    owner, wanted = reply.q.qname, reply.q.qtype
    while name in records.aliases and len(reply.rr) < _ALIASES_FOLLOWED:
        name = records.aliases[name]
        reply.add_answer(RR(owner, QTYPE.CNAME, ttl=_TTL, rdata=CNAME(name)))
        owner = name
        if wanted == QTYPE.CNAME:
            return
    if not is_ours(name) and not records.exists(name):
        reply.add_answer(*await _outside_addresses(name, wanted, upstreams))  # a stub resolver follows no alias itself
        return
    found = list(_records(owner, name, wanted, records)) if reply.q.qclass in (CLASS.IN, _ANY_CLASS) else []
    random.shuffle(found)  # clients take the first, and a headless Service's pods should share them
    reply.add_answer(*found)
    if not found:
        # An existing name must not be denied for want of one type: musl would give up on its other addresses too.
        reply.header.rcode = RCODE.NOERROR if records.exists(name) else RCODE.NXDOMAIN
        reply.add_auth(_AUTHORITY)
    elif wanted == QTYPE.SRV:
        for target in dict.fromkeys(target for target, _ in records.locations[name]):
            reply.add_ar(*_records(target, target, QTYPE.A, records))


def _records(owner: object, name: str, wanted: int, records: Records) -> Iterator[RR]:
    if wanted in (QTYPE.A, QTYPE.ANY):
        for address in records.addresses_of(name):
            if ":" not in address:
                yield RR(owner, QTYPE.A, ttl=_TTL, rdata=A(address))
    elif wanted == QTYPE.SRV:
        locations = records.locations.get(name, ())
        for target, port in locations:
            yield RR(owner, QTYPE.SRV, ttl=_TTL, rdata=SRV(0, max(1, 100 // len(locations)), port, target))
    elif wanted == QTYPE.PTR and name in records.pointers:
        yield RR(owner, QTYPE.PTR, ttl=_TTL, rdata=PTR(records.pointers[name]))
    elif wanted == QTYPE.SOA and name == DOMAIN:
        yield _AUTHORITY


async def _outside_addresses(name: str, wanted: int, upstreams: Upstreams) -> list[RR]:
    query = DNSRecord.question(name)
    query.q.qtype = wanted
    answer = await upstreams.ask(_roomy(query))
    return list(DNSRecord.parse(answer).rr) if answer else []


def _pack(reply: DNSRecord, options: list[RR], room: int) -> bytes:
    """As much as fits. Extra records may be left out in silence; answers may not."""
    reply.add_ar(*options)
    if len(packet := reply.pack()) <= room:
        return bytes(packet)
    reply.ar = options
    while len(packet := reply.pack()) > room and reply.rr:
        reply.header.tc = 1
        del reply.rr[len(reply.rr) * room // len(packet) :]
    return bytes(packet)
