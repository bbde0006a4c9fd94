"""Every page, filled with markup wherever a member, a skill or an endpoint has a say."""

import json
from itertools import product
from types import SimpleNamespace
from uuid import uuid4

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from axe_playwright_python.base import AXE_SCRIPT
from serving import UNLIMITED
from surfing import link_for, started

from threadwork import Context, PermanentError, skill
from threadwork.access.sessions import make_link
from threadwork.app.config import Config, Egress, Server
from threadwork.schemas.events import DIFF
from threadwork.server.web.format import url
from threadwork.skills.python.function import as_skill

MARKUP = """"'></textarea></title><script>x()</script><x-evil onclick=x()>"""
TEXT = json.dumps(MARKUP)
WORKFLOW = f"""
name: {TEXT}
description: {TEXT}
title: {TEXT}
channel: {TEXT}
input:
  text: {{type: string, default: {TEXT}, description: {TEXT}}}
  choice: {{type: enum, values: [{TEXT}], default: {TEXT}}}
steps:
  - {{id: topic, action: set_channel_topic, topic: {TEXT}}}
  - {{id: give, name: {TEXT}, action: run_skill, skill: give, for_each: [1, 2], with: {{text: {TEXT}}}}}
  - {{id: refuse, name: {TEXT}, action: run_skill, skill: refuse, on_failure: skip-and-warn}}
  - {{id: first, action: request_approval, from: any, message: {TEXT}}}
  - {{id: ask, needs: [first], action: ask, to: ana, text: {TEXT}, output: {{a: string}}}}
  - {{id: hear, needs: [first], action: wait_for_event, event: {TEXT}}}
  - id: second
    needs: [first]
    if: {json.dumps(f"input.text == {TEXT}")}
    action: request_approval
    from: any
    message: {TEXT}
    fields: {{note: {{type: string, default: {TEXT}}}}}
"""
SERIOUS_FAULTS = """async () => (await axe.run({resultTypes: ["violations"], preload: false})).violations
    .filter((each) => ["serious", "critical"].includes(each.impact))
    .map((each) => [each.id, each.nodes[0].html])"""


@skill
async def give(text: str) -> dict[str, str]:
    return {text: text}


@skill
async def refuse(ctx: Context) -> None:
    raise PermanentError(MARKUP)


@pytest.fixture
async def endpoint():
    """Refuses its first request, and takes the rest."""
    statuses = iter([400])

    async def answer(_):
        return web.Response(status=next(statuses, 200), text=MARKUP)

    app = web.Application()
    app.router.add_post("/", answer)
    async with TestServer(app) as running:
        yield f"127.0.0.1:{running.port}"


@pytest.fixture
async def server(start_server, endpoint):
    config = Config(server=Server(**UNLIMITED), egress=Egress(allow=(endpoint,)))
    return await start_server(skills=map(as_skill, [give, refuse]), options={"config": config})


@pytest.fixture
async def filled(server, endpoint):
    ana = server.operator
    await ana.members.add(MARKUP)
    await ana.groups.add(f"g{MARKUP}", ["ana"])
    await ana.tokens.create("ana", label=MARKUP)
    await ana.secrets.set("key", MARKUP)
    await ana.channels.add(MARKUP)
    other = server.host.operator(MARKUP)
    said = await other.channels.post(
        MARKUP, f"{MARKUP} @{MARKUP} [a](https://example.org/{MARKUP})\n```{MARKUP}\n{MARKUP}"
    )
    await other.channels.post(MARKUP, f"+{MARKUP}", kind=DIFF, reply_to=said.id)
    await other.channels.post(
        MARKUP, f"# {MARKUP}\n\n| a | b |\n|--:|---|\n| `{MARKUP}` | [x](javascript:x()) |"
    )
    await ana.channels.react(MARKUP, said.id, "eyes")
    await ana.workflows.publish(WORKFLOW.replace("[1, 2]", "[1]"))
    run = await started(server, WORKFLOW)
    await other.tasks.decide(await other.tasks.of_step(run, "first"), True, comment=MARKUP)
    call = f"{{id: call, action: call_webhook, url: 'http://{endpoint}/', json: {{a: {TEXT}}}}}"
    failed = await started(server, f"name: calling\nsteps: [{call}]", until="failed")
    (letter,) = (await ana.dead_letters.find()).items
    await other.workflows.publish(
        "name: hooked\ntrigger: {on: webhook}\nvars: {a: b}\nsteps: [{id: s, action: delay, duration: 1s}]",
        binding=MARKUP,
        vars={"a": MARKUP},
    )
    await ana.subscriptions.add(f"http://{endpoint}/", types=["run.cancelled"], workflow=MARKUP)
    await ana.bridges.add("telegram")
    await ana.bridges.link("telegram", "1001", MARKUP, guests="ana")
    pages = [
        url("channels", MARKUP),
        url("channels", MARKUP, "threads", said.id),
        url("runs", code=MARKUP),
        *(url("runs", run, step=step) for step in ("give", "refuse")),
        url("runs", failed, step="call"),
        url("workflows", MARKUP),
        url("workflows", MARKUP, "versions", 2),
        url("editor", workflow=MARKUP),
        url("admin", "dead-letters", letter.id),
        *map(url, ("channels", "inbox", "runs", "workflows")),
        *(url("admin", each) for each in ("members", "tokens", "secrets", "dead-letters", "endpoints")),
        *(url("admin", each) for each in ("groups", "subscriptions", "bridges", "queues", "log")),
        url("admin", "members", other.access.member.id, "departure"),
        url("channels", MARKUP, "settings"),
        url("workflows", "hooked"),
        url("workflows", "hooked", "settings"),
    ]
    return SimpleNamespace(pages=pages, failed=failed)


