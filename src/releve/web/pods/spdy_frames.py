"""SPDY/3.1 frames, as far as Kubernetes' clients use them. They have no flow control of their own."""

import struct
import zlib
from collections.abc import Iterator
from enum import IntEnum

from msgspec import Struct

MAX_FRAME = 256 << 10  # clients send at most 32 KiB
MAX_HEADERS = 16 << 10  # once inflated

_CONTROL = 0x8003_0000  # the control bit, then the version
_STREAM_ID = 0x7FFF_FFFF
_FIN = 1
_REFUSED_STREAM = 3
_TWO_WORDS = struct.Struct("!II")


class _Type(IntEnum):
    SYN_STREAM = 1
    SYN_REPLY = 2
    RST_STREAM = 3
    PING = 6


def _counted(text: bytes) -> bytes:
    return len(text).to_bytes(4) + text


# Fixed by the protocol: both sides prime their header compression with these 1,423 bytes.
_DICTIONARY = b"".join(
    map(
        _counted,
        b"options,head,post,put,delete,trace,accept,accept-charset,accept-encoding,accept-language,accept-ranges,age,"
        b"allow,authorization,cache-control,connection,content-base,content-encoding,content-language,content-length,"
        b"content-location,content-md5,content-range,content-type,date,etag,expect,expires,from,host,if-match,"
        b"if-modified-since,if-none-match,if-range,if-unmodified-since,last-modified,location,max-forwards,pragma,"
        b"proxy-authenticate,proxy-authorization,range,referer,retry-after,server,te,trailer,transfer-encoding,upgrade,"
        b"user-agent,vary,via,warning,www-authenticate,method,get,status,200 OK,version,HTTP/1.1,url,public,set-cookie,"
        b"keep-alive,origin".split(b","),
    )
) + (
    b"100101201202205206300302303304305306307402405406407408409410411412413414415416417502504505"
    b"203 Non-Authoritative Information204 No Content301 Moved Permanently400 Bad Request401 Unauthorized403 Forbidden"
    b"404 Not Found500 Internal Server Error501 Not Implemented503 Service Unavailable"
    b"Jan Feb Mar Apr May Jun Jul Aug Sept Oct Nov Dec 00:00:00 Mon, Tue, Wed, Thu, Fri, Sat, Sun, GMT"
    b"chunked,text/html,image/png,image/jpg,image/gif,application/xml,application/xhtml+xml,text/plain,text/javascript,"
    b"publicprivatemax-age=gzip,deflate,sdchcharset=utf-8charset=iso-8859-1,utf-,*,enq=0."
)


class ProtocolError(Exception):
    """The peer broke the protocol, so the connection cannot go on."""


class Open(Struct, frozen=True):
    stream: int
    headers: dict[str, str]


class Data(Struct, frozen=True):
    stream: int
    content: bytes


class End(Struct, frozen=True):
    stream: int


class Reset(Struct, frozen=True):
    stream: int


class Ping(Struct, frozen=True):
    id: bytes


Frame = Open | Data | End | Reset | Ping


class FrameReader:
    def __init__(self) -> None:
        self._buffer = bytearray()
        self._inflater = zlib.decompressobj(zdict=_DICTIONARY)

    def feed(self, data: bytes) -> Iterator[Frame]:
        """The frames that these bytes complete. Raises ProtocolError."""
        self._buffer += data
        while len(self._buffer) >= _TWO_WORDS.size:
            first, second = _TWO_WORDS.unpack_from(self._buffer)
            flags, length = divmod(second, 1 << 24)
            if length > MAX_FRAME:
                raise ProtocolError(f"a frame of {length} bytes is over the limit of {MAX_FRAME}")
            if len(self._buffer) < (end := _TWO_WORDS.size + length):
                return
            payload = bytes(self._buffer[_TWO_WORDS.size : end])
            del self._buffer[:end]
            yield from self._frames(first, flags, payload)

    def _frames(self, first: int, flags: int, payload: bytes) -> Iterator[Frame]:
        if first <= _STREAM_ID:
            stream = first
            if payload:
                yield Data(stream, payload)
        elif first & 0xFFFF_0000 != _CONTROL or len(payload) < 4:
            raise ProtocolError("not a SPDY/3 frame")
        else:
            stream = int.from_bytes(payload[:4]) & _STREAM_ID
            match first & 0xFFFF:
                case _Type.SYN_STREAM:
                    yield Open(stream, self._headers(payload[10:]))
                case _Type.RST_STREAM:
                    yield Reset(stream)
                case _Type.PING:
                    yield Ping(payload[:4])
                    return
                case _:  # settings, window updates and farewells change nothing here
                    return
        if flags & _FIN:
            yield End(stream)

    def _headers(self, compressed: bytes) -> dict[str, str]:
        try:
            block = self._inflater.decompress(compressed, MAX_HEADERS)
        except zlib.error as error:
            raise ProtocolError(f"unreadable headers: {error}") from None
        if len(block) == MAX_HEADERS or self._inflater.eof:
            raise ProtocolError(f"headers must be under {MAX_HEADERS} bytes, and share one zlib stream")
        words, position = [], 4
        while position < len(block):
            end = position + 4 + int.from_bytes(block[position : position + 4])
            words.append(block[position + 4 : end].decode(errors="replace"))
            position = end
        if position != len(block) or len(words) != 2 * int.from_bytes(block[:4]):
            raise ProtocolError("the headers do not have the length that they state")
        return dict(zip(words[::2], words[1::2], strict=True))


class ReplyWriter:
    """Replies share one zlib stream, so they must be sent in the order they are made."""

    def __init__(self) -> None:
        self._deflater = zlib.compressobj(zdict=_DICTIONARY, memLevel=1)

    def accept(self, stream: int) -> bytes:
        no_headers = self._deflater.compress(bytes(4)) + self._deflater.flush(zlib.Z_SYNC_FLUSH)
        return _control(_Type.SYN_REPLY, stream.to_bytes(4) + no_headers)


def _control(kind: _Type, payload: bytes) -> bytes:
    return _TWO_WORDS.pack(_CONTROL | kind, len(payload)) + payload


def refusal(stream: int) -> bytes:
    return _control(_Type.RST_STREAM, _TWO_WORDS.pack(stream, _REFUSED_STREAM))


def pong(ping: Ping) -> bytes:
    return _control(_Type.PING, ping.id)


def data(stream: int, content: bytes) -> bytes:
    return _TWO_WORDS.pack(stream, len(content)) + content


def end(stream: int) -> bytes:
    return _TWO_WORDS.pack(stream, _FIN << 24)
