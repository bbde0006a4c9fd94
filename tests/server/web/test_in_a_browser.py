import re

from playwright.async_api import expect
from processes import Project
from serving import serve
from surfing import link_for, started

SHIPPING = """\
name: shipping
trigger: {on: message_posted, filter: 'trigger.text.startsWith("ship")'}
steps:
  - {id: gate, action: request_approval, from: bo, message: Ship it?}
  - {id: tell, action: send_message, text: "Shipped: {{ steps.gate.output.comment }}"}
"""


async def mark(page):
    """A reload would lose this."""
    await page.evaluate("window.unreloaded = true")


async def is_marked(page):
    return await page.evaluate("window.unreloaded === true")


async def say(page, text):
    await page.locator("#text").fill(text)
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("log")).to_contain_text(text)


async def test_two_people_take_a_run_from_a_message_to_its_reply_across_a_restart(tmp_path, open_page):
    with Project(tmp_path) as project:
        project.write("workflows/shipping.yaml", SHIPPING)
        first = serve(project, "--workflows", "workflows")
        ana = await open_page(first.link)
        await ana.get_by_role("link", name="Admin").click()
        await ana.get_by_text("Invite", exact=True).click()
        await ana.get_by_label("Name").fill("bo")
        await ana.get_by_role("button", name="Add the member").click()
        bo = await open_page(await ana.locator(".secret").inner_text())

        await ana.get_by_role("link", name="general").click()
        await ana.wait_for_load_state()
        await say(ana, "ship 1.4")
        await expect(bo.locator(".card.run")).to_contain_text("waits for approval by bo")
        await ana.locator(".card.run a").click()
        await expect(ana.locator(".shape.waiting")).to_contain_text("gate")
        await ana.get_by_role("button", name="Approve").click()
        await expect(ana.get_by_role("alert").filter(has_text="may not")).to_contain_text(
            "it was asked of bo"
        )
        await mark(ana), await mark(bo)

        await bo.get_by_label("Comment").fill("looks good")
        first.kill()
        await expect(ana.locator("#connection")).to_have_text("Reconnecting…")
        await bo.get_by_role("button", name="Approve").click()
        await expect(bo.get_by_text("The server did not answer")).to_be_visible()
        serve(project, port=first.url.rpartition(":")[2])
        await expect(ana.locator("#connection")).to_be_empty()

        await bo.get_by_role("button", name="Approve").click()
        await expect(bo.get_by_role("log")).to_contain_text("Shipped: looks good")
        await expect(bo.locator(".card.run")).to_contain_text("succeeded")
        await expect(ana.locator(".shape.succeeded")).to_have_count(2)
        assert await is_marked(ana) and await is_marked(bo)


async def test_an_approval_is_given_by_keyboard_alone(server, open_page):
    page = await open_page(await link_for(server, "bo"))
    run = await started(server, SHIPPING)

    async def tab_to(target):
        await expect(target).to_be_visible()
        for _ in range(20):
            await page.keyboard.press("Tab")
            if await target.evaluate("element => element.matches(':focus-visible')"):
                return
        raise AssertionError("Tab does not lead there")

    await tab_to(page.get_by_role("link", name="Inbox 1"))
    await page.keyboard.press("Enter")
    await page.wait_for_url("**/inbox")
    await tab_to(page.get_by_label("Comment"))
    await page.keyboard.type("by")
    await page.keyboard.press("Enter")  # This must decide nothing.
    await page.keyboard.type(" keys")
    await tab_to(page.get_by_role("button", name="Approve"))
    await page.keyboard.press("Enter")
    await expect(page.get_by_text("Nothing waits on you")).to_be_visible()
    await expect(page.locator(".task")).to_be_focused()
    assert (await server.operator.runs.get(run)).steps[0].output["comment"] == "by keys"


async def test_typing_survives_updates_and_names_complete(server, open_page):
    channels = server.operator.channels
    await server.operator.members.add("Bo Peep")
    await channels.add("ops")
    await started(server, SHIPPING.replace("bo", "ana"))
    for number in range(50):
        await channels.post("general", f"message {number}")
    page = await open_page(await link_for(server, "ana"))
    await page.goto(f"{server.url}/app/channels/general")
    await expect(page.get_by_text("message 49")).to_be_in_viewport()
    await page.get_by_role("link", name="Show older").click()
    await page.get_by_label("Comment").fill("half a")
    await channels.post("general", "news")
    await server.host.operator("Bo Peep").channels.post("ops", "elsewhere")
    await expect(page.get_by_role("link", name="ops")).to_have_class("unread")
    await expect(page.get_by_label("Comment")).to_be_in_viewport()
    await page.keyboard.type(" thought")
    await expect(page.get_by_label("Comment")).to_have_value("half a thought")

    await page.locator("#text").press_sequentially("hi @b")
    await expect(page.get_by_role("option")).to_have_text("Bo Peep")
    await page.keyboard.press("Enter")
    await page.keyboard.press("Enter")
    await expect(page.locator(".mention")).to_have_text("@Bo Peep")
    await expect(page.locator(".mention")).to_be_in_viewport()
    await expect(page.locator("#text")).to_have_value("")
    await page.locator(".post").last.hover()
    await page.get_by_label("React").last.click()
    await page.get_by_role("button", name="🎉").click()
    await expect(page.locator(".chip")).to_have_text("🎉 1")


async def test_the_editor_checks_and_draws_as_one_types(server, open_page):
    page = await open_page(await link_for(server, "ana"))
    await page.goto(f"{server.url}/app/editor")
    await expect(page.locator("#gutter")).to_contain_text("12")
    await page.locator("#source").fill("name: typed\nsteps:\n  - id: nap\n    action: dely")
    await page.get_by_role("button", name=re.compile("Error at 4:13")).click()
    await page.keyboard.type("X")
    await expect(page.locator("#source")).to_have_value(re.compile("action: Xdely$"))
    await page.keyboard.press("End")
    for _ in "Xdely":
        await page.keyboard.press("Backspace")
    await page.keyboard.type("delay\nduration: 1s")
    await expect(page.locator("#graph:not(.stale) .shape")).to_contain_text(["nap"])
    await page.get_by_role("button", name="Publish and activate").click()
    await page.get_by_role("button", name="Start").click()
    await page.wait_for_url("**/runs/*")
    await page.locator(".shape a").click()
    await expect(page.locator("#step")).to_contain_text("succeeded")