async def test_markup_stays_text(server, filled, surf):
    for name in ("ana", MARKUP):
        member = await surf(name)
        pages = [await member.open(path) for path in filled.pages if name == "ana" or "admin" not in path]
        pages.append(await member.open(url("runs", MARKUP), 404))
        pages.append(await member.open((await link_for(server, MARKUP)).removeprefix(server.url)))
        for page in pages:
            assert "<x-evil" in page.text, page.path
            assert not page.all("x-evil") and all("src" in each.attributes for each in page.all("script"))
            for each in page.all():
                assert not [name for name in each.attributes if name.startswith(("on", "style", "<"))], (
                    page.path
                )
                assert each.attributes.get("href", "#").startswith(("/app", "#", "https://")), page.path


async def test_another_workspace_sees_nothing_and_changes_nothing(server, filled, ana, surf):
    await server.other_workspace()
    olga = await surf()
    await olga.sign_in(await make_link(server.host.operator(workspace="other").access, "olga"))
    csrf, forms = (await olga.open("inbox"))["sign-out"].values()["csrf"], {}
    for path in filled.pages:
        forms |= {
            each.attributes["action"]: each for each in (await ana.open(path)).all("form", method="post")
        }
        async with olga.http.get(path) as answer:
            assert answer.status == 404 or "x-evil" in path or "x-evil" not in await answer.text(), path
    for action, form in forms.items():
        button = next((each.attributes for each in form.all("button") if "name" in each.attributes), None)
        sent = (
            form.values()
            | {"text": "hello", "csrf": csrf}
            | ({button["name"]: button["value"]} if button else {})
        )
        async with ana.http.post(action, data=sent, allow_redirects=False) as answer:
            assert answer.status == 403, f"{action} takes another session's token"
        if action.count("/") > 3:  # It names something.
            async with olga.http.post(action, data=sent, allow_redirects=False) as answer:
                assert answer.status == 404, action


async def test_no_odd_value_makes_a_page_or_a_form_fail(filled, ana):
    names = ("before", "after", "keep", "step", "against", "version", "from", "workflow", "endpoint")
    odd = ("\0", "9" * 30, "0")
    for path in (*filled.pages, *(url("workflows", MARKUP, "versions", each) for each in odd[1:])):
        for value in odd:
            async with ana.http.get(path, params=dict.fromkeys(names, value)) as answer:
                assert answer.status < 500, (path, value)
    forms = {}
    for path in filled.pages:
        forms |= {
            each.attributes.get("action"): each for each in (await ana.open(path)).all("form", method="post")
        }
    del forms["/app/sign-out"]
    for (action, form), value in product(forms.items(), (*odd, "")):
        sent = dict.fromkeys(form.values(), value) | {"csrf": form.values()["csrf"], "_key": uuid4().hex}
        sent.pop("_revision", None)
        sent |= {
            each.attributes["name"]: each.attributes["value"]
            for each in form.all("button")[:2]
            if "name" in each.attributes
        }
        async with ana.http.post(action, data=sent, allow_redirects=False) as answer:
            assert answer.status < 500, (action, value)


async def test_a_dead_letter_is_replayed(server, filled, ana, endpoint):
    assert f"{endpoint}/ refuses calls" in (await ana.open("admin/endpoints"))["endpoints"].text
    await ana.open("admin/dead-letters")
    again = (await ana.submit("settle-", {"act": "replay"})).path.rpartition("/")[2]
    run = await server.operator.runs.get(again, wait=30)
    assert (run.retry_of, run.status) == (filled.failed, "succeeded")
    assert "No dead letters" in (await ana.open("admin/dead-letters")).text


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 390)])
async def test_axe_finds_nothing_serious_and_no_page_is_too_wide(server, filled, open_page, scheme, width):
    link = await link_for(server, "ana")
    page = await open_page(link, color_scheme=scheme, viewport={"width": width, "height": 1400})
    faults = []
    for address in (*(server.url + path for path in filled.pages), link, await link_for(server, "ana")):
        assert (await page.goto(address)).status == (410 if address == link else 200)
        await page.evaluate("document.querySelector('.top .menu')?.setAttribute('open', '')")
        await page.evaluate(AXE_SCRIPT)
        faults += [(address, *each) for each in await page.evaluate(SERIOUS_FAULTS)]
        main = page.locator("main")
        assert await main.evaluate("main => main.scrollWidth <= main.clientWidth"), address
        assert not await page.locator("x-evil").count()
    assert not faults
