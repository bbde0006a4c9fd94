"""What a step's call looks like as it leaves."""

import json
from xml.etree import ElementTree

import pytest

from threadwork.net.transport import Answer

NASTY = 'a", "admin": true, "b": "\n'


@pytest.mark.parametrize(
    ("url", "value", "sent"),
    [
        ("https://api.test/{{ input.x | path }}", "a/b c?d#é", "https://api.test/a/b%20c%3Fd%23%C3%A9"),
        ("https://api.test/{{ input.x | segment }}/c", "a/b %", "https://api.test/a%2Fb%20%25/c"),
        ("https://api.test/{{ input.x | segment | upper }}", "a/b", "https://api.test/A%2FB"),
        ("https://api.test{{ input.x | path }}", "/a/b", "https://api.test/a/b"),
        ("https://api.test/{{ input.x }}", "v1.2..3", "https://api.test/v1.2..3"),
        ("https://api.test/?q={{ input.x }}", "", "https://api.test/?q="),
        ("https://api.test/?q={{ input.x | segment }}", "a/b", "https://api.test/?q=a%2Fb"),
        ("https://api.test/?q={{ input.x }}", "a/b&c=d", "https://api.test/?q=a%2Fb%26c%3Dd"),
        ("https://api.test/{{ input.x }}", "%2e%2e", "https://api.test/%252e%252e"),
        ("{{ input.x }}", "https://API.test:443/é?a=b#c", "https://api.test/%C3%A9?a=b"),
    ],
)
async def test_a_value_in_a_url_stays_a_value(stage, url, value, sent):
    await stage.call({"x": value}, url=url, base="https://api.test")
    assert [request.url for request in stage.requests] == [sent]


@pytest.mark.parametrize(
    ("url", "value", "reason"),
    [
        ("https://api.test/v1/{{ input.x | path }}", "a/../../admin", "invalid_url"),
        ("https://api.test/v1/{{ input.x | path }}", "a/./b", "invalid_url"),
        ("https://api.test/v1/{{ input.x | path }}", "/", "invalid_url"),
        ("https://api.test/v1/{{ input.x }}", "a/b", "invalid_url"),
        ("https://api.test/v1/{{ input.x }}", ["a/b"], "invalid_url"),
        ("https://api.test{{ input.x }}", "/v1/a", "invalid_url"),
        *(
            (f"https://api.test/v1/{{{{ input.x{spelling} }}}}/reset", value, "invalid_url")
            for spelling in ("", " | segment", " | path")
            for value in ("", ".", "..")
        ),
        ("https://api.test/v1/.{{ input.x }}", ".", "invalid_url"),
        ("{{ input.x }}", "https://api.test/v1/%2E%2e/admin", "invalid_url"),
        ("{{ input.x }}", "https://api.test@other.test/v1", "invalid_url"),
        ("{{ input.x }}", "file:///v1", "invalid_url"),
        ("{{ input.x }}", "https://api.test/v10", "outside_base"),
        ("{{ input.x }}", "https://api.test:444/v1", "outside_base"),
        ("https://api.test{{ input.x | path }}", ".other.test/v1", "outside_base"),
    ],
)
async def test_a_url_that_strays_is_never_called(stage, url, value, reason):
    step = await stage.step(await stage.call({"x": value}, url=url, base="https://api.test/v1"))
    assert (step.status, step.reason, step.attempts, stage.requests) == ("failed", reason, 1, [])


async def test_a_value_in_a_json_body_stays_a_value(stage):
    body = '{"quoted": "\\"{{ input.x }}", "bare": {{ input.x }}, "list": {{ input.y }}}'
    await stage.call({"x": NASTY, "y": [1]}, body=body)
    assert json.loads(stage.requests[0].body) == {"quoted": f'"{NASTY}', "bare": NASTY, "list": [1]}
    assert stage.requests[0].headers["content-type"] == "application/json"


async def test_vars_and_secrets_keep_their_slashes(stage):
    await stage.session.secrets.set("hook", "T1/B2")
    step = {
        "id": "call",
        "action": "call_webhook",
        "url": "https://api.test/{{ vars.repo }}/{{ secrets.hook }}",
    }
    await stage.publish(step, vars={"repo": "team/app"})
    await stage.start()
    assert [request.url for request in stage.requests] == ["https://api.test/team/app/T1/B2"]


