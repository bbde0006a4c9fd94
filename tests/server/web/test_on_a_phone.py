"""A screen of 390 px, with long names and links."""

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from long_names import LINK, fill_with_long_names
from playwright.async_api import expect
from serving import UNLIMITED
from surfing import link_for

from threadwork.app.config import Config, Egress, Server

TOO_WIDE = """() => [...document.querySelectorAll("html, #nav, main, #scroller, .card, .sheet")]
    .filter((each) => {
        const menu = each.closest(".menu") ?? {};
        menu.open = true;
        const isTooWide = each.scrollWidth > each.clientWidth;
        menu.open = false;
        return isTooWide;
    }).map((each) => each.id || each.parentElement?.id)"""


@pytest.fixture
async def visit(start_server, open_page):
    """Opens a page by its name, which is one of `visit.names`."""
    async with TestServer(web.Application()) as refusing:
        receiver = f"127.0.0.1:{refusing.port}"
        config = Config(server=Server(**UNLIMITED), egress=Egress(allow=(receiver,)))
        server = await start_server(options={"config": config})
        paths = await fill_with_long_names(server.host, receiver)
    link = await link_for(server, "ana")
    page = await open_page(link, viewport={"width": 390, "height": 664}, has_touch=True)

    async def visit(name):
        assert (await page.goto(f"{server.url}/app/{paths[name]}")).ok
        return page

    visit.names = list(paths)
    return visit


async def test_no_page_scrolls_sideways(visit):
    found = {name: await (await visit(name)).evaluate(TOO_WIDE) for name in visit.names}
    assert {name: wide for name, wide in found.items() if wide} == {}


async def test_send_an_error_a_table_and_the_time_filter_stay_whole(visit):
    page = await visit("channel")
    assert (await page.locator("#text").bounding_box())["height"] < 50
    await page.locator("#text").fill(LINK * 9)
    await expect(page.get_by_role("button", name="Send", exact=True)).to_be_in_viewport(ratio=1)
    await page.locator("#text").fill("")
    assert (await page.get_by_role("cell").first.bounding_box())["height"] < 40

    await visit("workflow")
    await page.get_by_role("textbox", name="count", exact=True).fill("many")
    await page.get_by_role("button", name="Start", exact=True).click()
    await expect(page.locator("#start-form .notice")).to_be_in_viewport(ratio=1)

    await visit("runs")
    lacking = """(field) => {
        const width = field.offsetWidth;
        Object.assign(field.style, {width: "max-content", maxWidth: "none"});
        return field.offsetWidth - width;
    }"""
    assert await page.locator("[name=from]").evaluate(lacking) <= 0
