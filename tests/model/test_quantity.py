from contextlib import suppress
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from releve.model import quantity

SUFFIXES = ["", "n", "u", "m", "k", "M", "G", "E", "Ki", "Mi", "Gi", "Ei", "e3", "e-2", "E+7"]
QUANTITIES = st.builds(
    "{}{}.{}{}".format, st.sampled_from("+-0"), st.integers(0), st.integers(0), st.sampled_from(SUFFIXES)
)


@pytest.mark.parametrize(
    ("text", "canonical"),
    [("0.5", "500m"), ("1.5Gi", "1536Mi"), ("1024Mi", "1Gi"), ("1e3", "1e3"), ("0.1n", "1n"), ("-0", "0")],
)
def test_canonical_spellings(text, canonical):
    assert quantity.canonical(text) == canonical


def test_amounts_are_exact_and_round_up():
    assert quantity.parse("0.1") * 3 == Fraction(3, 10)
    assert (quantity.whole("1500m"), quantity.milli("1u"), quantity.whole("1Mi")) == (2, 1, 2**20)


@pytest.mark.parametrize("text", ["", "1K", "1_000", "NaN", "1 Gi", "٣", "1e999999999", "9" * 5000])
def test_what_is_no_quantity_or_too_large_is_refused(text):
    with pytest.raises(ValueError, match="quantit"):
        quantity.parse(text)


@given(QUANTITIES)
def test_the_canonical_spelling_keeps_the_value_and_is_its_own(text):
    canonical = quantity.canonical(text)
    assert quantity.parse(canonical) == quantity.parse(text)
    assert quantity.canonical(canonical) == canonical


@given(st.text("0123456789.+-eEinumkKMGTP _"))
def test_any_text_is_a_quantity_or_a_value_error(text):
    with suppress(ValueError):
        assert quantity.whole(text) >= quantity.parse(text)
