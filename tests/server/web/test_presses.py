"""In a browser: a press does what its label said, once, and what was typed is never lost."""

import asyncio
import re
from contextlib import AsyncExitStack

import pytest
from playwright.async_api import expect
from slow_link import slow_link
from surfing import link_for, started

GATE = "name: gate\nsteps: [{id: gate, action: request_approval, from: any, message: Ship it?}]"
GREETING = """\
name: greeting
input: {who: {type: string, default: world}}
steps: [{id: say, action: send_message, text: "Hello {{ input.who }}"}]
"""
ECHO = """
name: echo
trigger: {on: message_posted, filter: 'trigger.text == "go"'}
steps: [{id: say, action: send_message, text: gone}]
"""


@pytest.fixture
async def visit(server, open_page):
    """Opens a page as ana, over a link with this round trip. The page has it as `.link`."""
    async with AsyncExitStack() as stack:

        async def visit(path, seconds=0, **options):
            link = await stack.enter_async_context(slow_link(server.url, seconds))
            page = await open_page(await link_for(server, "ana"), **options)
            await page.goto(f"{link.url}/app/{path}")
            page.link = link
            return page

        yield visit


def button(page, name):
    return page.get_by_role("button", name=name, exact=True).first


async def aim_at(target):
    await expect(target).to_be_enabled()
    await target.hover()
    return await centre_of(target)


async def centre_of(target):
    box = await target.bounding_box()
    return pytest.approx(box["x"] + box["width"] / 2, abs=2), pytest.approx(
        box["y"] + box["height"] / 2, abs=2
    )


async def press(page):
    """Wherever the pointer is, and whatever is under it."""
    await page.mouse.down()
    await page.mouse.up()


async def press_twice(target, seconds=0.2):
    await aim_at(target)
    await press(target.page)
    await asyncio.sleep(seconds)
    await press(target.page)


async def statuses(server, *runs):
    return [(await server.operator.runs.get(run)).status for run in runs]


async def decide_as_bo(server, run):
    bo = server.host.operator("bo")
    await bo.tasks.decide(await bo.tasks.of_step(run, "gate"), True)


async def said(server):
    return [each.content for each in (await server.operator.channels.timeline("general", kinds=[9])).items]


async def post_many(server, count, word="message"):
    await asyncio.gather(*(server.operator.channels.post("general", f"{word} {n}") for n in range(count)))


async def test_a_decided_card_keeps_its_place_and_the_next_takes_no_press(server, visit):
    await server.operator.members.add("bo")
    runs = [await started(server, GATE) for _ in range(3)]
    page = await visit("inbox")
    cards = page.locator(".task")
    last = await centre_of(cards.last)
    await press_twice(button(page, "Approve"))
    await expect(cards.first).to_contain_text("Approved by ana")

    await aim_at(button(page, "Approve"))
    await decide_as_bo(server, runs[1])
    await expect(cards.nth(1)).to_contain_text("Approved by bo")
    await press(page)
    assert await centre_of(cards.last) == last
    await page.reload()
    await expect(cards).to_have_count(1)
    assert await statuses(server, *runs) == ["succeeded", "succeeded", "waiting"]


@pytest.mark.parametrize("earlier", [0, 30])
async def test_a_new_card_in_a_channel_moves_nothing_under_the_pointer(server, visit, earlier):
    await post_many(server, earlier)
    first = await started(server, GATE)
    page = await visit("channels/general")
    aimed = await aim_at(button(page, "Approve"))
    second = await started(server, GATE)
    await expect(page.locator(".task")).to_have_count(2)
    assert await centre_of(button(page, "Approve")) == aimed
    await press(page)
    await expect(page.locator(".task").first).to_contain_text("Approved by ana")
    assert await statuses(server, first, second) == ["succeeded", "waiting"]


async def test_a_button_that_has_just_appeared_takes_no_press(server, visit):
    page = await visit("inbox")
    await page.evaluate("""new MutationObserver((_, observer) => {
        const approve = document.querySelector("[value=approve]");
        if (!approve) return;
        observer.disconnect();
        const click = new MouseEvent("click", {bubbles: true, cancelable: true, detail: 1});
        window.taken = approve.dispatchEvent(click);
    }).observe(document.body, {childList: true, subtree: true})""")
    await started(server, GATE)
    await expect(button(page, "Approve")).to_be_enabled()
    assert await page.evaluate("window.taken") is False
    await button(page, "Reject").click()
    await expect(page.locator(".task")).to_contain_text("Rejected by ana")


