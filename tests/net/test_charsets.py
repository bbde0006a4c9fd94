"""A call's body leaves in the charset that it declares."""

import pytest

FORM = "application/x-www-form-urlencoded"


@pytest.mark.parametrize(
    ("content_type", "body", "sent"),
    [
        ("text/plain; charset=iso-8859-15", "{{ input.x }}", b"5 \xa4"),
        (f"{FORM}; charset=windows-1252", "price={{ input.x }}", b"price=5+%80"),
        ("application/json; charset=utf-16be", '["{{ input.x }}"]', '["5 €"]'.encode("utf-16be")),
    ],
)
async def test_a_body_is_sent_in_its_charset(stage, content_type, body, sent):
    await stage.call({"x": "5 €"}, body=body, headers={"Content-Type": content_type})
    assert [request.body for request in stage.requests] == [sent]


@pytest.mark.parametrize(
    "content_type", ["text/plain; charset=latin1", f"{FORM}; charset=ascii", "a/b; charset=hex"]
)
async def test_what_the_charset_cannot_hold_is_not_sent(stage, content_type):
    run = await stage.call({"x": "5 €"}, body="{{ input.x }}", headers={"Content-Type": content_type})
    step = await stage.step(run)
    assert (step.status, step.reason, step.attempts, stage.requests) == ("failed", "invalid_body", 1, [])
