"""The main pages in Chromium, over HTTPS through nginx."""

import re

from certificates import certificate  # noqa: F401
from playwright.async_api import expect
from proxy import proxied  # noqa: F401

from threadwork.access.sessions import make_link

SHIPPING = """\
name: ship/it
input: {version: string}
steps:
  - {id: gate, action: request_approval, from: bo, message: "Ship {{ input.version }}?"}
  - {id: tell, action: send_message, text: "Shipped: {{ steps.gate.output.comment }}"}
"""


async def test_a_workflow_goes_from_the_editor_to_its_reply(proxied, open_page):  # noqa: F811
    server, origin = proxied
    ana = await open_page(origin + await make_link(server.operator.access, "ana"), ignore_https_errors=True)
    (cookie,) = [each for each in await ana.context.cookies() if each["name"] != "threadwork_script"]
    assert cookie["httpOnly"] and cookie["secure"]

    await ana.goto(f"{origin}/app/admin/members")
    await ana.get_by_text("Invite", exact=True).click()
    await ana.get_by_label("Name").fill("bo")
    await ana.get_by_role("button", name="Add the member").click()
    link = await ana.locator(".secret").inner_text()
    assert link.startswith(f"{origin}/app/")
    bo = await open_page(link, ignore_https_errors=True)
    await bo.goto(f"{origin}/app/inbox")
    await expect(bo.get_by_text("Nothing waits on you")).to_be_visible()

    await ana.goto(f"{origin}/app/editor")
    await ana.locator("#source").fill(SHIPPING.replace("send_message", "send_mesage"))
    await expect(ana.get_by_role("button", name=re.compile("Error at 5:"))).to_be_visible()
    await ana.locator("#source").fill(SHIPPING)
    await expect(ana.locator("#graph:not(.stale) .shape")).to_contain_text(["gate", "tell"])
    await ana.get_by_role("button", name="Publish and activate").click()
    await ana.wait_for_url(f"{origin}/app/workflows/ship%2Fit")
    await ana.locator("#start-form").get_by_label("version").fill("1.4")
    await ana.get_by_role("button", name="Start").click()
    await expect(ana.locator(".shape.waiting")).to_contain_text("gate")

    await expect(bo.locator(".task")).to_contain_text("Ship 1.4?")
    await bo.get_by_label("Comment").fill("looks good")
    await bo.get_by_role("button", name="Approve").click()
    await expect(bo.locator(".verdict")).to_contain_text("Approved by bo")
    await expect(ana.locator(".shape.succeeded")).to_have_count(2)
    await ana.locator(".shape a").first.click()
    await expect(ana.locator("#step")).to_contain_text("looks good")

    for page in (ana, bo):
        await page.goto(f"{origin}/app/channels/general")
        await expect(page.get_by_role("log")).to_contain_text("Shipped: looks good")
    await ana.locator("#text").fill("Thank you")
    await ana.keyboard.press("Enter")
    await expect(bo.get_by_text("Thank you")).to_be_in_viewport()
    await expect(ana.locator("#text")).to_have_value("")

    await ana.get_by_role("link", name="Runs").click()
    await ana.get_by_label("Status").select_option("succeeded")
    await ana.get_by_role("button", name="Filter").click()
    await ana.wait_for_url(re.compile(f"^{origin}/app/runs.*status=succeeded"))
    await expect(ana.locator("tbody tr")).to_contain_text(["ship/it"])
    await ana.get_by_role("button", name="Sign out", exact=True).click()
    await expect(ana.locator("#nav")).to_have_count(0)
    assert {each["name"] for each in await ana.context.cookies()} <= {"threadwork_script"}


async def test_a_form_from_another_origin_is_refused(proxied, open_page):  # noqa: F811
    server, origin = proxied
    page = await open_page(origin + await make_link(server.operator.access, "ana"), ignore_https_errors=True)
    html = await (await page.goto(f"{origin}/app/channels/general")).text()
    form = re.search(r'<form[^>]* id="composer".*?</form>', html, re.DOTALL)[0]
    await page.goto(f"{server.url}/healthz")
    await page.set_content(f'<base href="{origin}">{form}')
    await page.locator("#text").fill("from elsewhere")
    await page.get_by_role("button", name="Send").click()
    await expect(page.get_by_text("a page on another site sent this form")).to_be_visible()
