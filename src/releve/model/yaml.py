"""YAML as kubectl reads it: libyaml's syntax, Go's typing of scalars, and the line of every value."""

import base64
import json
import math
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from releve.model.limits import MAX_ALIAS_BYTES, MAX_DEPTH, MAX_FILE_VALUES, MAX_OBJECT_VALUES

_WORDS: dict[str, bool | None] = {
    spelling: value
    for value, words in (
        (True, ["y", "yes", "on", "true"]),
        (False, ["n", "no", "off", "false"]),
        (None, ["", "~", "null"]),
    )
    for word in words
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(0[0-7]*)|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_TYPED_TAGS = frozenset(f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null"))
_BYTES_A_VALUE = 8  # what a value weighs beside its text, so that aliases of empty lists count too
UNRENDERED = "this looks like an unrendered template; render it first, for example with `helm template`"


class YamlError(ValueError):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")
        self.line, self.problem = line, problem


class Node(NamedTuple):
    """A value and where it is written. Aliases share nodes, so nothing is expanded before its size is known."""

    content: Any  # a scalar, a list of nodes, or a dict of nodes
    line: int  # in a mapping, that of the key
    weight: int
    depth: int = 0

    def value(self) -> Any:
        if not self.depth:
            return self.content
        if isinstance(self.content, list):
            return [item.value() for item in self.content]
        return {key: item.value() for key, item in self.content.items()}

    def child(self, step: str | int) -> "Node | None":
        steps = self.content if isinstance(self.content, dict) else range(len(self.content) if self.depth else 0)
        return self.content[step] if step in steps else None


def as_text(data: bytes) -> str:
    """As in kubectl, a byte that is not valid becomes U+FFFD."""
    return data.decode(json.detect_encoding(data), errors="replace")


def load_one(data: bytes) -> Any:
    """The first document's value, or None if there is none."""
    nodes = list(documents(as_text(data), MAX_OBJECT_VALUES))
    return nodes[0].value() if nodes else None


def documents(text: str, most_values: int = MAX_FILE_VALUES) -> Iterator[Node]:
    try:
        yield from _Composer(text, most_values).documents()
    except yaml.MarkedYAMLError as error:
        raise _explained(error, text) from None
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        raise YamlError(line, "found a control character; is this a text file?") from None


def _explained(error: yaml.MarkedYAMLError, text: str) -> YamlError:
    lines = ["", *text.split("\n"), ""]
    marks = [min(mark.line + 1, len(lines) - 1) for mark in (error.problem_mark, error.context_mark) if mark]
    noticed, began = marks[0], marks[-1]
    if re.match(r" *\t", lines[noticed]):
        return YamlError(noticed, "a tab indents this line; YAML takes only spaces")
    if lines[noticed].startswith("```"):
        return YamlError(noticed, "this is a Markdown fence; remove it")
    for number in (noticed, began, noticed - 1):
        if "\N{NO-BREAK SPACE}" in lines[number]:
            return YamlError(number, "this line has a no-break space; replace it with an ordinary one")
    for number in (noticed, began):
        if re.search(r"\{[{%]", lines[number]):
            return YamlError(number, UNRENDERED)
    if error.context == "while scanning a simple key":
        return YamlError(began, "expected `key: value`; is the colon, or the space after it, missing?")
    context = f" {error.context} that starts on line {began}" if began != noticed else ""
    return YamlError(noticed, f"{error.problem}{context}")


class _Composer:
    def __init__(self, text: str, most_values: int) -> None:
        self._most_values = most_values
        self._next = yaml.CBaseLoader(text).get_event
        self._anchors: dict[str, Node] = {}
        self._values = self._aliased_bytes = 0

    def documents(self) -> Iterator[Node]:
        while event := self._next():
            if isinstance(event, yaml.DocumentStartEvent):
                self._anchors.clear()
                yield self._node(self._next(), MAX_DEPTH)

    def _node(self, event: Any, room: int) -> Node:
        line = event.start_mark.line + 1
        self._values += 1
        if self._values > self._most_values:
            raise YamlError(line, f"more than {self._most_values:,} values")
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event.anchor or "", line, room)
        if isinstance(event, yaml.ScalarEvent):
            node = Node(_scalar(event, line), line, _BYTES_A_VALUE + len(event.value))
        elif not room:
            raise YamlError(line, f"nested more than {MAX_DEPTH} levels deep")
        elif isinstance(event, yaml.SequenceStartEvent):
            node = self._sequence(line, room - 1)
        else:
            node = self._mapping(line, room - 1)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _alias(self, anchor: str, line: int, room: int) -> Node:
        if not (node := self._anchors.get(anchor)):
            raise YamlError(line, "this alias refers to no anchor; if it is text that starts with *, quote it")
        self._aliased_bytes += node.weight
        if self._aliased_bytes > MAX_ALIAS_BYTES:
            raise YamlError(line, f"aliases expand to more than {MAX_ALIAS_BYTES // 2**20} MiB")
        if node.depth > room:
            raise YamlError(line, f"nested more than {MAX_DEPTH} levels deep")
        return node._replace(line=line)

    def _sequence(self, line: int, room: int) -> Node:
        items = []
        while not isinstance(event := self._next(), yaml.SequenceEndEvent):
            items.append(self._node(event, room))
        return _collection(items, items, line, 0)

    def _mapping(self, line: int, room: int) -> Node:
        entries: dict[str, Node] = {}
        while not isinstance(event := self._next(), yaml.MappingEndEvent):
            key = self._node(event, room)
            name = _key(key)
            content, _, weight, depth = value = self._node(self._next(), room)
            if name == "<<" and isinstance(event, yaml.ScalarEvent) and event.implicit[0]:
                entries |= _merged(value)
            else:
                entries[name] = Node(content, key.line, weight, depth)
        return _collection(entries, list(entries.values()), line, sum(map(len, entries)))


def _collection(content: Any, items: list[Node], line: int, key_bytes: int) -> Node:
    weight = _BYTES_A_VALUE + key_bytes + sum(item.weight for item in items)
    return Node(content, line, weight, 1 + max((item.depth for item in items), default=0))


def _key(node: Node) -> str:
    if node.depth:
        raise YamlError(node.line, UNRENDERED if isinstance(node.content, dict) else "a key cannot be a list")
    if node.content is None:
        raise YamlError(node.line, "a key cannot be null; if it is text, quote it")
    return node.content if isinstance(node.content, str) else json.dumps(node.content)


def _merged(node: Node) -> dict[str, Node]:
    entries: dict[str, Node] = {}
    for source in reversed(node.content) if isinstance(node.content, list) else [node]:
        if not isinstance(source.content, dict):
            raise YamlError(node.line, "`<<` merges a mapping or a list of mappings")
        entries |= source.content
    return entries


def _scalar(event: yaml.ScalarEvent, line: int) -> Any:
    text = event.value
    if event.tag == "tag:yaml.org,2002:binary":
        try:
            return base64.b64decode(text).decode(errors="replace")
        except ValueError:
            raise YamlError(line, "a !!binary value is not valid base64") from None
    if event.tag not in _TYPED_TAGS and (event.tag or event.style):
        return text
    if text in _WORDS:
        return _WORDS[text]
    if _NOT_FINITE.fullmatch(text):
        raise YamlError(line, f"JSON has no {text}; if it is text, quote it")
    return _number(text) if text[0] in "+-.0123456789" else text


def _number(text: str) -> int | float | str:
    digits = text.replace("_", "")
    if (integer := _INTEGER.fullmatch(digits)) and -(2**63) <= (whole := int(digits, 8 if integer[1] else 0)) < 2**64:
        return whole
    if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)):
        return simplest_number(digits)
    return text


def simplest_number(text: str) -> int | float:
    """kubectl sends `1.0` and `1e3` as whole numbers."""
    number = float(text)
    return int(number) if number.is_integer() and abs(number) < 2**63 else number
