import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from releve.model.limits import MAX_DEPTH
from releve.model.yaml import YamlError, load_one

TEXT = st.text(st.characters(max_codepoint=0xD7FF), max_size=20)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | TEXT,
    lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner),
    max_leaves=15,
)
PIECES = [*"-:[]{},\n\t '\"#|>?%\0é", "a", "0x", "1e", "&a ", "*a", "<<", "---", "!!int ", "!!binary ", ": ", "- "]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("[on, off, yes, no, y, N, 'on', oN]", [True, False, True, False, True, False, "on", "oN"]),
        ("[0755, 0o755, 089, 0x1F, 1_000, 1e3, 1.0, 1.20]", [493, 493, 89, 31, 1000, 1000, 1, 1.2]),
        (
            "[22:22, 2024-01-02, 123e4567, 1.2.3, =, !foo 1, !!str 1]",
            ["22:22", "2024-01-02", "123e4567", "1.2.3", "=", "1", "1"],
        ),
        ("[~, null, '', !!int '1', !!binary aGk=]", [None, None, "", 1, "hi"]),
        ("{on: a, 80: b, a: 1, a: 2}", {"true": "a", "80": "b", "a": 2}),
        ("[&a {p: 1}, {<<: *a, p: 2}, {p: 2, <<: *a}, &a 3, *a]", [{"p": 1}, {"p": 2}, {"p": 1}, 3, 3]),
        ("{<<: [{p: 1}, {p: 2, q: 2}]}", {"p": 1, "q": 2}),
    ],
)
def test_values_are_typed_as_kubectl_types_them(text, value):
    assert json.dumps(load_one(text.encode()), sort_keys=True) == json.dumps(value, sort_keys=True)


def test_an_alias_is_a_copy():
    first, second = load_one(b"[&a {p: 1}, *a]")
    assert first is not second


def laughs():
    return "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(20))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("a: 1\nb: .inf", "line 2: JSON has no .inf"),
        ("~: a", "line 1: a key cannot be null"),
        ("a:\n\tb: 1", "line 2: a tab indents"),
        ("a: 1\nb:2\nc: 3", "line 2: expected `key: value`"),
        ("a: 1\n{{- if .b }}\nb: 2", "line 2: this looks like an unrendered template"),
        ("a:\n  {{ include 'b' . }}\n  c: 2", "line 2: this looks like an unrendered template"),
        ("```yaml\na: 1", "line 1: this is a Markdown fence"),
        ("a:\N{NO-BREAK SPACE}1\nb: 2", "line 1: this line has a no-break space"),
        ("host: *.example.com", "line 1: "),
        ("a: &a [*a]", "refers to no anchor"),
        ("a: 1\nb: \0\x01 binary", "line 2: found a control character"),
        (f"[{'a,' * 200_000}]", "more than 200,000 values"),
        (laughs(), "aliases expand to more than 3 MiB"),
        ("[" * 101 + "]" * 101, f"nested more than {MAX_DEPTH} levels"),
        ("[" * 100_000, "nest"),
        (f"a: &a {'[' * 60}{']' * 60}\nb: {'[' * 60}*a{']' * 60}", f"nested more than {MAX_DEPTH} levels"),
    ],
    ids=lambda text: text[:30],
)
def test_a_refusal_names_the_line_and_the_cause(text, complaint):
    with pytest.raises(YamlError, match=complaint):
        load_one(text.encode())


@given(JSON)
def test_json_reads_as_itself(value):
    assert load_one(json.dumps(value).encode()) == value


@settings(max_examples=500)
@given(st.lists(st.sampled_from(PIECES)).map(lambda pieces: "".join(pieces).encode()) | st.binary())
def test_any_bytes_give_json_data_or_an_error_with_a_line(data):
    try:
        json.dumps(load_one(data), allow_nan=False)
    except YamlError as error:
        assert error.line >= 1
