"""The official MCP client against our server."""

import json
import re
import subprocess
import sys
from contextlib import asynccontextmanager

import httpx2
import jsonschema
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from processes import COMMAND
from serving import UNLIMITED

from threadwork.server.mcp import catalog, library

REVIEW = """
name: review
description: Has a change reviewed.
input:
  change: {type: string, required: true, description: What changed.}
  depth: {type: integer, default: 1}
steps:
  - id: verdict
    action: ask
    to: bot
    text: "Review {{ input.change }}"
    output: {risk: {type: enum, values: [low, high]}}
output: {risk: "{{ steps.verdict.output.risk }}"}
"""
SEALED = """
name: sealed
channel: vault
steps:
  - {id: q, action: ask, to: ana, text: classified}
"""
LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
ACCEPT = {"Accept": "application/json, text/event-stream"}


class Tools:
    def __init__(self, client):
        self.client = client

    async def listed(self):
        tools, cursor = {}, None
        while True:
            page = await self.client.list_tools(cursor=cursor)
            tools |= {tool.name: tool for tool in page.tools}
            if (cursor := page.next_cursor) is None:
                return tools

    async def call(self, tool, refused=None, **arguments):
        result = await self.client.call_tool(tool, arguments)
        value = result.structured_content
        assert json.loads(result.content[0].text) == value
        assert (value["code"] if result.is_error else None) == refused, value
        return value


@asynccontextmanager
async def over_http(server, token, **options):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=50, trust_env=False) as http,
        Client(streamable_http_client(f"{server.url}/mcp", http_client=http), **options) as client,
    ):
        yield Tools(client)


@asynccontextmanager
async def over_stdio(project, *arguments):
    command = StdioServerParameters(command=COMMAND, args=["mcp", *map(str, arguments)], cwd=project.folder)
    async with Client(command) as client:
        yield Tools(client)


@pytest.fixture
async def bot(server):
    return await server.member("bot", kind="agent")


async def seal(server):
    ana = server.operator
    await ana.channels.add("vault", open=False)
    await ana.workflows.publish(SEALED)
    run = await ana.runs.start("sealed")
    return run.id, await ana.tasks.of_step(run.id, "q")


async def finds_nothing(tools, run, task):
    assert "start_sealed" not in await tools.listed()
    answers = [
        await tools.call("list_channels"),
        await tools.call("read_inbox"),
        await tools.call("read_messages", "not_found", channel="vault"),
        await tools.call("post_message", "not_found", channel="vault", text="hello"),
        await tools.call("get_run", "not_found", run=run),
        await tools.call("answer_task", "not_found", task=task, output={}),
        await tools.call("start_sealed", "not_found"),
    ]
    assert [each["name"] for each in answers[0]["items"]] == ["general"] and not answers[1]["items"]
    assert not re.search("classified|did you mean '(start_sealed|vault)", json.dumps(answers))


@pytest.mark.parametrize("way", ["http", "http with a handshake", "stdio", "stdio to a server"])
async def test_a_client_completes_a_task_with_its_own_rights(server, bot, project, way):
    sealed = await seal(server)
    connection = {
        "http": lambda: over_http(server, bot),
        "http with a handshake": lambda: over_http(server, bot, mode="legacy"),
        "stdio": lambda: over_stdio(project, "--data", server.host.options.folder, "--as", "bot"),
        "stdio to a server": lambda: over_stdio(project, "--url", server.url, "--token", bot),
    }[way]
    async with connection() as tools:
        assert (await tools.call("publish_workflow", source=REVIEW))["active"]
        run = await tools.call("start_review", change="the parser")
        (task,) = (await tools.call("read_inbox", wait_seconds=30))["items"]
        assert (task["text"], task["run"]) == ("Review the parser", run["id"])
        assert task["schema"]["properties"]["risk"]["enum"] == ["low", "high"]
        unfit = await tools.call("answer_task", "invalid", task=task["id"], output={"risk": "none"})
        assert unfit["message"] == 'output.risk must be one of low, high, not "none"'
        for verdict in ("ok", "replayed"):
            assert await tools.call("answer_task", task=task["id"], output={"risk": "low"}) == {
                "result": verdict
            }
        run = await tools.call("get_run", run=run["id"], wait_seconds=30)
        assert (run["status"], run["output"], run["requester"]) == ("succeeded", {"risk": "low"}, "bot")

        await tools.call("post_message", channel="general", text="It is fine.", reply_to=task["event_id"])
        thread = (await tools.call("read_messages", channel="general", thread=task["event_id"]))["items"]
        assert [(each["author"], each["run"], each["text"], each["reply_to"]) for each in thread] == [
            ("bot", run["id"], "Review the parser", None),
            ("bot", None, "It is fine.", task["event_id"]),
        ]
        await finds_nothing(tools, *sealed)


async def test_on_stdio_skills_run_and_what_they_print_stays_off_the_wire(project):
    project.write(
        "skills.py", "from threadwork import skill\nprint('hi')\n@skill\ndef two(): print('ho'); return 2"
    )
    async with over_stdio(project, "--skills", "skills.py") as tools:
        await tools.call(
            "publish_workflow", source="name: sum\nsteps: [{id: a, action: run_skill, skill: two}]"
        )
        run = await tools.call("get_run", run=(await tools.call("start_sum"))["id"], wait_seconds=30)
        assert run["steps"][0]["output"] == {"value": 2}


async def test_another_workspace_finds_nothing(server):
    sealed = await seal(server)
    async with over_http(server, await server.other_workspace()) as tools:
        await finds_nothing(tools, *sealed)


