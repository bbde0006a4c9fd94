"""Administration, in Chromium."""

from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from playwright.async_api import expect
from serving import UNLIMITED
from surfing import link_for, started

from threadwork.app.config import Config, Egress, Server

SAY = "name: say\nvars: {word: hi}\nsteps: [{id: say, action: send_message, text: '{{ vars.word }} %d'}]"


@pytest.fixture
async def receiver():
    state = SimpleNamespace(status=200, taken=0)

    async def answer(_):
        state.taken += state.status == 200
        return web.Response(status=state.status)

    app = web.Application()
    app.router.add_post("/", answer)
    async with TestServer(app) as running:
        state.host = f"127.0.0.1:{running.port}"
        state.call = f"id: call, action: call_webhook, url: 'http://{state.host}/'"
        yield state


@pytest.fixture
async def server(start_server, receiver):
    config = Config(server=Server(**UNLIMITED), egress=Egress(allow=(receiver.host,)))
    return await start_server(options={"config": config})


class Tab:
    def __init__(self, server, page):
        self.server, self.page, self.main = server, page, page.locator("main")
        self.asked, self.agrees = [], True
        page.on("dialog", self._answer)

    async def _answer(self, dialog):
        self.asked.append(dialog.message)
        await (dialog.accept() if self.agrees else dialog.dismiss())

    async def open(self, path):
        await self.page.goto(f"{self.server.url}/app/{path}")

    async def press(self, *labels, within="main"):
        for label in labels:
            controls = self.page.locator(within).locator("a:visible, button:visible, summary:visible")
            await controls.get_by_text(label, exact=True).first.click()

    def field(self, name):
        return self.main.locator(f"[name='{name}']:visible")

    async def shows(self, text):
        await expect(self.main).to_contain_text(text)

    async def lacks(self, text):
        await expect(self.main).not_to_contain_text(text)


@pytest.fixture
async def tab(server, open_page):
    link = await link_for(server, "ana")
    return Tab(server, await open_page(link, permissions=["clipboard-read", "clipboard-write"]))


async def until(server, holds):
    await server.operator.access.wait_until(holds, 30)


async def test_a_form_leads_on_though_the_news_that_its_page_is_gone_comes_first(server, tab):
    bo = await server.operator.members.invite("bo")
    await tab.open("admin/members")
    await tab.press("Manage…", "Remove…", within=f"#member-{bo.id}")
    await tab.shows("Remove the member")

    async def answer_late(route):
        if route.request.method != "POST":
            await route.continue_()
            return
        async with tab.page.expect_response(lambda response: response.status == 404) as gone:
            answer = await route.fetch(max_redirects=0)
            gate = "name: news\nsteps: [{id: a, action: request_approval, from: ana, message: Go?}]"
            await started(server, gate)
        await (await gone.value).finished()
        await route.fulfill(response=answer)

    await tab.page.route("**/admin/members/**", answer_late)
    await tab.press("Remove the member")
    await expect(tab.page).to_have_url(f"{server.url}/app/admin/members")


async def test_a_removal_shows_what_it_strands_and_hands_it_on(server, tab):
    ana = server.operator
    bo = await ana.members.invite("bo")
    await ana.members.add("cy")
    await server.host.operator("bo").workflows.publish(SAY % 1)
    gate = "name: gated\nsteps: [{id: gate, action: request_approval, from: bo, message: Go?}]"
    run = await started(server, gate)
    await tab.open("admin/members")
    await tab.press("Manage…", "Remove…", within=f"#member-{bo.id}")
    await tab.shows("The workflow say, which would start no runs")
    await started(server, gate)
    await expect(tab.page.get_by_label("Who takes gate of gated")).to_have_count(2)
    await tab.page.get_by_label("Who takes gate of gated").first.select_option("cy")
    await tab.press("Remove the member")
    await tab.page.wait_for_url("**/admin/members")
    assert len((await server.host.operator("cy").tasks.inbox()).items) == 1
    await tab.open(f"runs/{run}")
    await tab.shows("ana handed gate on from bo (since removed) to cy")
    await tab.open("admin/log")
    await tab.shows("task.handed_on bo")

    await ana.members.add("bo")
    await tab.open("admin/tokens")
    await expect(tab.main.locator("tbody tr")).to_contain_text(["bo removed"])
    await tab.shows("revoked")
    await tab.open("workflows")
    await tab.shows("stopped by its owner's rights")
    await tab.open("workflows/say/settings")
    await tab.field("to").select_option("cy")
    await tab.press("Transfer")
    await tab.page.wait_for_url("**/workflows")
    await tab.lacks("stopped")
    assert (await ana.workflows.get("say")).owner == "cy"


