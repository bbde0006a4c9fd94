import asyncio
import json

import pytest
from aiohttp import web


@pytest.fixture
async def http(rig, service):
    return await rig.open(f"""
        kind = "http"
        url = "{service.url}/items/{{{{ item | default('all') | segment }}}}?key={{{{ secrets.key }}}}"
        headers = {{X-Key = "{{{{ secrets.key }}}}", X-Note = "{{{{ note | default('none') }}}}"}}
    """)


async def hang_up(request):
    request.transport.abort()
    return web.Response()


async def test_the_arguments_are_posted_and_the_answer_is_the_output(http, service):
    service.answers = [{"size": 3}]
    step = await http.call({"item": "a/b?c#é"})
    [request] = service.requests
    assert (step.output, service.bodies) == ({"size": 3}, [{"item": "a/b?c#é"}])
    assert request.raw_path == "/items/a%2Fb%3Fc%23%C3%A9?key=s3cret-value"
    assert request.headers["X-Key"] == "s3cret-value"


@pytest.mark.parametrize(
    ("spelling", "item", "path"),
    [
        ("", "a b", "/items/a%20b/x?q=a%20b"),
        (" | path", "a/b", "/items/a/b/x?q=a/b"),
        ("", "a/b", None),
        ("", "", None),
        (" | segment", ".", None),
        (" | path", "a/../b", None),
    ],
)
async def test_an_argument_cannot_lead_to_another_resource(rig, service, spelling, item, path):
    url = f"{service.url}/items/{{{{ item{spelling} }}}}/x?q={{{{ item }}}}"
    service.answers = [{}]
    step = await (await rig.open(f'kind = "http"\nurl = "{url}"')).call({"item": item})
    assert step.status == ("succeeded" if path else "failed")
    assert [request.raw_path for request in service.requests] == ([path] if path else [])


@pytest.mark.parametrize(
    ("body", "output"), [("", {"value": None}), ("[1]", {"value": [1]}), ('\ufeff{"a": 1}\r\n', {"a": 1})]
)
async def test_any_json_is_a_result(http, service, body, output):
    service.answers = [service.reply(200, body)]
    assert (await http.call()).output == output


async def test_an_answer_is_read_in_its_charset(http, service):
    async def answer(request):
        response = web.Response(text='{"price": "5 €"}', charset="iso-8859-15")
        response.enable_compression(web.ContentCoding.gzip)
        return response

    service.answers = [answer]
    assert (await http.call()).output == {"price": "5 €"}


async def test_a_passing_failure_is_retried_under_one_key(http, service):
    service.answers = [service.reply(503), hang_up, service.reply(200, "<html>"), {"ok": True}]
    step = await http.call(attempts=4)
    assert (step.output, step.attempts) == ({"ok": True}, 4)
    assert len({request.headers["Idempotency-Key"] for request in service.requests}) == 1


async def test_the_next_attempt_waits_for_retry_after(http, service):
    service.answers = [service.reply(429, **{"Retry-After": "600"})]
    run = await http.start(attempts=2)
    await http.until(run, lambda step: step.status == "waiting")
    with http.host.wiring.reading():
        due, *_ = http.host.wiring.runs.find(run).core.next_timer()
    assert due - http.host.wiring.clock.now() > 500_000


@pytest.mark.parametrize("status", [202, 307, 400, 401])
async def test_a_refusal_or_a_redirect_is_not_retried(http, service, status):
    service.answers = [service.reply(status, Location=f"{service.url}/elsewhere")]
    step = await http.call(attempts=3)
    assert (step.status, len(service.requests)) == ("failed", 1)
    assert f"answered {status}" in step.message


async def test_a_secret_is_masked_even_where_the_message_is_cut(http, service):
    service.answers = [service.reply(400, "x" * 1994 + "s3cret-value")]
    run = await http.start()
    assert (await http.end(run)).message.endswith("x[secre")
    assert "s3cr" not in json.dumps(await http.session.runs.journal(run))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"item": ".."}, "the segment '.' or '..'"), ({"note": "a\r\nX-B: c"}, "printable ASCII")],
)
async def test_an_argument_stays_text(http, service, arguments, message):
    assert message in (await http.call(arguments)).message
    assert not service.requests


async def test_a_call_that_may_have_arrived_is_not_repeated_if_it_must_not_be(http, service):
    service.answers = [hang_up]
    run = await http.start(attempts=3, repeatable=False)
    await http.until(run, lambda step: step.status == "uncertain")
    assert len(service.requests) == 1


async def test_a_service_that_is_down_is_told_without_its_url(http, service):
    await service.stop()
    step = await http.call(attempts=2, repeatable=False)
    assert (step.attempts, step.message) == (2, "cannot connect to the service: Connection refused")


async def test_cancelling_the_run_closes_the_connection(http, service):
    closed = asyncio.Event()

    async def hold(request):
        try:
            await asyncio.Event().wait()
        finally:
            closed.set()

    service.answers = [hold]
    run = await http.start()
    await service.arrivals.get()
    await http.session.runs.cancel(run)
    await closed.wait()
    assert (await http.end(run)).status == "cancelled"