async def test_start_and_roll_back_act_once_and_a_stale_tab_ends_no_second_canary(server, visit):
    workflows = server.operator.workflows
    for word in ("One", "Two", "Three"):
        await workflows.publish(GREETING.replace("Hello", word))
    page = await visit("workflows/greeting", 0.1)
    await press_twice(button(page, "Roll back"), 0.3)
    await expect(page.locator("#top")).to_contain_text("version 2 is active")

    await workflows.canary("greeting", percent=10)
    await page.reload()
    await workflows.rollback("greeting")
    await button(page, "End the canary").click()
    await expect(page.get_by_text("has changed since you read it")).to_be_in_viewport()
    await expect(button(page, "Roll back")).to_be_visible()
    assert (await workflows.get("greeting")).active_version == 2

    await page.get_by_label("who").fill("bo")
    await press_twice(button(page, "Start"), 0.3)
    await page.wait_for_url("**/runs/*")
    assert [run.input for run in (await server.operator.runs.find()).items] == [{"who": "bo"}]


async def test_a_link_and_a_token_are_made_once_and_shown_even_if_the_answer_is_lost(server, surf, visit):
    page = await visit("admin/members", viewport={"width": 390, "height": 700})
    await page.get_by_text("Invite", exact=True).click()
    await page.get_by_label("Name").fill("bo")
    await press_twice(button(page, "Add the member"))
    await expect(page.locator("#members")).to_contain_text("bo")
    await (await surf()).sign_in(await page.locator(".secret").inner_text())

    await page.goto(f"{page.link.url}/app/admin/tokens")
    await page.get_by_text("New token").click()
    await press_twice(button(page, "Make the token"))
    await expect(page.locator(".secret")).to_have_count(1)
    page.link.loses = True
    await button(page, "Make the token").click()
    await expect(page.get_by_text("did not answer")).to_be_visible()
    page.link.loses = False
    await page.reload()
    await page.get_by_text("New token").click()
    await button(page, "Make the token").click()
    assert (await server.client(await page.locator(".secret").inner_text()).members.me()).name == "ana"
    assert len(await server.operator.tokens.all()) == 3  # With the one that the server's fixture made.


async def test_a_double_tap_signs_in(server, visit):
    page = await visit("inbox", 0.3)
    await page.goto((await link_for(server, "bo")).replace(server.url, page.link.url))
    await press_twice(button(page, "Sign in"))
    await expect(page.locator("#sign-out")).to_contain_text("bo")


async def test_messages_arrive_as_typed_and_once(server, visit):
    await server.operator.workflows.publish(ECHO)
    page = await visit("channels/general", 0.7)
    await page.locator("#text").focus()
    await page.keyboard.type("yes\nok\nok\nsee you at 5\n")
    await expect(page.locator(".prose")).to_have_text(["yes", "ok", "ok", "see you at 5"])

    page.link.loses = True
    await page.keyboard.type("go\n")
    await expect(page.get_by_text("did not answer")).to_be_visible()
    await expect(page.locator("#text")).to_have_value("go")
    page.link.loses = False
    await button(page, "Send").click()
    await page.locator("#text").press_sequentially("done\n")
    await expect(page.locator(".prose").last).to_have_text("done")
    assert (await said(server)).count("go") == len((await server.operator.runs.find()).items) == 1


async def test_messages_behind_a_lost_answer_wait_and_survive_a_reload(server, visit):
    page = await visit("channels/general", 0.3)
    page.link.loses = True
    await page.locator("#text").focus()
    await page.keyboard.type("one\ntwo\nthr")
    await expect(page.locator(".note pre")).to_have_text(["one", "two"])
    page.link.loses = False
    await page.reload()
    await expect(page.locator("#text")).to_have_value("thr")
    for _ in range(2):
        await button(page, "Send again").click()
    await expect(page.locator(".prose")).to_have_text(["one", "two"])
    assert await said(server) == ["one", "two"]


async def test_an_editor_replaces_nobodys_work_unawares(server, visit):
    workflows = server.operator.workflows
    await workflows.publish(GREETING)
    page = await visit("editor")
    await page.locator("#source").fill(GREETING.replace("greeting", "GREETING").replace("Hello", "Mine"))
    for _ in range(2):
        await button(page, "Publish and activate").click()
        await expect(page.get_by_text("'greeting' exists already")).to_be_in_viewport()
        await button(page, "Dismiss").click()

    await page.goto(f"{page.url}?workflow=greeting")
    await workflows.publish(GREETING.replace("Hello", "Theirs"))
    await started(server, GATE)
    await expect(page.get_by_role("link", name="Inbox 1")).to_be_visible()
    await page.locator("#source").fill(mine := GREETING.replace("Hello", "Mine"))
    await page.reload()
    await expect(page.locator("#source")).to_have_value(mine)
    await button(page, "Publish and activate").click()
    await expect(page.get_by_text("Its latest version is 2, by ana")).to_be_in_viewport()
    assert "Theirs" in (await workflows.source("greeting")).source
    await page.wait_for_function(
        "r => document.querySelector('[name=_revision]').value === r",
        arg=(await workflows.get("greeting")).revision,
    )
    await button(page, "Publish and activate").click()
    await expect(page.locator("#top")).to_contain_text("version 3 is active")


