"""The heads of requests and answers: checked, then written anew, so that nobody can read them in another way."""

import re
from contextlib import suppress
from functools import lru_cache
from http import HTTPStatus
from typing import NamedTuple

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from releve.proxy import limits

# A body's length, where it is not a number of bytes.
CHUNKED = -1
UNTIL_CLOSE = -2

KEEP_ALIVE = b"Connection: keep-alive\r\n\r\n"
CLOSE = b"Connection: close\r\n\r\n"

REQUEST_LINE = re.compile(rb"([-!#$%&'*+.^_`|~\w]+) [^\x00-\x20\x7f]+ HTTP/1\.([01])(?=\r?\n)")
_STATUS_LINE = re.compile(rb"HTTP/1\.([01]) ([1-9]\d\d)(?: ([^\x00\r\n]*))?(?=\r?\n)")
_find_blank_line = re.compile(rb"\n\r?\n").search

_IDEMPOTENT = frozenset({b"GET", b"HEAD", b"OPTIONS", b"TRACE", b"PUT", b"DELETE"})
_FRAMING = frozenset({b"content-length", b"transfer-encoding"})
_HOP_BY_HOP = frozenset({b"connection", b"keep-alive", b"proxy-connection", b"upgrade"})
_NOTABLE = _FRAMING | _HOP_BY_HOP | {b"content-type"}
_NEVER_HOP_BY_HOP = _FRAMING | {b"host", b"te"}

_REMEMBERED_HEADS = 64  # a busy client or server repeats itself, and a look-up costs far less than parsing


class Malformed(Exception):
    status = HTTPStatus.BAD_REQUEST


class TooLarge(Malformed):
    status = HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE


class Request(NamedTuple):
    head: bytes  # for the pod
    method: bytes
    length: int
    is_http_10: bool
    keep_alive: bool  # the client would send another on its connection
    idempotent: bool
    may_switch: bool  # an upgrade, or CONNECT


class Answer(NamedTuple):
    fields: bytes  # the head for the client, less the Connection field and the blank line
    status: int
    length: int  # as declared: the request and the status say whether a body really follows
    keep_alive: bool  # the pod would take another request on its connection
    is_event_stream: bool


def head_size(data: bytes, searched: int) -> int:
    """The size of the head at the start of `data`, or 0 until it is whole. `searched` bytes were seen before."""
    blank_line = _find_blank_line(data, searched - 2, limits.HEAD_BYTES)
    if blank_line:
        return blank_line.end()
    if len(data) >= limits.HEAD_BYTES:
        raise TooLarge(f"the head is larger than {limits.HEAD_BYTES} bytes")
    return 0


@lru_cache(_REMEMBERED_HEADS)
def read_request(head: bytes) -> Request:
    line = REQUEST_LINE.match(head)
    if line is None:
        raise Malformed("the request line is not HTTP/1.0 or HTTP/1.1")
    method, is_http_10 = line[1], line[2] == b"0"
    fields = _Fields(head[line.end() :])
    length = fields.length(0)
    if length == UNTIL_CLOSE or (length == CHUNKED and is_http_10):
        raise Malformed("the end of the body cannot be known from this Transfer-Encoding")
    keep_alive = fields.keep_alive(line[2])
    # A connection that moved to HTTP/2 could not be drained, and the offer may always be ignored.
    upgrade = b"upgrade" in fields.options and fields.notable.get(b"upgrade", b"h2c") != b"h2c"
    idempotent = method in _IDEMPOTENT
    if upgrade:
        rest = fields.whole() + b"\r\n"
    elif not idempotent:
        rest = fields.end_to_end() + CLOSE
    else:
        rest = fields.end_to_end() + (KEEP_ALIVE if is_http_10 else b"\r\n")
    may_switch = upgrade or method == b"CONNECT"
    return Request(line[0] + b"\r\n" + rest, method, length, is_http_10, keep_alive, idempotent, may_switch)


@lru_cache(_REMEMBERED_HEADS)
def read_answer(head: bytes) -> Answer:
    line = _STATUS_LINE.match(head)
    if line is None:
        raise Malformed("the status line is not HTTP/1.0 or HTTP/1.1")
    status = int(line[2])
    fields = _Fields(head[line.end() :])
    kept = fields.whole() if status == HTTPStatus.SWITCHING_PROTOCOLS else fields.end_to_end()
    return Answer(
        b"HTTP/1.1 %b %b\r\n%b" % (line[2], line[3] or b"", kept),
        status,
        fields.length(UNTIL_CLOSE),
        fields.keep_alive(line[1]),
        fields.notable.get(b"content-type", b"").startswith(b"text/event-stream"),
    )


def own_answer(status: HTTPStatus, reason: str) -> bytes:
    """The proxy's own last answer on a connection."""
    body = f"releve proxy: {reason}\n"
    head = f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: text/plain\r\nContent-Length: {len(body)}\r\n"
    return head.encode() + CLOSE + body.encode()


class _Fields:
    """The header fields that follow a first line."""

    def __init__(self, block: bytes) -> None:
        self._lines: list[tuple[bytes, bytes]] = []
        self.notable: dict[bytes, bytes] = {}  # in lower case, with repeated fields joined
        parser = HttpResponseParser(self)
        parser.set_dangerous_leniencies(lenient_optional_cr_before_lf=True)  # safe, as each line is written anew
        try:
            with suppress(HttpParserUpgrade):
                # httptools gets a first line of ours: it would refuse methods it does not know, and UTF-8 in a target.
                parser.feed_data(b"HTTP/1.1 200 OK" + block)
        except HttpParserError as error:
            raise Malformed(str(error)) from None
        self.options = {option.strip() for option in self.notable.get(b"connection", b"").split(b",")}

    def on_header(self, name: bytes, value: bytes) -> None:
        key = name.lower()
        self._lines.append((key, b"%b: %b\r\n" % (name, value)))
        if key in _NOTABLE:
            value = value.strip().lower()
            self.notable[key] = self.notable[key] + b"," + value if key in self.notable else value

    def length(self, otherwise: int) -> int:
        size, codings = self.notable.get(b"content-length"), self.notable.get(b"transfer-encoding")
        if codings is None:
            if size is not None and not (size.isdigit() and len(size) <= 20):
                raise Malformed("Content-Length is not one number")
            return otherwise if size is None else int(size)
        if size is not None:
            raise Malformed("Content-Length and Transfer-Encoding are both given")
        *inner, outer = (coding.strip() for coding in codings.split(b","))
        if b"chunked" in inner:
            raise Malformed("chunked is not the last transfer coding")
        return CHUNKED if outer == b"chunked" else UNTIL_CLOSE

    def keep_alive(self, minor_version: bytes) -> bool:
        return b"close" not in self.options and (minor_version == b"1" or b"keep-alive" in self.options)

    def whole(self) -> bytes:
        return b"".join([line for _, line in self._lines])

    def end_to_end(self) -> bytes:
        dropped = _HOP_BY_HOP | (self.options - _NEVER_HOP_BY_HOP)
        return b"".join([line for key, line in self._lines if key not in dropped])