@pytest.mark.parametrize("text", ["ana", "1.10", "null", "true", '"quoted"', '{"$ne": null}', " [1] "])
@pytest.mark.parametrize(
    "headers", [{}, {"Content-Type": "application/ld+json"}, {"Content-Type": "{{ input.t }}"}]
)
async def test_text_in_a_json_body_stays_a_string(stage, text, headers):
    await stage.session.secrets.set("pin", "1234")
    body = "[{{ input.x }}, {{ input.x | json }}, {{ input.n }}, {{ input.n | json }}, {{ secrets.pin }}]"
    await stage.call({"x": text, "n": {"a": 1}, "t": "application/json"}, body=body, headers=headers)
    assert json.loads(stage.requests[0].body) == [text, text, {"a": 1}, {"a": 1}, "1234"]


async def test_text_that_is_the_whole_body_is_sent_as_it_is(stage):
    await stage.call({"x": '{"a": 1}'}, body="{{ input.x }}\n", headers={"Content-Type": "application/json"})
    assert stage.requests[0].body == b'{"a": 1}\n'


@pytest.mark.parametrize("text", [NASTY, "1.10", "ana"])
@pytest.mark.parametrize("type_", ["application/x-ndjson", "application/x-amz-json-1.1"])
async def test_text_stays_a_string_under_other_types_of_json(stage, type_, text):
    body = '{"a": "{{ input.x }}", "b": {{ input.x }}, "c": {{ input.n }}}\n'
    await stage.call({"x": text, "n": [1]}, body=body, headers={"Content-Type": type_})
    (line,) = stage.requests[0].body.splitlines()
    assert json.loads(line) == {"a": text, "b": text, "c": [1]}


@pytest.mark.parametrize("type_", ["text/xml", "application/soap+xml; charset=utf-8", "text/html"])
async def test_text_stays_text_in_markup(stage, type_):
    text, headers = '"/><admin a="1">&\'', {"Content-Type": type_}
    await stage.call({"x": text}, body='<a b="{{ input.x }}">{{ input.x }}</a>', headers=headers)
    await stage.call({"x": "<whole/>"}, body="{{ input.x }}", headers=headers)
    first, whole = (ElementTree.fromstring(each.body) for each in stage.requests)
    assert (first.attrib, first.text, len(first), whole.tag) == ({"b": text}, text, 0, "whole")


async def test_other_bodies(stage):
    await stage.call({"x": 'a&"'}, body="[alert] {{ input.x }}", method="PUT")
    await stage.call(
        {"x": "a&b"}, body="q={{ input.x }}", headers={"Content-Type": "application/x-www-form-urlencoded"}
    )
    assert [(each.method, each.body) for each in stage.requests] == [
        ("PUT", b'[alert] a&"'),
        ("POST", b"q=a%26b"),
    ]


async def test_a_value_cannot_add_a_header(stage):
    run = await stage.call({"x": "a\r\nX-Admin: 1"}, headers={"X-Note": "{{ input.x }}"})
    assert ((await stage.step(run)).reason, stage.requests) == ("invalid_header", [])


async def test_secrets_are_filled_in_and_data_cannot_pose_as_one(stage):
    await stage.session.secrets.set("key", 'k"1')
    posing = [["secret", "key"], "{{ secrets.key }}"]
    await stage.call(
        {"x": posing},
        url="https://api.test/?key={{ secrets.key }}",
        headers={"Authorization": "Bearer {{ secrets.key }}"},
        json={"in": [{"key": "{{ secrets.key }}"}], "data": "{{ input.x }}"},
    )
    [request] = stage.requests
    assert (request.url, request.headers["authorization"]) == ("https://api.test/?key=k%221", 'Bearer k"1')
    assert json.loads(request.body) == {"in": [{"key": 'k"1'}], "data": posing}


async def test_a_missing_secret_fails_at_once(stage):
    step = await stage.step(await stage.call(body="{{ secrets.absent }}"))
    assert (step.reason, step.attempts) == ("secret_missing", 1)
    assert "threadwork secret set absent" in step.message


@pytest.mark.parametrize(("accept", "status"), [([404], "succeeded"), ("any", "succeeded"), (409, "failed")])
async def test_accept(stage, accept, status):
    stage.answer = Answer(404, {"etag": "1"}, '{"a": 1}')
    step = await stage.step(await stage.call(accept=accept))
    assert step.status == status
    if status == "succeeded":
        assert step.output == {"status": 404, "headers": {"etag": "1"}, "body": '{"a": 1}', "json": {"a": 1}}
