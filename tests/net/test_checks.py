import json

import pytest

from threadwork.actions import signatures
from threadwork.compiler.compilation import compile_workflow
from threadwork.plan.signatures import Catalog

READS_STATUS = {"id": "say", "action": "send_message", "text": "{{ steps.call.output.status }}"}


def found(*later, **keys):
    step = {"id": "call", "action": "call_webhook", "url": "https://api.test/", **keys}
    source = {
        "name": "flow",
        "input": {"x": "string"},
        "vars": {"api": "https://api.test"},
        "steps": [step, *later],
    }
    compilation = compile_workflow(json.dumps(source), Catalog(signatures()), default_name="flow")
    return [f"{each.severity} {each.code}" for each in compilation.diagnostics]


@pytest.mark.parametrize(
    "url",
    [
        "{{ input.x }}",
        "https://{{ input.x }}.test/",
        "https://api.test{{ input.x }}",
        "{{ vars.api }}{{ input.x }}",
    ],
)
def test_a_host_from_a_runs_data_needs_a_base(url):
    assert found(url=url) == ["error missing_key"]
    assert found(url=url, base="{{ vars.api }}/v1") == []


@pytest.mark.parametrize(
    "url",
    ["https://api.test/{{ input.x }}", "{{ vars.api }}/{{ input.x }}", "{{ secrets.url }}?q={{ input.x }}"],
)
def test_a_settled_host_needs_none(url):
    assert found(url=url) == []


@pytest.mark.parametrize(
    "keys",
    [
        {"url": "api.test/hook"},
        {"base": "{{ input.x }}"},
        {"body": "a", "json": 1},
        {"method": "FETCH"},
        {"accept": ["4xx"]},
        {"headers": {"a b": "c"}},
        {"headers": {"Host": "other.test"}},
        {"headers": {"a": "1", "A": "2"}},
        {"if": "secrets.token == 'a'"},
        {"idempotency_key": "{{ secrets.token }}"},
        {"body": "{{ secrets.token | json }}"},
        {"json": {"a": "{{ 'x' + secrets.token }}"}},
    ],
    ids=str,
)
def test_a_mistake_is_one_error(keys):
    assert [each.split()[0] for each in found(**keys)] == ["error"]


@pytest.mark.parametrize(
    ("headers", "warns"),
    [
        ({"Authorization": "Bearer abc"}, True),
        ({"X-Api-Key": "{{ vars.api }}"}, True),
        ({"Authorization": "Bearer {{ secrets.token }}"}, False),
        ({"Authorization": "Bearer {{ input.x }}"}, False),
        ({"Idempotency-Key": "order-1234567890"}, False),
    ],
)
def test_a_credential_in_a_header_warns(headers, warns):
    assert found(headers=headers) == ["warning plain_credential"] * warns


def test_reading_the_status_without_accept_warns():
    assert found(READS_STATUS) == ["warning missing_accept"]
    assert found(READS_STATUS, accept=404) == []
