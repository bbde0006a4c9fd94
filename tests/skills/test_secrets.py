import base64
import json
import random
from urllib.parse import urlencode

import pytest

from threadwork import PermanentError
from threadwork.skills.masking import Mask
from threadwork.skills.secrets import Secrets, from_environment


def test_a_secret_comes_from_its_variable(monkeypatch):
    monkeypatch.setenv("THREADWORK_SECRET_LINT_TOKEN", "s3cret")
    assert from_environment("lint_token") == from_environment("lint-token") == "s3cret"


def test_an_unset_secret_names_its_variable():
    with pytest.raises(PermanentError, match="THREADWORK_SECRET_NOT_THERE"):
        from_environment("not_there")


def test_only_secrets_that_were_handed_out_are_scrubbed():
    secrets = Secrets({"short": "abc", "long": "abcdef", "pin": "1234", "unused": "xyz"}.get)
    assert [secrets.get(name) for name in ("short", "long", "pin")] == ["abc", "abcdef", "1234"]
    assert secrets.scrub({"abc": ["<abcdef>", "xyz", 1234, 12345, None]}) == {
        "[secret]": ["<[secret]>", "xyz", "[secret]", 12345, None]
    }


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes])
def test_base64_is_masked_in_any_alignment_and_across_lines(encode):
    dice = random.Random(1)
    for _ in range(60):
        secret = "".join(dice.choices("abcXYZ019?>~é", k=dice.randint(8, 90)))
        before, after = dice.randbytes(dice.randint(0, 70)), dice.randbytes(dice.randint(0, 4))
        masked = Mask([secret]).scrub([encode(before + secret.encode() + after).decode()])[0]
        start, end = masked.replace("\n", "").rstrip("=").split("[secret]")
        assert len(start) <= len(before) * 4 / 3 + 1 and len(end) <= len(after) * 4 / 3 + 2


def test_a_secret_is_masked_in_json_as_go_writes_it():
    assert Mask(["tom&jerry<1>"]).scrub(r'{"key": "tom\u0026jerry\u003c1\u003e"}') == '{"key": "[secret]"}'


def test_what_stands_around_a_secret_is_kept():
    mask = Mask(["abcdefgh12", "12345678", "one line\nand another"])
    assert mask.scrub("\na\r\nabcdefgh12345678\n12345678 \ud800") == "\na\r\n[secret]\n[secret] \ud800"
    assert mask.scrub({"key": "<one line\r\nand another>"}) == {"key": "<[secret]>"}
    assert mask.scrub({"abcdefgh12": 1, "12345678": 2}) == {"[secret]": 1, "[secret] 2": 2}
    assert mask.scrub(clean := {"a": ["bcdefgh12"]}) is clean


def test_an_escaped_secret_is_scrubbed_too():
    secrets = Secrets(lambda name: 'pä ss/"\nword')
    value = secrets.get("any")
    said = " ".join([repr(value), json.dumps(value), urlencode({"key": value})])
    assert secrets.scrub(said) == "'[secret]' \"[secret]\" key=[secret]"


def test_a_value_that_is_no_longer_than_the_secret_is_masked():
    assert Mask(["12345678", "a much longer secret"]).scrub(12345678) == "[secret]"
