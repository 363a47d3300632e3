"""Checks of single values."""

import ipaddress
import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any

from releve.model import names
from releve.model.errors import FieldError
from releve.model.types.meta import Fields

Errors = Iterator[FieldError]

NOT_NEGATIVE = "must be greater than or equal to 0"
PROTOCOLS = ("SCTP", "TCP", "UDP")


def items(fields: Fields, name: str, path: str) -> list[tuple[Any, str]]:
    """Each item of a list field, with its path."""
    if not (listed := fields.get(name)):
        return []
    return [(item, f"{path}.{name}[{index}]".removeprefix(".")) for index, item in enumerate(listed)]


def named(check: names.NameCheck, text: str, path: str) -> Iterable[FieldError]:
    complaints = check(text)
    return [FieldError.invalid(path, text, complaint) for complaint in complaints] if complaints else ()


def required_name(check: names.NameCheck, text: str | None, path: str) -> Iterable[FieldError]:
    return named(check, text, path) if text else [FieldError.required(path)]


def optional_name(check: names.NameCheck, fields: Fields, name: str, path: str) -> Iterable[FieldError]:
    return named(check, fields[name], f"{path}.{name}") if name in fields else ()


def required(fields: Fields, path: str, *wanted: str) -> list[FieldError]:
    return [FieldError.required(f"{path}.{name}") for name in wanted if not fields.get(name)]


def not_negative(fields: Fields, path: str, *counts: str) -> list[FieldError]:
    return [
        FieldError.invalid(f"{path}.{name}", fields[name], NOT_NEGATIVE) for name in counts if fields.get(name, 0) < 0
    ]


def one_of(choices: Sequence[str], fields: Fields, name: str, path: str) -> Iterable[FieldError]:
    """Says nothing of a field that is left out."""
    if name not in fields or fields[name] in choices:
        return ()
    return [FieldError.not_supported(f"{path}.{name}", fields[name], choices)]


def between(low: int, high: int, number: int, path: str) -> Iterable[FieldError]:
    return (
        ()
        if low <= number <= high
        else [FieldError.invalid(path, number, f"must be between {low} and {high}, inclusive")]
    )


def port(value: int | str, path: str) -> Iterable[FieldError]:
    return between(1, 65535, value, path) if isinstance(value, int) else named(names.port_name, value, path)


def count_or_percent(value: int | str, path: str) -> Errors:
    if isinstance(value, int):
        if value < 0:
            yield FieldError.invalid(path, value, NOT_NEGATIVE)
    elif percent(value) is None:
        rule = "a valid percent string must be a numeric string followed by an ending '%'"
        yield FieldError.invalid(path, value, names.explained(rule, "[0-9]+%", "1%", "93%"))


def at_most_everything(value: int | str, path: str) -> Errors:
    if (percent(value) or 0) > 100:
        yield FieldError.invalid(path, value, "must not be greater than 100%")


def percent(value: int | str) -> int | None:
    return int(value[:-1]) if isinstance(value, str) and re.fullmatch("[0-9]{1,18}%", value) else None


def unique(value: Hashable, seen: set[Any], path: str) -> Iterable[FieldError]:
    if value in seen:
        return [FieldError.duplicate(path, value)]
    seen.add(value)
    return ()


def immutable(new: object, old: object, path: str) -> Errors:
    if new != old:
        yield FieldError.invalid(path, new, "field is immutable")


def no_backsteps(file_path: str, path: str) -> Errors:
    if ".." in file_path.split("/"):
        yield FieldError.invalid(path, file_path, "must not contain '..'")


def descending(file_path: str, path: str) -> Errors:
    if file_path.startswith("/"):
        yield FieldError.invalid(path, file_path, "must be a relative path")
    yield from no_backsteps(file_path, path)


def address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    """Kubernetes still accepts leading zeros, and no zone."""
    try:
        return None if "%" in text else ipaddress.ip_address(re.sub(r"(?<![0-9a-fA-F])0+(?=[0-9])", "", text))
    except ValueError:
        return None


def ip(text: str, path: str) -> Errors:
    if address(text) is None:
        yield FieldError.invalid(path, text, "must be a valid IP address, (e.g. 10.9.8.7 or 2001:db8::ffff)")


def routable_ip(text: str, path: str) -> Errors:
    if (found := address(text)) is None:
        yield from ip(text, path)
    elif found.is_unspecified:
        yield FieldError.invalid(path, text, f"may not be unspecified ({text})")
    elif found.is_loopback:
        yield FieldError.invalid(path, text, "may not be in the loopback range (127.0.0.0/8, ::1/128)")
    elif found.is_link_local:
        yield FieldError.invalid(path, text, "may not be in the link-local range (169.254.0.0/16, fe80::/10)")
    elif str(found).startswith(("224.0.0.", "ff02:")):
        yield FieldError.invalid(path, text, "may not be in the link-local multicast range (224.0.0.0/24, ff02::/10)")


def cidr(text: str, path: str) -> Errors:
    network, _, bits = text.partition("/")
    if (found := address(network)) is None or not re.fullmatch("[0-9]{1,3}", bits) or int(bits) > found.max_prefixlen:
        yield FieldError.invalid(path, text, "must be a valid CIDR value, (e.g. 10.9.8.0/24 or 2001:db8::/64)")