async def test_older_messages_open_above_and_the_draft_stays(server, visit):
    await post_many(server, 280)
    page = await visit("channels/general")
    await page.locator("#text").fill("half a thought")
    for _ in range(5):
        await page.locator("#older").hover()
        top = page.locator(f"#{await page.locator('.post').first.get_attribute('id')}")
        place = await centre_of(top)
        await press(page)
        await expect(page.locator(".post").first).not_to_have_id(await top.get_attribute("id"))
        assert await centre_of(top) == place
    await expect(page.locator("#older")).to_have_count(0)
    await expect(page.locator("#text")).to_have_value("half a thought")
    await page.locator("#text").press("Enter")
    await expect(page.locator(".post").last).to_contain_text("half a thought")
    await expect(page.locator(".post").last).to_be_in_viewport()


async def test_a_message_sent_from_older_ones_is_shown_though_news_overtakes_its_answer(server, visit):
    await post_many(server, 280)
    page = await visit("channels/general")
    while not await page.locator("#latest").count():
        top = await page.locator(".post").first.get_attribute("id")
        await page.locator("#older").click()
        await expect(page.locator(".post").first).not_to_have_id(top)

    async def answer_late(route):
        async with page.expect_response(lambda response: "channels/general" in response.url):
            answer = await route.fetch(max_redirects=0)
        await route.fulfill(response=answer)

    await page.route("**/messages", answer_late)
    await page.locator("#text").fill("overtaken")
    await page.locator("#text").press("Enter")
    await expect(page.locator(".post").last).to_contain_text("overtaken")


async def test_a_draft_outlasts_a_flood_of_messages_and_its_session(server, visit):
    run = await started(server, GATE)
    page = await visit("channels/general")
    await page.get_by_label("Comment").fill("after a long look")
    await post_many(server, 60)
    await expect(page.get_by_text("message 59")).to_be_attached()
    await expect(page.get_by_label("Comment")).to_be_in_viewport()

    await page.locator("#text").fill("still here")
    await page.context.clear_cookies()
    await page.keyboard.press("Enter")
    await expect(page.get_by_text("Your session has ended")).to_be_visible()
    await expect(page.locator("#text")).to_have_value("still here")
    await page.goto((await link_for(server, "ana")).replace(server.url, page.link.url))
    await button(page, "Sign in").click()
    await expect(page.get_by_label("Comment")).to_have_value("after a long look")
    await button(page, "Approve").click()
    await expect(page.locator(".verdict")).to_contain_text("after a long look")
    await page.get_by_role("link", name="general").click()
    await expect(page.locator("#text")).to_have_value("still here")
    assert await statuses(server, run) == ["succeeded"]


async def test_a_refusal_of_a_stale_card_stays_until_it_is_dismissed(server, visit):
    await server.operator.members.add("bo")
    run = await started(server, GATE)
    page = await visit("inbox")
    await page.route("**/app/live*", lambda route: route.abort())
    await page.reload()
    await decide_as_bo(server, run)
    await page.get_by_label("Comment").fill("not today")
    await button(page, "Reject").click()
    card = page.locator(".task")
    await expect(card).to_contain_text("Approved by bo")
    await page.unroute("**/app/live*")
    await started(server, GATE)
    await expect(card).to_have_count(2)
    await expect(card.first.get_by_text("it is too late")).to_be_in_viewport()
    await expect(card.first).to_contain_text("not today")
    await button(page, "Dismiss").click()
    await expect(page.get_by_text("it is too late")).to_have_count(0)


async def test_a_refusal_stands_beside_its_field_and_a_secret_is_no_draft(server, visit):
    fields = "".join(f"  f{n}: {{type: string, default: x}}\n" for n in range(15))
    source = f"name: long\ninput:\n  sizes: {{type: list, items: integer}}\n{fields}"
    source += "steps: [{id: a, action: delay, duration: 1s}]"
    await server.operator.workflows.publish(source)
    page = await visit("workflows/long", viewport={"width": 390, "height": 700})
    await page.get_by_label("sizes").fill('["big"]')
    await button(page, "Start").click()
    await expect(page.get_by_label("sizes")).to_have_accessible_description(re.compile("must be an integer"))
    await expect(page.locator(".note")).to_be_in_viewport()
    await expect(page.get_by_label("sizes")).to_have_value('["big"]')

    await page.goto(f"{page.link.url}/app/admin/secrets")
    await page.get_by_text("Set a secret").click()
    await page.get_by_label("Name", exact=True).fill("deploy_key")
    await page.get_by_label("Value").fill("hunter2")
    kept = await page.evaluate("JSON.stringify(localStorage)")
    assert "deploy_key" in kept and "hunter2" not in kept


async def test_without_script_a_refusal_shows_what_was_typed_but_no_secret(ana):
    await ana.open("admin/secrets")
    page = await ana.submit("set-form", {"name": "no such name!", "value": "hunter2"}, 422)
    assert "no such name!" in page.all("textarea")[0].text and "hunter2" not in page.html
    await ana.open("channels/general")
    ana.http.cookie_jar.clear()
    page = await ana.submit("composer", {"text": "a long thought"}, 401)
    assert [each.text for each in page.all("textarea")] == ["a long thought"]
