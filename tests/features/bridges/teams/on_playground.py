"""Microsoft's Agents Playground in Chromium, for `make test-teams`. The name keeps it out of `make test`."""

import asyncio
import json
import os
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager

import aiohttp
from aiohttp import web
from docs.pages import DOCS, blocks
from features.bridges.rig import HastyClock
from features.bridges.teams.fake import APP, BOT, TENANT, Teams
from features.bridges.test_contract import DEPLOY, HOSTILE, SPEAK
from playwright.async_api import async_playwright
from processes import PATIENCE_SECONDS, Project
from serving import serve
from waiting import until

from threadwork.app.host import Host, Options
from threadwork.client import Client


class Signer(Teams):
    """Stands in for Microsoft's login, since the Playground gets tokens only from the real one."""

    connector = None

    def routes(self):
        login = [each for each in super().routes() if "/v3/" not in each.path]
        return [
            *login,
            web.post("/activities", self._to_bot),
            web.route("*", "/{_}/v3/{rest:.*}", self._from_bot),
        ]

    async def _to_bot(self, request):
        activity = await request.json() | {"serviceUrl": self.claims["serviceurl"]}
        status, body = await self.post(activity, self.token())
        return web.Response(status=status, body=body, content_type="application/json")

    async def _from_bot(self, request):
        self.authorise(request)
        url, body = f"{self.connector}/v3/{request.match_info['rest']}", await request.read()
        headers = {"Content-Type": "application/json"}
        async with self.http.request(request.method, url, data=body, headers=headers) as response:
            answer = await response.read()
        if not response.ok:
            self.violations.append(f"{request.method} {url}: {answer}")
        return web.Response(status=response.status, body=answer, content_type="application/json")


def context(fake):
    def person(name, account):
        address = f"{name}@example.com"
        names = {"name": name, "givenName": name, "surname": name}
        return {"id": account, "userPrincipleName": address, "email": address, "aadObjectId": account} | names

    return {
        "version": "0.1.1",
        "tenantId": TENANT,
        "bot": {"id": BOT, "name": "Threadwork"},
        "currentUser": person("Ana", fake.accounts["ana"]),
        "users": [person(f"Other{number}", f"29:{number}") for number in range(5)],
        "personalChat": {"id": "a:ana"},
        "groupChat": {"id": "19:lunch@thread.v2", "name": "Lunch"},
        "team": {"id": fake.group, "name": "Team", "aadGroupId": APP, "channels": []},
    }


@contextmanager
def playground(folder, fake):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / ".m365agentsplayground.yml").write_text(json.dumps(context(fake)))
    command = ["node", os.environ["PLAYGROUND"], "--disable-telemetry", "--port", str(port)]
    command += ["--app-endpoint", f"{fake.url}/activities", "--channel-id", "msteams"]
    with subprocess.Popen(
        command, cwd=folder, env=os.environ | {"TEAMSAPPTESTER_BROWSER": "none"}
    ) as process:
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


async def answers(fake, url):
    try:
        async with fake.http.get(url) as response:
            return response.ok
    except aiohttp.ClientError:
        return False


async def set_up(project, fake):
    """Returns the webhook's path, and a token of ana's."""
    await asyncio.to_thread(project.run, "init", ".")
    for block in blocks(DOCS / "tutorial/first-workflow.md", "python", "yaml"):
        with (project.folder / re.match(r"# (\S+)\n", block.content)[1]).open("a") as file:
            file.write(block.content)
    project.write("deploy.yaml", DEPLOY)
    host = await Host.open(Options(folder=project.folder / ".threadwork", role="visitor", first_owner="ana"))
    try:
        ana = host.operator()
        added = await ana.bridges.add("teams", settings=fake.settings, api_url=fake.url)
        await ana.secrets.set("teams_client_secret", fake.secrets["client_secret"])
        await ana.bridges.link("teams", fake.group, "general")
        await ana.bridges.link_account("teams", "ana", fake.accounts["ana"])
        return added.bridge.path, (await ana.tokens.create("ana")).token
    finally:
        await host.close()


async def test_a_person_runs_the_tutorials_workflow_and_fills_in_a_form(tmp_path, tmp_path_factory):
    async with Signer(HastyClock(), Signer.modes[0]).running() as fake, async_playwright() as playwright:
        with Project(tmp_path) as project, playground(tmp_path_factory.mktemp("playground"), fake) as url:
            path, token = await set_up(project, fake)
            server = await asyncio.to_thread(serve, project, "--workflows", ".")
            fake.webhook_url, fake.connector = server.url + path, f"{url}/_connector"
            await until(lambda: answers(fake, url), seconds=PATIENCE_SECONDS)
            browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = await browser.new_page(viewport={"width": 1400, "height": 1100})
            await page.route(lambda address: not address.startswith(url), lambda route: route.abort())
            page.set_default_timeout(PATIENCE_SECONDS * 1000)
            await page.goto(url, wait_until="commit")
            await as_a_person(page, Client(server.url, token))
            assert (project.folder / "deployed.txt").read_text().split() == ["1.4"] and not fake.violations


async def as_a_person(page, client):
    def sees(words):
        return page.get_by_role("group").filter(has_text=words).first.wait_for()

    async def post(text):
        """The Playground passes on only what mentions the bot."""
        await page.get_by_role("textbox").first.press_sequentially("@Thr", delay=100)
        await page.get_by_role("menuitem", name="Threadwork").click()
        await page.keyboard.type(f" {text}")
        await page.get_by_role("button", name="Post", exact=True).click()

    approve = page.get_by_role("button", name="Approve")
    await page.get_by_role("textbox").fill("/link")
    await page.keyboard.press("Enter")
    await page.get_by_text("This conversation is @29:1ana").first.wait_for()

    await page.get_by_role("treeitem", name="Team - General").click()
    await sees("Start a new post")
    await post("ship 1.4")
    await approve.click()
    await sees(re.compile(r"Ship 1\.4\?.*Approved by ana"))
    await sees(re.compile(r"ship 1\.4.*1\.4 is out"))

    await post("/deploy api 3")
    await approve.click()
    await page.get_by_label("days").fill("many")
    await approve.click()
    await sees(re.compile(r"3 of api\?.*days must be an integer"))
    await page.get_by_label("days").fill("7")
    await approve.click()
    await sees(re.compile(r"3 of api\?.*Approved by ana"))

    text = f"1. {HOSTILE} https://a.test/b_c#d"
    async with client:
        await client.workflows.publish(SPEAK)
        await client.runs.start("speak", {"words": ["first", text]})
    shown = await page.get_by_role("group").filter(has_text="@everyone").first.inner_text()
    assert text in shown