async def test_each_request_needs_a_live_token(server):
    made = await server.operator.tokens.create("ana")
    assert (await server.request("POST", "/mcp", LIST, token=made.token, headers=ACCEPT)).status == 200
    await server.operator.tokens.revoke(made.id)
    for token in (None, "tw_unknown", made.token):
        response = await server.request("POST", "/mcp", LIST, token=token, headers=ACCEPT)
        assert (response.status, response.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert (await server.request("GET", "/mcp", headers=ACCEPT)).status == 405


async def test_a_token_that_only_reads_changes_nothing(server, bot):
    await server.operator.workflows.publish(REVIEW)
    arguments = {"channel": "general", "text": "hi", "task": "t", "source": REVIEW, "change": "c", "run": "r"}
    async with over_http(
        server, (await server.operator.tokens.create("ana", scopes=["read"])).token
    ) as tools:
        for name, tool in (await tools.listed()).items():
            result = await tools.client.call_tool(
                name, {key: arguments[key] for key in tool.input_schema["required"]}
            )
            refused = result.structured_content.get("code") == "forbidden"
            assert refused != tool.annotations.read_only_hint, name


async def test_no_tool_decides_an_approval_even_for_the_approver(server):
    gate = "name: gate\nsteps: [{id: gate, action: request_approval, from: ana, message: Go}]"
    await server.operator.workflows.publish(gate)
    async with over_http(server, server.token) as tools:
        assert not [name for name in await tools.listed() if re.search("approv|reject|decide", name)]
        run = await tools.call("start_gate")
        (item,) = (await tools.call("read_inbox"))["items"]
        await tools.call("answer_task", "invalid", task=item["id"], output={"approved": True})
        assert (await tools.call("get_run", run=run["id"]))["status"] == "waiting"


async def test_mistakes_come_back_so_that_they_can_be_mended(server, bot):
    broken = REVIEW.replace("input.change", "input.chnage")
    async with over_http(server, bot) as tools:
        checked = await tools.call("check_workflow", source=broken)
        refused = await tools.call("publish_workflow", "invalid", source=broken)
        assert not checked["ok"] and checked["diagnostics"] == refused["diagnostics"]
        assert checked["diagnostics"][0]["line"] == 11 and "did you mean" in refused["message"]
        calling = "name: out\nsteps: [{id: a, action: call_webhook, url: 'https://example.com'}]"
        assert "an admin" in (await tools.call("publish_workflow", "forbidden", source=calling))["message"]
        await tools.call("publish_workflow", source=REVIEW)
        for tool, code, arguments, hint in [
            ("start_review", "invalid", {}, "input.change is required"),
            ("start_review", "invalid", {"change": "a", "depth": "1"}, "input.depth must be an integer"),
            ("start_reveiw", "not_found", {}, "did you mean 'start_review'"),
            ("read_messages", "invalid", {"chanel": "general"}, "did you mean 'channel'"),
            ("read_messages", "invalid", {"channel": "general", "limit": 0}, ">= 1 - at `$.limit`"),
        ]:
            assert hint in (await tools.call(tool, code, **arguments))["message"]


async def test_each_active_workflow_is_a_typed_tool(server, bot, monkeypatch):
    monkeypatch.setattr(catalog, "WORKFLOWS_PER_PAGE", 2)
    names = ["review", "a b", "a/b", "a_b", "überprüfung " * 6 + "!"]
    for name in names:
        await server.operator.workflows.publish(REVIEW.replace("name: review", f"name: {name}"))
    await server.operator.workflows.publish(REVIEW.replace("name: review", "name: draft"), activate=False)
    async with over_http(server, bot) as tools:
        listed = await tools.listed()
        for name, tool in listed.items():
            assert re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name)
            jsonschema.Draft202012Validator.check_schema(tool.input_schema)
        started = [await tools.call(name, change="c") for name in listed if name.startswith("start_")]
    assert sorted(run["workflow"] for run in started) == sorted(names)
    assert listed["start_review"].input_schema == {
        "type": "object",
        "properties": {
            "change": {"type": "string", "description": "What changed."},
            "depth": {"type": "integer", "default": 1},
        },
        "required": ["change"],
        "additionalProperties": False,
    }


async def test_the_rate_limits_and_the_body_limit_hold(start_server):
    limits = {"channel_rate": "1/hour", "member_rate": "10/hour", "max_body_bytes": 2000}
    server = await start_server(**UNLIMITED | limits)
    async with over_http(server, server.token) as tools:
        await tools.call("post_message", channel="general", text="one")
        assert (await tools.call("post_message", "rate_limited", channel="general", text="two"))[
            "retry_after_seconds"
        ]
    large = LIST | {"params": {"cursor": "a" * 2000}}
    assert (await server.request("POST", "/mcp", large, headers=ACCEPT)).status == 413
    statuses = [(await server.request("POST", "/mcp", LIST, headers=ACCEPT)).status for _ in range(10)]
    assert (statuses[0], statuses[-1]) == (200, 429)


async def test_without_the_extra_the_answer_is_the_install_command(server, monkeypatch):
    monkeypatch.setattr(library, "find_spec", lambda name: None)
    response = await server.request("POST", "/mcp", LIST, headers=ACCEPT)
    assert response.status == 501 and "pip install 'threadwork[mcp]'" in response.value["detail"]


def test_the_server_starts_without_importing_the_sdk():
    check = "import sys, threadwork.server.listener; sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
