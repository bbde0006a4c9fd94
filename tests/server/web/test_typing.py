"""What is typed arrives as typed, or is refused beside its field."""

import pytest
from playwright.async_api import expect
from surfing import link_for, started

from threadwork.errors import InvalidError
from threadwork.server.web.markdown import render

STEPS = "steps: [{id: say, action: send_message, text: hi}]\n"
GATE = """\
name: gate
steps:
  - id: gate
    action: request_approval
    from: ana
    message: Go?
    fields:
      hosts: {type: list, items: string, default: [a, b]}
      note: {type: string, default: usual}
      copies: {type: integer, default: 2}
      sizes: {type: list, items: integer}
      lead: {type: member}
      room: {type: scope}
      crew: {type: list, items: member, default: [ana]}
"""


async def output_of(server, run):
    return (await server.operator.runs.get(run, wait=30)).steps[0].output


async def test_an_approvals_fields_are_cleared_offered_and_checked(server, open_page):
    await server.operator.members.add("bo")
    run = await started(server, GATE)
    page = await open_page(await link_for(server, "ana"))
    approve = page.get_by_role("button", name="Approve")
    offered = "field => [...field.list.options].map(each => each.value)"
    assert await page.get_by_label("lead").evaluate(offered) == ["ana", "bo"]
    assert await page.get_by_label("room").evaluate(offered) == ["general"]
    for label, text in {"hosts": "", "note": "", "copies": "", "sizes": "1, 2, 3", "lead": "bob"}.items():
        await page.get_by_label(label).fill(text)
    await page.get_by_label("ana", exact=True).uncheck()
    await page.get_by_label("bo", exact=True).check()
    await approve.click()
    await expect(page.get_by_text("copies cannot be empty")).to_be_visible()
    await page.locator("[name='field.copies']").fill("3")
    await approve.click()
    await expect(page.get_by_text("did you mean 'bo'?")).to_be_visible()
    await expect(lead := page.locator("[name='field.lead']")).to_have_attribute("aria-invalid", "true")
    await lead.fill("bo")
    await approve.click()
    await expect(page.locator(".verdict")).to_contain_text('"hosts": []')
    expected = {"hosts": [], "note": "", "copies": 3, "sizes": [1, 2, 3], "lead": "bo", "crew": ["bo"]}
    assert (await output_of(server, run))["fields"] == expected


@pytest.mark.parametrize(
    ("input", "refusal"),
    [
        ({"who": ["ana", "nobody"]}, "input.who: there is no member"),
        ({"bot": "ana"}, "ana is a person"),
        ({"place": {"room": "nosuch"}}, "input.place: there is no channel"),
    ],
)
async def test_a_start_checks_its_names(server, input, refusal):
    fields = (
        "{who: {type: list, items: member}, bot: {type: agent}, place: {type: object, fields: {room: scope}}}"
    )
    await server.operator.workflows.publish(f"name: named\ninput: {fields}\n{STEPS}")
    with pytest.raises(InvalidError, match=refusal):
        await server.client().runs.start("named", input)
    assert (await server.operator.runs.start("named", input)).id  # A program may name one that is to come.
    await server.client().runs.start("named", {"who": ["@Ana", "admin"], "place": {"room": "#general"}})


async def test_a_closed_channel_is_neither_offered_nor_taken(server, surf):
    await server.operator.channels.add("vault", open=False)
    await server.operator.workflows.publish(f"name: named\ninput: {{room: scope}}\n{STEPS}")
    bo = await surf("bo")
    assert "vault" not in (await bo.open("workflows/named")).html
    assert "there is no channel" in (await bo.submit("start-form", {"field.room": "vault"}, 422)).text


@pytest.mark.parametrize(
    ("typed", "output"),
    [("it is {late}", {"text": "it is {late}"}), ("7", {"text": "7"}), ('{"a": 1}', {"a": 1})],
)
async def test_a_question_without_fields_takes_words(server, ana, typed, output):
    run = await started(server, "name: why\nsteps: [{id: why, action: ask, to: ana, text: 'Why?'}]")
    await ana.open("inbox")
    await ana.submit("answer-", {"output": typed})
    assert await output_of(server, run) == output


@pytest.mark.parametrize(("percent", "region", "version"), [(99, "", 1), (1, "north", 2)])
async def test_a_start_by_hand_goes_to_the_version_that_takes_its_input(
    server, ana, percent, region, version
):
    workflows = server.operator.workflows
    await workflows.publish(f"name: tried\n{STEPS}")
    await workflows.publish(f"name: tried\ninput: {{region: string}}\n{STEPS}", activate=False)
    await workflows.canary("tried", 2, percent=percent)
    for _ in range(3):
        assert "field.region" in (await ana.open("workflows/tried"))["start-form"].values()
        run = (await ana.submit("start-form", {"field.region": region})).path.rpartition("/")[2]
        assert (await server.operator.runs.get(run)).version == version


async def test_an_edit_of_comments_is_kept_and_replaces_no_other(server, surf, ana):
    await server.operator.workflows.publish(text := f"name: noted\n{STEPS}")
    bo, cy = await surf("bo", role="admin"), await surf("cy")
    for editor in (ana, bo):
        await editor.open("editor?workflow=noted")
    page = await ana.submit("editor", {"source": f"# Why\n{text}", "act": "publish"})
    assert "means the same as version 1" in page.text
    await bo.submit("editor", {"source": f"# How\n{text}", "act": "publish"}, 412)
    assert (await cy.open("editor?workflow=noted"))["editor"].values()["source"] == f"# Why\n{text}"
    await cy.submit("editor", {"source": f"# Mine\n{text}", "act": "publish"}, 403)


async def test_the_editor_claims_nothing_of_a_text_that_it_could_not_check(server, open_page):
    page = await open_page(await link_for(server, "ana"))
    await page.goto(f"{server.url}/app/editor")
    await page.route("**/editor", lambda route: route.abort())
    await page.locator("#source").fill(f"name: lost\nchannel: nosuch\n{STEPS}")
    await expect(page.locator("#diagnostics")).to_contain_text("This text is not checked")
    await page.unroute("**/editor")
    await expect(page.locator("#diagnostics")).to_have_text("Warning at 2:10 there is no channel 'nosuch'")


@pytest.mark.parametrize("text", ["[todo]: http://example.com", "#", "```sh", "-"])
def test_no_message_shows_as_nothing(text):
    assert render(text).striptags() == text


def test_only_a_whole_name_is_highlighted():
    html = render("@bob @bo-bot a@bo.example https://example.com/@bo @Bo, @STRASSE", ("bo", "Straße"))
    assert [each.partition("<")[0] for each in html.split('"mention">')[1:]] == ["@Bo", "@STRASSE"]


async def test_any_name_leads_to_its_own_page(server, open_page):
    page = await open_page(await link_for(server, "ana"))
    for name in ("..", ".", "a/b?c#%2F"):
        await server.operator.workflows.publish(f"name: '{name}'\n{STEPS}")
        await server.operator.channels.add(name)
        await page.goto(f"{server.url}/app/workflows")
        await page.locator("#main").get_by_role("link", name=name, exact=True).click()
        await expect(page.locator("h1")).to_have_text(name)
        await page.get_by_role("button", name="Start").click()
        await page.wait_for_url("**/app/runs/*")
        await page.locator("#nav").get_by_role("link", name=name, exact=True).click()
        await expect(page.locator("h1")).to_have_text(f"#{name}")
