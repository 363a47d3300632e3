import pytest
from hypothesis import given
from hypothesis import strategies as st

from releve.model.errors import ApiError
from releve.model.kinds import EVENT, NODE, POD
from releve.model.selectors import FieldSelector, Selector, meets

LABELLED = {"a": {"env": "dev", "size": "3"}, "b": {"env": "prod", "size": "big"}, "c": {"env": ""}, "d": None}
KEYS, VALUES = st.sampled_from(["a", "b", "example.com/in"]), st.sampled_from(["1", "x", "in"])
REQUIREMENTS = st.fixed_dictionaries(
    {"key": KEYS, "operator": st.sampled_from(["In", "NotIn"]), "values": st.lists(VALUES, min_size=1)}
) | st.fixed_dictionaries({"key": KEYS, "operator": st.sampled_from(["Exists", "DoesNotExist"])})
SELECTORS = st.fixed_dictionaries(
    {"matchLabels": st.dictionaries(KEYS, VALUES), "matchExpressions": st.lists(REQUIREMENTS)}
)


@pytest.mark.parametrize(
    ("text", "matched"),
    [
        *[("", "abcd"), ("env=dev", "a"), ("env == dev", "a"), ("env!=dev", "bcd"), ("env=", "c"), ("size", "ab")],
        *[("!size", "cd"), ("env in (dev, prod)", "ab"), ("env notin (dev,)", "bd"), ("size>2", "a"), ("size<3", "")],
        ("env in (dev,prod),size!=3", "b"),
    ],
)
def test_what_a_typed_selector_matches(text, matched):
    assert "".join(name for name, labels in LABELLED.items() if Selector.parse(text).matches(labels)) == matched


@pytest.mark.parametrize(
    "text", ["a b", "a=b,", "=b", "a in b", "a in (b", "a in (b c)", "a>b", "!a=b", "a/b/c", "a=b=c"]
)
def test_a_malformed_selector_is_a_bad_request(text):
    with pytest.raises(ApiError, match="unable to parse requirement") as refused:
        Selector.parse(text)
    assert refused.value.code == 400


def test_no_selector_matches_nothing_and_an_empty_one_everything():
    assert not Selector.of(None).matches({})
    assert Selector.of({}).matches(None)


def test_node_affinity_compares_numbers():
    above_two = {"key": "size", "operator": "Gt", "values": ["2"]}
    assert [meets(above_two, labels) for labels in LABELLED.values()] == [True, False, False, False]


@given(SELECTORS, st.dictionaries(KEYS, VALUES))
def test_a_printed_selector_reads_back_the_same_and_its_matches_have_its_equalities(written, labels):
    selector = Selector.of(written)
    assert Selector.parse(str(selector)).matches(labels) == selector.matches(labels)
    assert not selector.matches(labels) or selector.equalities.items() <= labels.items()


@given(st.lists(st.sampled_from([*"a1=!<>(), \\é", " in ", " notin ", "metadata.name"])).map("".join))
def test_any_text_is_a_selector_or_a_bad_request(text):
    for parse in (Selector.parse, lambda text: FieldSelector.parse(POD, text)):
        try:
            assert parse(text).matches({"a": "1"}) in (True, False)
        except ApiError as error:
            assert error.code == 400


def test_field_selectors_read_a_missing_field_as_its_zero_value():
    pod = {"metadata": {"name": "a,b"}, "spec": {}, "status": {"phase": "Running"}}
    assert FieldSelector.parse(POD, r"metadata.name=a\,b,spec.nodeName=,status.phase!=Failed").matches(pod)
    assert not FieldSelector.parse(POD, "status.phase==Failed").matches(pod)
    assert FieldSelector.parse(NODE, "spec.unschedulable=false").matches({"spec": {}})
    assert FieldSelector.parse(EVENT, "source=kubelet").matches({"source": {"component": "kubelet"}})


def test_only_some_fields_of_a_kind_can_be_selected():
    with pytest.raises(ApiError, match=r"field label not supported: spec\.nodeName"):
        FieldSelector.parse(NODE, "spec.nodeName=a")