async def test_locking_yourself_out_is_asked_about(server, tab):
    await server.operator.members.add("robot", kind="agent", role="owner")
    await tab.open("admin/members")
    tab.agrees = False
    await tab.press("Manage…", "Sign out on every device")
    assert "here too" in tab.asked[0]
    await tab.press("Give the role member…")
    await tab.shows("No person will be an owner")
    assert (await server.operator.members.me()).role == "owner"


async def test_what_would_be_refused_is_not_offered(server, open_page):
    tab = Tab(server, await open_page(await link_for(server, "adi", role="admin")))
    await server.operator.members.add("bo")
    await tab.open("admin/members")
    await tab.shows("Give the role admin")
    await tab.lacks("Give the role owner")
    await expect(tab.main.locator("[name=role] option")).to_have_text(["admin", "member"])
    for number in (1, 2):
        await server.operator.workflows.publish(SAY % number)
    await tab.open("workflows/say")
    await tab.press("Roll back")
    await tab.shows("version 1 is active")
    await expect(tab.main.get_by_role("button", name="Roll back")).to_have_count(0)


async def test_a_canary_counts_only_runs_that_have_ended(server, tab):
    workflows = server.operator.workflows
    source = "name: wait\ntrigger: {on: webhook}\nsteps: [{id: hear, action: wait_for_event, event: %s}]"
    await workflows.publish(source % "a")
    await workflows.publish(source % "b", activate=False)
    await workflows.canary("wait", percent=100)
    runs = [(await workflows.deliver("wait", {}, delivery_id=str(each))).run_id for each in range(3)]
    await server.operator.runs.send(runs[0], "b")
    await server.operator.runs.get(runs[0], wait=30)
    await tab.open("workflows/wait")
    await tab.shows("0 of 1 failed and 2 unfinished")


async def test_a_webhook_from_the_editor_has_its_address_and_secret(server, tab):
    await tab.open("editor")
    await tab.field("source").fill(SAY % 1 + "\ntrigger: {on: webhook}")
    await tab.press("Publish and activate")
    await tab.page.wait_for_url("**/workflows/say")
    hook = await server.operator.hooks.get("say")
    await tab.press("Copy")
    await tab.shows("Copied")
    assert await tab.page.evaluate("navigator.clipboard.readText()") == server.url + hook.path
    await tab.press("Show the secret")
    await expect(tab.main.get_by_text(hook.secret)).to_be_visible()
    await tab.press("Change the secret…", "Change it")
    await tab.shows("The secret before holds until")
    await tab.shows((await server.operator.hooks.get("say")).secret)
    await tab.lacks(hook.secret)


async def test_a_token_is_copied_and_a_pasted_secret_loses_its_line_break(server, tab):
    await tab.open("admin/tokens")
    await tab.press("New token", "Make the token", "Copy")
    await tab.shows("Copied")
    token = await tab.page.evaluate("navigator.clipboard.readText()")
    assert (await server.client(token).members.me()).name == "ana"
    await tab.open("admin/secrets")
    await tab.press("Set a secret")
    await tab.field("name").fill("key")
    await tab.field("value").fill("one\ntwo\n")
    await tab.press("Save")
    await expect(tab.main.locator("#secret-key")).to_be_visible()
    access = server.operator.access
    assert access.read(lambda: server.host.wiring.secrets.look_up(access.workspace.id))("key") == "one\ntwo"


