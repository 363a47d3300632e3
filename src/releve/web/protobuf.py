"""Kubernetes' protobuf request bodies, read into the JSON that they stand for."""

import base64
import struct
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec

from releve.model.schema import Field, Message, message_for
from releve.model.types.meta import Json

MAGIC = b"k8s\0"
MOST_FIELDS = 200_000

_VARINT, _FIXED64, _COUNTED, _FIXED32 = 0, 1, 2, 5
_EPOCH = datetime.fromtimestamp(0, UTC)

_Raw = int | bytes  # a varint, or the bytes of any other wire type


def decode(data: bytes) -> Json:
    """Raises ValueError. Fields that the schema does not know are skipped, as protobuf intends."""
    if not data.startswith(MAGIC):
        raise ValueError("it does not start with Kubernetes' protobuf prefix")
    reader = _Reader()
    envelope = reader.parts(data[len(MAGIC) :])
    names = reader.parts(envelope.get(1, b""))
    api_version, kind = _text(names.get(1, b"")), _text(names.get(2, b""))
    if (message := message_for(api_version, kind)) is None:
        raise ValueError(f'no kind "{kind[:80]}" is registered for version "{api_version[:80]}"')
    return {"apiVersion": api_version, "kind": kind} | reader.message(message, envelope.get(2, b""))


class _Reader:
    """No message in the schema contains itself, so the depth is bounded; this bounds the breadth."""

    def __init__(self) -> None:
        self._fields_left = MOST_FIELDS

    def parts(self, raw: _Raw) -> dict[int, _Raw]:
        return dict(self._fields(raw))

    def message(self, message: Message, raw: _Raw) -> Json:
        result: Json = {}
        for number, content in self._fields(raw):
            if field := message.numbered.get(number):
                self._set(result, field, content)
        return result

    def _set(self, result: Json, field: Field, raw: _Raw) -> None:
        if field.map:
            entry = self.parts(raw)
            result.setdefault(field.name, {})[_text(entry.get(1, b""))] = self._value(field, entry.get(2, b""))
        elif field.repeated:
            is_packed = field.type in ("int32", "int64") and isinstance(raw, bytes)
            items = self._packed(_bytes(raw)) if is_packed else [raw]
            result.setdefault(field.name, []).extend(self._value(field, item) for item in items)
        elif field.inline:
            result |= self._value(field, raw)
        elif (value := self._value(field, raw)) or field.pointer or field.message or not field.omitempty:
            result[field.name] = value

    def _value(self, field: Field, raw: _Raw) -> Any:
        if field.message:
            return self.message(field.message, raw)
        if scalar := _SCALARS.get(field.type):
            return scalar(raw)
        if field.type == "StringList":
            return [_text(item) for number, item in self._fields(raw) if number == 1]
        if wrapped := _WRAPPED.get(field.type):
            return wrapped(self.parts(raw))
        raise ValueError(f"{field.name} can only be sent as JSON or YAML")

    def _fields(self, raw: _Raw) -> Iterator[tuple[int, _Raw]]:
        data, position = _bytes(raw), 0
        while position < len(data):
            self._count_one()
            tag, position = _varint(data, position)
            value, position = _content(data, position, tag & 7)
            yield tag >> 3, value

    def _packed(self, data: bytes) -> Iterator[_Raw]:
        position = 0
        while position < len(data):
            self._count_one()
            value, position = _varint(data, position)
            yield value

    def _count_one(self) -> None:
        self._fields_left -= 1
        if self._fields_left < 0:
            raise ValueError(f"it has more than {MOST_FIELDS} fields")


def _varint(data: bytes, position: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[position : position + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    raise ValueError("a number has no end")


def _content(data: bytes, position: int, wire_type: int) -> tuple[_Raw, int]:
    if wire_type == _VARINT:
        return _varint(data, position)
    if wire_type == _COUNTED:
        length, position = _varint(data, position)
    elif wire_type in (_FIXED32, _FIXED64):
        length = 4 if wire_type == _FIXED32 else 8
    else:
        raise ValueError(f"illegal wire type {wire_type}")
    if position + length > len(data):
        raise ValueError("unexpected EOF")
    return data[position : position + length], position + length


def _bytes(raw: _Raw) -> bytes:
    if not isinstance(raw, bytes):
        raise ValueError("found a number where bytes belong")
    return raw


def _text(raw: _Raw) -> str:
    return _bytes(raw).decode(errors="replace")


def _integer(raw: _Raw) -> int:
    if not isinstance(raw, int):
        raise ValueError("found bytes where a number belongs")
    return (raw + (1 << 63)) % (1 << 64) - (1 << 63)


def _double(raw: _Raw) -> float:
    if len(data := _bytes(raw)) != 8:
        raise ValueError("a double must have eight bytes")
    return float(struct.unpack("<d", data)[0])


def _stamp(parts: dict[int, _Raw], precision: str) -> str | None:
    if not parts:
        return None
    try:
        moment = _EPOCH + timedelta(seconds=_integer(parts.get(1, 0)), microseconds=_integer(parts.get(2, 0)) // 1000)
    except OverflowError:
        raise ValueError("a time is out of range") from None
    return moment.isoformat(timespec=precision).replace("+00:00", "Z")


def _embedded_json(parts: dict[int, _Raw]) -> Any:
    return msgspec.json.decode(_bytes(parts.get(1, b"")) or b"null")


_SCALARS: dict[str, Callable[[_Raw], Any]] = {
    "string": _text,
    "bool": lambda raw: _integer(raw) != 0,
    "int32": _integer,
    "int64": _integer,
    "double": _double,
    "bytes": lambda raw: base64.b64encode(_bytes(raw)).decode(),
}
_WRAPPED: dict[str, Callable[[dict[int, _Raw]], Any]] = {
    "Time": lambda parts: _stamp(parts, "seconds"),
    "MicroTime": lambda parts: _stamp(parts, "microseconds"),
    "Quantity": lambda parts: _text(parts.get(1, b"0")),
    "IntOrString": lambda parts: _text(parts.get(3, b"")) if parts.get(1) else _integer(parts.get(2, 0)),
    "FieldsV1": _embedded_json,
    "RawExtension": _embedded_json,
}
