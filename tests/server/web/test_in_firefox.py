"""The main pages in a stock Firefox, driven by Marionette: directly, and over HTTPS through nginx."""

import asyncio
import shutil

import pytest
from certificates import certificate  # noqa: F401
from marionette_driver import Wait, errors
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette
from proxy import proxied  # noqa: F401
from surfing import PATIENCE_MS

from threadwork.access.sessions import make_link

SHIPPING = """\
name: ship/it
input: {version: string}
steps:
  - {id: gate, action: request_approval, from: ana, message: "Ship {{ input.version }}?"}
  - {id: tell, action: send_message, text: "Shipped: {{ steps.gate.output.comment }}"}
"""


FIND = """const [selector, text] = arguments;
return document.readyState === "complete" && [...document.querySelectorAll(selector)].find((each) =>
    each.checkVisibility() && each.textContent.includes(text) && each.ariaDisabled !== "true");"""


class Tab:
    """Marionette blocks, and the server shares the test's loop, so each call has a thread."""

    def __init__(self, driver):
        self.driver = driver

    async def open(self, address):
        await asyncio.to_thread(self.driver.navigate, address)

    async def see(self, selector, text="", act=lambda element: None):
        def look(driver):
            if element := driver.execute_script(FIND, [selector, text]):
                act(element)
            return element

        passing = (errors.StaleElementException, errors.JavascriptException)  # The page is being left.
        wait = Wait(self.driver, PATIENCE_MS / 1000, ignored_exceptions=passing)
        return await asyncio.to_thread(wait.until, look, message=f"no {selector} with {text!r}")

    async def click(self, selector, text=""):
        await self.see(selector, text, lambda element: element.click())

    async def type(self, selector, keys):
        await self.see(selector, act=lambda element: element.send_keys(keys))

    async def paste(self, selector, text):
        script = """const [field, text] = arguments;
            field.focus(); field.select(); document.execCommand("insertText", false, text);"""
        await self.see(selector, act=lambda element: self.driver.execute_script(script, [element, text]))


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    path = shutil.which("firefox-esr") or shutil.which("firefox")
    if path is None:
        pytest.skip("there is no Firefox on the PATH")
    folder = tmp_path_factory.mktemp("firefox")
    driver = Marionette(
        bin=path,
        app="fxdesktop",
        port=0,
        headless=True,
        workspace=str(folder),
        gecko_log=str(folder / "gecko.log"),
        prefs={"network.dns.disabled": True},  # So it reaches only the test's server.
    )
    try:
        driver.start_session({"acceptInsecureCerts": True})
        driver.set_window_rect(width=1280, height=900)
        yield driver, folder / "gecko.log"
    finally:
        driver.cleanup()


async def take_a_workflow_from_the_editor_to_its_reply(firefox, server, origin):
    driver, log = firefox
    tab, ana = Tab(driver), server.operator
    await tab.open(origin + await make_link(ana.access, "ana"))
    await tab.click("button", "Sign in")
    await tab.see("#nav")
    (cookie,) = [
        each for each in await asyncio.to_thread(driver.get_cookies) if each["name"] != "threadwork_script"
    ]
    assert cookie["httpOnly"] and cookie["secure"] == origin.startswith("https:")

    await tab.open(f"{origin}/app/editor")
    await tab.paste("#source", SHIPPING.replace("send_message", "send_mesage"))
    await tab.see("#diagnostics button", "Error at 5:")
    await tab.paste("#source", SHIPPING)
    await tab.see("#graph:not(.stale) .shape", "tell")
    await tab.click("button", "Publish and activate")
    await tab.type("#start-form [name$=version]", "1.4")
    await tab.click("#start-form button", "Start")
    await tab.see(".shape.waiting", "gate")

    await tab.click("#nav a", "Inbox")
    await tab.see("h1", "Inbox")
    await tab.see(".task", "Ship 1.4?")
    await tab.type("[name=comment]", "looks good")
    await tab.click("button", "Approve")
    await tab.see(".verdict", "Approved by ana")

    await tab.click("#nav a", "general")
    await tab.see("#posts", "Shipped: looks good")
    await tab.type("#text", "half a")
    await ana.channels.post("general", "News from elsewhere")
    await tab.see("#posts", "News from elsewhere")
    await tab.type("#text", " thought" + Keys.ENTER)
    await tab.see(".post .prose", "half a thought")

    await tab.click("#nav a", "Runs")
    await tab.click("tbody a", "ship/it")
    await tab.see(".shape.succeeded", "tell")
    await tab.click(".shape a rect")
    await tab.see("#step", "looks good")
    await tab.click("#sign-out button")
    await tab.see(".alone")
    assert {each["name"] for each in await asyncio.to_thread(driver.get_cookies)} <= {"threadwork_script"}
    assert f"JavaScript error: {origin}" not in log.read_text()


async def test_the_main_pages_work(firefox, server):
    await take_a_workflow_from_the_editor_to_its_reply(firefox, server, server.url)


async def test_the_main_pages_work_behind_a_proxy(firefox, proxied):  # noqa: F811
    await take_a_workflow_from_the_editor_to_its_reply(firefox, *proxied)