async def test_a_spent_link_knows_who_is_signed_in(server, open_page):
    page = await open_page(link := await link_for(server, "bo"))
    await page.goto(link)
    await expect(page.locator("h1")).to_have_text("You are signed in as bo")
    await page.get_by_role("link", name="Open Threadwork").click()
    await page.wait_for_selector("#nav")


@pytest.mark.parametrize("status", [401, 410])
async def test_a_refusing_receiver_and_its_letters(server, tab, receiver, status):
    receiver.status = status
    run = await started(server, f"name: calling\nsteps: [{{{receiver.call}}}]", until="failed")
    await tab.open("admin/endpoints")
    await tab.shows("refuses calls")
    await tab.shows("1 call, 1 failed")
    await tab.open("admin/dead-letters?endpoint=other")
    await tab.shows("No dead letters to this endpoint")
    await tab.press("Show all")
    await tab.shows(f"calling {run[-6:]}")
    await tab.shows(receiver.host)

    stale = await tab.main.locator("#letters form").evaluate(
        "form => ({action: form.getAttribute('action'), fields: Object.fromEntries(new FormData(form))})"
    )
    receiver.status = 200
    await server.operator.runs.get((await server.operator.runs.retry(run)).id, wait=30)
    await tab.shows("No dead letters")
    await tab.page.request.post(server.url + stale["action"], form=stale["fields"] | {"act": "replay"})
    assert len((await server.operator.runs.find()).items) == 2
    assert receiver.taken == 1


async def test_a_skipped_call_is_sent_by_a_retry_from_its_step(server, tab, receiver):
    receiver.status = 401
    source = f"name: calling\nsteps: [{{{receiver.call}, on_failure: skip-and-warn}}]"
    await started(server, source, until="succeeded")
    receiver.status = 200
    await tab.open("admin/dead-letters")
    await tab.lacks("Replay")
    await tab.press("Retry from its step")
    await tab.page.wait_for_url("**/runs/*")
    await server.operator.runs.get(tab.page.url.rpartition("/")[2], wait=30)
    assert receiver.taken == 1
    assert not (await server.operator.dead_letters.find()).items


async def test_a_disabled_subscription_is_enabled_and_replayed(server, tab, receiver):
    receiver.status, db = 410, server.host.wiring.db
    await tab.open("admin/subscriptions")
    await tab.press("New subscription")
    await tab.field("url").fill(f"http://{receiver.host}/")
    await tab.field("type").select_option("run.succeeded")
    await tab.press("Subscribe")
    await tab.shows("The key that signs")
    await started(server, SAY % 1, until="succeeded")
    await until(server, lambda: db.one("SELECT 1 FROM dead_letters"))
    receiver.status = 200
    await tab.open("admin/dead-letters")
    await tab.shows(f"http://{receiver.host}/*")
    await tab.press("Enable the subscription", "Replay")
    await tab.shows("No dead letters")
    await until(server, lambda: not db.one("SELECT 1 FROM deliveries"))
    assert receiver.taken == 1


