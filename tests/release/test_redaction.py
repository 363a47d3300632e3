import base64
import html
import json
import textwrap
from urllib.parse import quote, quote_plus

import pytest

from releve.failure import Failure
from releve.release.redaction import Redactor
from tests.support.drill import deployment
from tests.support.manifests import manifest

VALUE = 'Zq7/"x<9>\\é+K2 w&Lm4?~Tt8=Rv5'
RAW = VALUE.encode()


def redactor(*others, **values):
    data = {key: base64.b64encode(value.encode()).decode() for key, value in values.items()}
    return Redactor([manifest("Secret", data=data), *others])


@pytest.mark.parametrize(
    "logged",
    [
        VALUE,
        VALUE[:9],
        VALUE[5:20],
        json.dumps(VALUE)[1:-1],
        json.dumps(json.dumps(VALUE)[1:-1])[1:-1],
        json.dumps(VALUE, ensure_ascii=False)[1:-1].replace("<", "\\u003c").replace(">", "\\u003e")[:16],
        repr(RAW)[2:-1],
        html.escape(VALUE),
        quote(VALUE),
        quote_plus(VALUE).replace("%2F", "%2f"),
        RAW.hex().upper(),
        RAW.hex(" "),
        base64.b64encode(RAW).decode(),
        base64.urlsafe_b64encode(RAW).decode().rstrip("="),
    ],
)
def test_a_value_is_hidden_in_any_usual_encoding_whole_or_in_part(logged):
    assert redactor(key=VALUE)(f"got ({logged}) back") == "got ([secret]) back"


@pytest.mark.parametrize("user", [b"me:", b"you:", b"them:"])
def test_a_value_is_hidden_inside_longer_base64(user):
    shown = redactor(key=VALUE)(base64.b64encode(user + RAW + b"!!!").decode())
    assert len(shown.replace("[secret]", "")) <= (len(user) + 3) * 4 // 3 + 4


def test_a_value_that_is_wrapped_is_hidden_to_its_last_character():
    wrapped = "\n  ".join(textwrap.wrap(RAW.hex(), 7))
    assert set(redactor(key=VALUE)(wrapped).split("\n")) == {"[secret]"}


@pytest.mark.parametrize(
    "value", ["postgres://shop:p%40ss@db:5432/shop", "redis://:p@ss@cache", "host=db password=p@ss", "a: 1\np@ss\n"]
)
def test_a_short_password_inside_a_value_is_hidden_alone(value):
    assert redactor(key=value)("refused p@ss for shop") == "refused [secret] for shop"


def test_any_line_of_a_huge_value_is_hidden():
    value = "".join(f"{number * 7919:x}" for number in range(30_000))
    assert redactor(key=value)(value[70_001:70_041]) == "[secret]"


def test_names_and_very_short_values_stay():
    redact = redactor(deployment("postgres"), user="postgres", debug="on")
    assert redact("deployment/postgres is on") == "deployment/postgres is on"


def test_a_failure_is_redacted_even_if_the_secret_is_not_valid():
    redact = Redactor([manifest("Secret", data={"key": "not base64!"}, stringData=["hunter22"])])
    with pytest.raises(Failure, match=r"^bad \[secret\], \[secret\]$"), redact.on_failure():
        raise Failure("bad not base64!, ['hunter22']")
