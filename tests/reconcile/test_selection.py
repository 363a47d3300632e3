from hypothesis import given, settings
from hypothesis import strategies as st

from releve.model.selectors import Selector
from releve.reconcile.selection import ANY_NAMESPACE, SelectorIndex

labels = st.dictionaries(st.sampled_from("abc"), st.sampled_from("xy"))
terms = st.lists(st.sampled_from(["a=x", "a=y", "b=x", "b in (x,y)", "c", "!c", "c!=x"]), max_size=3)
selectors = terms.map(lambda each: Selector.parse(",".join(each)))
changes = st.lists(
    st.tuples(st.integers(0, 5), st.sampled_from(["here", "there", ANY_NAMESPACE]), st.none() | selectors)
)


@settings(derandomize=True, deadline=None, database=None)
@given(changes, labels)
def test_the_index_finds_what_trying_every_selector_finds(changes, labels):
    index, plain = SelectorIndex(), {}
    for key, namespace, selector in changes:
        plain[key] = selector and namespace != "there" and selector.matches(labels)
        if selector:
            index.put(key, namespace, selector)
        else:
            index.remove(key)
    assert sorted(index.matching("here", labels)) == sorted(key for key, matches in plain.items() if matches)
