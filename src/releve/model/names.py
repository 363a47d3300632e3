"""The grammars of names, label keys and label values. Each check returns its complaints, in the API's words."""

import re
from collections.abc import Callable
from functools import lru_cache

NameCheck = Callable[[str], tuple[str, ...]]

_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_UNDERSCORED = "[a-z0-9]([-_a-z0-9]*[a-z0-9])?"
_QUALIFIED = "([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]"
_ENDS = "must start and end with an alphanumeric character"
_LONGEST_REMEMBERED = 512


def too_long(limit: int) -> str:
    return f"must be no more than {limit} characters"


def explained(rule: str, pattern: str, *examples: str) -> str:
    listed = " or ".join(f"'{example}', " for example in examples)
    return f"{rule} (e.g. {listed}regex used for validation is '{pattern}')"


def _remembered(check: NameCheck) -> NameCheck:
    """The same few names come back on every write. Long ones stay out of the cache, which bounds its memory."""
    cached = lru_cache(maxsize=2048)(check)
    return lambda text: cached(text) if len(text) <= _LONGEST_REMEMBERED else check(text)


def _grammar(limit: int, pattern: str, rule: str, *examples: str) -> NameCheck:
    def check(text: str) -> tuple[str, ...]:
        length = (too_long(limit),) if len(text) > limit else ()
        return length if re.fullmatch(pattern, text) else (*length, explained(rule, pattern, *examples))

    return _remembered(check)


dns_subdomain = _grammar(
    253,
    rf"{_LABEL}(\.{_LABEL})*",
    f"a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', and {_ENDS}",
    "example.com",
)
search_domain = _grammar(
    253,
    rf"_?{_UNDERSCORED}(\._?{_UNDERSCORED})*",
    f"a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '_', '-' or '.', and {_ENDS}",
    "example.com",
)
service_name = _grammar(
    63,
    "[a-z]([-a-z0-9]*[a-z0-9])?",
    "a DNS-1035 label must consist of lower case alphanumeric characters or '-', "
    "start with an alphabetic character, and end with an alphanumeric character",
    "my-name",
    "abc-123",
)
label_value = _grammar(
    63,
    f"({_QUALIFIED})?",
    f"a valid label must be an empty string or consist of alphanumeric characters, '-', '_' or '.', and {_ENDS}",
    "MyValue",
    "my_value",
    "12345",
)
_dotless_label = _grammar(
    63,
    _LABEL,
    f"a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', and {_ENDS}",
    "my-name",
    "123-abc",
)
_key_characters = _grammar(
    253,
    "[-._a-zA-Z0-9]+",
    "a valid config key must consist of alphanumeric characters, '-', '_' or '.'",
    "key.name",
    "KEY_NAME",
    "key-name",
)
_NAME_PART = explained(
    f"must consist of alphanumeric characters, '-', '_' or '.', and {_ENDS}", _QUALIFIED, "MyName", "my.name", "123-abc"
)


def as_prefix(text: str) -> str:
    """A name that more will be added to may end in a dash."""
    return f"{text[:-1]}a" if text.endswith("-") and len(text) > 1 else text


def subdomain_prefix(text: str) -> tuple[str, ...]:
    return dns_subdomain(as_prefix(text))


def dns_label(text: str) -> tuple[str, ...]:
    complaints = _dotless_label(text)
    if complaints and "." in text and not dns_subdomain(text):
        return (*complaints[:-1], "must not contain dots")
    return complaints


@_remembered
def qualified_name(text: str) -> tuple[str, ...]:
    """A label key: a name, after an optional DNS prefix and a slash."""
    prefix, slash, name = text.rpartition("/")
    if "/" in prefix:
        return (
            f"a qualified name {_NAME_PART} with an optional DNS subdomain prefix and '/' (e.g. 'example.com/MyName')",
        )
    complaints: list[str] = []
    if slash:
        complaints += [f"prefix part {each}" for each in (dns_subdomain(prefix) if prefix else ["must be non-empty"])]
    if not 0 < len(name) <= 63:
        complaints.append(f"name part {too_long(63) if name else 'must be non-empty'}")
    if not re.fullmatch(_QUALIFIED, name):
        complaints.append(f"name part {_NAME_PART}")
    return tuple(complaints)


def config_key(text: str) -> tuple[str, ...]:
    """A key of a ConfigMap or Secret, which may become a file's name."""
    if text in (".", ".."):
        return (f"must not be '{text}'",)
    return (*_key_characters(text), *(["must not start with '..'"] if text.startswith("..") else []))


@_remembered
def port_name(text: str) -> tuple[str, ...]:
    faults = {
        too_long(15): len(text) > 15,
        "must contain only alpha-numeric characters (a-z, 0-9), and hyphens (-)": not re.fullmatch("[-a-z0-9]+", text),
        "must contain at least one letter (a-z)": not re.search("[a-z]", text),
        "must not contain consecutive hyphens": "--" in text,
        "must not begin or end with a hyphen": text.startswith("-") or text.endswith("-"),
    }
    return tuple(complaint for complaint, found in faults.items() if found)


def variable_name(text: str) -> tuple[str, ...]:
    if text.isascii() and text.isprintable() and "=" not in text:
        return ()
    return ("a valid environment variable name must consist only of printable ASCII characters other than '='",)


def path_segment(text: str) -> tuple[str, ...]:
    """The least that any object's name must be, since it goes in a URL."""
    if text in (".", ".."):
        return (f"may not be '{text}'",)
    return tuple(f"may not contain '{character}'" for character in "/%" if character in text)