async def test_groups_channels_and_bindings(server, tab):
    ana = server.operator
    await ana.members.add("bo")
    await ana.channels.add("board", open=False)
    await ana.workflows.publish(SAY % 1)
    await tab.open("admin/groups")
    await tab.press("New group")
    await tab.field("name").fill("leads")
    await tab.field("member").select_option(label="bo")
    await tab.press("Make the group")
    await tab.shows("Take out")
    assert await ana.groups.all() == {"leads": ["bo"]}

    await tab.open("channels/board/settings")
    await tab.press("Add a member…")
    await tab.field("member").select_option(label="bo")
    await tab.press("Add to the channel")
    await tab.shows("Take out")
    assert [each.name for each in await ana.channels.members("board")] == ["ana", "bo"]

    await tab.open("workflows/say/settings")
    await tab.press("New binding")
    await tab.field("binding").fill("eu")
    await tab.field("channel").select_option(label="#board")
    await tab.field("vars").fill('{"word": "hallo"}')
    await tab.press("Activate the binding")
    await tab.shows("Binding eu")
    named = (await ana.workflows.get("say")).bindings[1]
    assert (named.name, named.channel, named.vars) == ("eu", "board", {"word": "hallo"})
    await tab.press("New binding")
    await tab.field("binding").fill("EU")
    await tab.press("Activate the binding")
    await tab.shows("there is a binding of that name")
    await ana.workflows.deactivate("say")
    await tab.open("workflows")
    await tab.shows("active in 1 named binding")


async def test_a_member_links_their_own_chat_account_and_sees_no_other(server, open_page):
    await server.operator.bridges.add("telegram")
    await server.operator.bridges.link_account("telegram", "ana", "4004")
    tab = Tab(server, await open_page(await link_for(server, "bo")))
    await tab.open("admin/bridges")
    await tab.press("Link mine")
    await tab.shows("/link ")
    await tab.lacks("4004")


async def test_a_new_group_joins_no_old_one_and_a_stale_page_revives_none(server, ana):
    groups, bo = server.operator.groups, await server.operator.members.add("bo")
    await groups.add("leads", ["ana"])
    await ana.open("admin/groups")
    for name in ("leads", "Leads", " @leads "):
        refusal = await ana.submit("add-form", {"name": name, "member": bo.id, "act": "make"}, 412)
        assert "the group leads exists already" in refusal.text
    await groups.remove("leads")
    await ana.submit("join-form", {"member": bo.id, "act": "add"}, 404)
    assert await groups.all() == {}


async def test_a_choice_stays_on_its_member_while_the_list_changes(server, tab):
    ana = server.operator
    bo, *_ = [await ana.members.add(name) for name in ("bo", "al", "cy", "di", "ed")]
    await started(server, "name: gated\nsteps: [{id: gate, action: request_approval, from: bo, message: Go}]")
    await tab.open(f"admin/members/{bo.id}/departure")
    await (heir := tab.page.get_by_label("Who takes gate")).select_option("cy")
    for leavers in (["al"], ["cy", "di"]):
        for name in leavers:
            await ana.members.remove(name)
        await ana.channels.post("general", "news, so that the page is drawn again")
        await tab.lacks(f"Hand it to {leavers[-1]}")
        await expect(heir).to_have_value("cy")
    await tab.press("Remove the member")
    await tab.shows("Not done")
    assert "bo" in [each.name for each in await ana.members.all()]


async def test_a_tick_and_a_text_stay_in_their_fields_while_the_form_changes(server, tab):
    ana = server.operator
    for name in ("al", "bo", "cy"):
        await ana.members.add(name)
    source = "name: say\ninput: {%sto: {type: list, items: member}, why: string}\n"
    steps = "steps: [{id: say, action: send_message, text: hi}]"
    await ana.workflows.publish(source % "" + steps)
    await tab.open("workflows/say")
    await tab.main.locator("[type=checkbox][value=bo]").check()
    await tab.field("field.why").fill("because")
    await ana.members.remove("al")
    await ana.workflows.publish(source % "one: string, two: string, " + steps)
    await ana.channels.post("general", "news, so that the page is drawn again")
    await expect(tab.field("field.one")).to_have_value("")
    await expect(tab.field("field.two")).to_have_value("")
    await expect(tab.field("field.why")).to_have_value("because")
    await expect(tab.main.locator("[type=checkbox]:checked")).to_have_attribute("value", "bo")
