"""Quantities such as `500m` and `1.5Gi`, held exactly."""

import math
import re
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

MAX_LENGTH = MAX_EXPONENT = 100

_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_DECIMAL_SUFFIX = {exponent: suffix for suffix, exponent in _DECIMAL.items()}
_BINARY = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_SHAPE = re.compile(r"([+-]?)([0-9]*)(?:\.([0-9]*))?([eEinumkKMGTP]*(?:[-+]?[0-9]*))")
_EXPONENT = re.compile(r"[eE][-+]?[0-9]+")
_NANO, _LARGEST_BINARY = 10**9, 2**63 - 1
_MISSHAPEN = "quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'"


class _Quantity(NamedTuple):
    value: Fraction
    canonical: str


@lru_cache(maxsize=2048)
def _read(text: str) -> _Quantity:
    if len(text) > MAX_LENGTH:
        raise ValueError(f"quantities must be no longer than {MAX_LENGTH} characters")
    if not text or not (shape := _SHAPE.fullmatch(text)):
        raise ValueError(_MISSHAPEN)
    sign, integer, decimals, suffix = shape.groups("")
    digits = (integer.lstrip("0") or "0") + decimals
    number = Fraction(int(sign + digits), 10 ** len(decimals))

    # Kubernetes keeps a spelling that passes a quick test for being canonical, even `1.500` and `+1`.
    if suffix in _BINARY[1:]:
        value = _in_nanos(number * 1024 ** _BINARY.index(suffix))
        value = max(Fraction(-_LARGEST_BINARY), min(value, Fraction(_LARGEST_BINARY)))
        kept = not decimals and int(digits) % 8 and len(digits) <= 14 - 3 * _BINARY.index(suffix)
        return _Quantity(value, text if kept else spell(value, binary=True))
    exponent = _exponent(suffix)
    value, scale = _in_nanos(number * Fraction(10) ** exponent), exponent - len(decimals)
    if scale % 3 == 0 and scale >= -9 and len(digits) <= 18 and digits[0] != "0" and not digits.endswith("000"):
        return _Quantity(value, text)
    return _Quantity(value, spell(value) if suffix in _DECIMAL else _scientific(value))


def _exponent(suffix: str) -> int:
    if suffix in _DECIMAL:
        return _DECIMAL[suffix]
    if not _EXPONENT.fullmatch(suffix):
        raise ValueError("unable to parse quantity's suffix")
    if abs(exponent := int(suffix[1:])) > MAX_EXPONENT:
        raise ValueError(f"a quantity's exponent must be between -{MAX_EXPONENT} and {MAX_EXPONENT}")
    return exponent


def _in_nanos(value: Fraction) -> Fraction:
    """Anything finer than a billionth is rounded away from zero."""
    return Fraction(math.ceil(value * _NANO) if value > 0 else math.floor(value * _NANO), _NANO)


def _engineering(value: Fraction) -> tuple[int, int]:
    """The shortest whole mantissa, and its exponent, a multiple of three."""
    mantissa, exponent = int(_in_nanos(value) * _NANO), -9
    while mantissa and mantissa % 1000 == 0:
        mantissa, exponent = mantissa // 1000, exponent + 3
    return mantissa, exponent if mantissa else 0


def _scientific(value: Fraction) -> str:
    mantissa, exponent = _engineering(value)
    return f"{mantissa}e{exponent}" if exponent else str(mantissa)


def spell(value: Fraction, binary: bool = False) -> str:
    if binary and value.denominator == 1 and abs(value) >= 1024:
        number, power = int(value), 0
        while number % 1024 == 0 and power < len(_BINARY) - 1:
            number, power = number // 1024, power + 1
        return f"{number}{_BINARY[power]}"
    mantissa, exponent = _engineering(value)
    return f"{mantissa}{_DECIMAL_SUFFIX.get(exponent, f'e{exponent}')}"


def parse(text: str) -> Fraction:
    return _read(text).value


def canonical(text: str) -> str:
    return _read(text).canonical


def whole(text: str) -> int:
    return math.ceil(parse(text))


def milli(text: str) -> int:
    return math.ceil(parse(text) * 1000)
