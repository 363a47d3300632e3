"""Reads struct definitions, with their tags, from the reflection data of a 64-bit Linux Go program."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

KINDS = {1: "bool", 2: "int64", 5: "int32", 6: "int64", 8: "byte", 14: "double", 24: "string"}
KINDS |= {21: "map", 22: "pointer", 23: "slice", 25: "struct"}
RELATIVE_RELOCATION, HAS_PACKAGE, HAS_TAG = 8, 1, 2


class Program:
    def __init__(self, path: Path) -> None:
        self.data = path.read_bytes()
        table, entry_size, count, names_index = struct.unpack_from("<Q10xHHH", self.data, 0x28)
        headers = [struct.unpack_from("<I12xQQQ", self.data, table + index * entry_size) for index in range(count)]
        names = self.data[headers[names_index][2] :][:4096]
        self.sections = {names[name:].partition(b"\0")[0].decode(): place for name, *place in headers}
        relocations = struct.iter_unpack("<QQQ", self.section(".rela"))
        self.pointers = {at: target for at, kind, target in relocations if kind == RELATIVE_RELOCATION}
        self.types_start, offset, _ = self.sections[".data.rel.ro"]
        self.shift = self.types_start - offset

    def section(self, name: str) -> bytes:
        _, offset, size = self.sections[name]
        return self.data[offset : offset + size]

    def number(self, form: str, address: int) -> int:
        return int(struct.unpack_from(form, self.data, address - self.shift)[0])

    def name(self, address: int) -> tuple[str, str]:
        """A name and its tag, each stored after its length."""
        name, after = self._text(address + 1)
        return name, self._text(after)[0] if self.number("B", address) & HAS_TAG else ""

    def _text(self, address: int) -> tuple[str, int]:
        length, width = self.number("B", address), 1
        if length >= 0x80:
            length, width = length - 0x80 + (self.number("B", address + 1) << 7), 2
        start = address + width - self.shift
        return self.data[start : start + length].decode(), address + width + length

    def structs(self) -> Iterator["GoType"]:
        for (offset,) in struct.iter_unpack("<i", self.section(".data.rel.ro.typelink")):
            listed = GoType(self, self.types_start + offset)
            if listed.kind == "pointer" and listed.element.kind == "struct":
                yield listed.element


@dataclass(frozen=True)
class GoType:
    program: Program
    address: int

    @property
    def kind(self) -> str:
        return KINDS.get(self.program.number("B", self.address + 23) & 0x1F, "other")

    @property
    def name(self) -> str:
        return self._name_at(40).rpartition(".")[2]

    @property
    def package(self) -> str:
        """Of a struct."""
        return self._name_at(80) if self.program.number("B", self.address + 20) & HAS_PACKAGE else ""

    @property
    def element(self) -> "GoType":
        return GoType(self.program, self.program.pointers[self.address + (56 if self.kind == "map" else 48)])

    def fields(self) -> Iterator[tuple[str, "GoType"]]:
        """The tag and the type of each of a struct's fields."""
        pointers = self.program.pointers
        for index in range(self.program.number("<Q", self.address + 64)):
            field = pointers[self.address + 56] + 24 * index
            yield self.program.name(pointers[field])[1], GoType(self.program, pointers[field + 8])

    def _name_at(self, offset: int) -> str:
        return self.program.name(self.program.types_start + self.program.number("<i", self.address + offset))[0]
