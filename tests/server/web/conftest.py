"""People at a real server: over plain HTTP, as a browser without script, and in Chromium."""

import shutil
from contextlib import AsyncExitStack

import aiohttp
import pytest
from playwright.async_api import async_playwright, expect
from serving import server, start_server  # noqa: F401
from surfing import PATIENCE_MS, Surfer, link_for

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture
async def surf(server):  # noqa: F811
    """Signs a member in, and adds them first if need be. Without a name, nobody is signed in."""
    async with AsyncExitStack() as stack:

        async def surf(name=None, **details):
            http = aiohttp.ClientSession(server.url, cookie_jar=aiohttp.CookieJar(unsafe=True))
            surfer = Surfer(await stack.enter_async_context(http))
            if name is not None:
                await surfer.sign_in(await link_for(server, name, **details))
            return surfer

        yield surf


@pytest.fixture
async def ana(surf):
    return await surf("ana")


@pytest.fixture
async def open_page():
    """Signs in at a link, in a profile of its own. A script's error or a blocked resource fails the test."""
    # The headless shell has no window to draw, and starts in a fifth of the CPU time.
    names = "chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        pytest.skip("there is no Chromium on the PATH")
    faults = []

    def note(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def note_error(error):
        # Leaving a page cuts off a module that it is fetching. A missing one fails the tests that use it.
        if not error.message.startswith("Failed to fetch dynamically imported module"):
            faults.append(error)

    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=path)

        async def open_page(link, **options):
            page = await browser.new_page(**options)
            page.set_default_timeout(PATIENCE_MS)
            page.on("pageerror", note_error)
            page.on("console", note)
            await page.goto(link)
            await page.get_by_role("button", name="Sign in").press("Enter")
            await page.wait_for_selector("#nav")
            return page

        yield open_page
        await browser.close()
    assert not faults
