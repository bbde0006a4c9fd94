"""The `n8n` kind, and the `http` kind that waits for a callback, on a real n8n."""

import json
import os
from itertools import pairwise
from pathlib import Path
from urllib.request import HTTPCookieProcessor, Request, build_opener
from uuid import uuid4

import httpx
import pytest
from postgres import connect, postgres_database
from processes import wait_for
from serving import serve
from yarl import URL

from threadwork.client import Client

__all__ = ["postgres_database"]

OFF = (
    "DIAGNOSTICS_ENABLED", "VERSION_NOTIFICATIONS_ENABLED", "VERSION_NOTIFICATIONS_WHATS_NEW_ENABLED",
    "TEMPLATES_ENABLED", "COMMUNITY_PACKAGES_ENABLED", "DYNAMIC_BANNERS_ENABLED", "PYTHON_ENABLED",
    "LICENSE_AUTO_RENEW_ENABLED", "SECURE_COOKIE",
)  # fmt: skip
TOKEN = 'headers = {X-Token = "{{ secrets.key }}"}'


def node(kind, version, **parameters):
    return {"type": f"n8n-nodes-base.{kind}", "typeVersion": version, "parameters": parameters}


def give(expression):
    return node("set", 3.4, mode="raw", jsonOutput=f"={{{{ JSON.stringify({expression}) }}}}")


def respond(how="firstIncomingItem", status=200, **parameters):
    return node("respondToWebhook", 1.1, respondWith=how, options={"responseCode": status}, **parameters)


def call_back(expression):
    url = "={{ $('node 0').item.json.headers['threadwork-callback-url'] }}"
    body = f"={{{{ JSON.stringify({expression}) }}}}"
    return node("httpRequest", 4.2, method="POST", url=url, sendBody=True, specifyBody="json", jsonBody=body)


DOUBLE = give("{twice: $json.body.n * 2}")
SPLIT = node("splitOut", 1, fieldToSplitOut="body.items")
FAIL = node("stopAndError", 1, errorMessage="out of stock")
PAUSE = node("wait", 1.1, amount=1, unit="seconds")
LONG_WAIT = node("wait", 1.1, amount=1, unit="days")


class N8n:
    """By the API that its editor uses."""

    def __init__(self, url):
        self.url, self._opener = url, build_opener(HTTPCookieProcessor())
        owner = {"email": "ana@example.com", "firstName": "Ana", "lastName": "Test"}
        self._api("owner/setup", owner | {"password": "only-for-Tests-1"})
        token = {"name": "X-Token", "value": "s3cret-value"}
        self._token = self._api("credentials", {"name": "token", "type": "httpHeaderAuth", "data": token})

    def publish(self, mode, *rest, **parameters):
        """A Webhook node that asks for the token, and then the rest in a row. Returns its URL."""
        path = uuid4().hex
        defaults = {"httpMethod": "POST", "path": path, "responseMode": mode, "authentication": "headerAuth"}
        webhook = node("webhook", 2, **defaults | parameters)
        webhook["credentials"] = {"httpHeaderAuth": {"id": self._token["id"], "name": "token"}}
        nodes = [
            each | {"id": str(uuid4()), "webhookId": str(uuid4()), "name": f"node {n}", "position": [n, 0]}
            for n, each in enumerate((webhook, *rest))
        ]
        connections = {
            a["name"]: {"main": [[{"node": b["name"], "type": "main", "index": 0}]]}
            for a, b in pairwise(nodes)
        }
        made = self._api(
            "workflows", {"name": path, "nodes": nodes, "connections": connections, "settings": {}}
        )
        self._api(f"workflows/{made['id']}/activate", {"versionId": made["versionId"]})
        self._latest = made["id"]
        url, method = f"{self.url}/webhook/{path}", webhook["parameters"]["httpMethod"]
        # n8n registers the webhook after it has answered. Without the token, a request starts nothing.
        wait_for(lambda: httpx.request(method, url).status_code == 403)
        return url

    def executions(self):
        """The ids of the latest workflow's. One that is ending can be listed twice."""
        query = URL.build(query={"filter": json.dumps({"workflowId": self._latest})})
        return {each["id"] for each in self._api(f"executions{query}")["results"]}

    def _api(self, path, body=None):
        headers = {"Content-Type": "application/json"}
        request = Request(f"{self.url}/rest/{path}", body and json.dumps(body).encode(), headers)
        with self._opener.open(request) as answer:
            return json.load(answer)["data"]


@pytest.fixture(scope="module")
def n8n(postgres_database, program):
    """On PostgreSQL, since its driver for SQLite has to be compiled."""
    folder = Path(os.environ["PRESETS"], "n8n").absolute()
    with connect(postgres_database) as connection:
        info = connection.info
        database = {"HOST": info.host, "PORT": info.port, "USER": info.user, "PASSWORD": info.password}
        database["DATABASE"] = info.dbname
    program.env |= {f"DB_POSTGRESDB_{name}": str(value) for name, value in database.items()}
    program.env |= {f"N8N_{name}": "false" for name in OFF} | {
        "DB_TYPE": "postgresdb",
        "N8N_LISTEN_ADDRESS": "127.0.0.1",
        "N8N_PORT": str(program.port),
        "N8N_RUNNERS_BROKER_PORT": str(program.free_port()),
        # These call services of their own.
        "N8N_DISABLED_MODULES": "mcp-registry,community-packages,instance-ai,agents,chat-hub",
        "PATH": f"{folder.with_name('node')}/bin:{os.environ['PATH']}",
    }
    program.serve(folder / "node_modules/.bin/n8n", "start", ready_at="/healthz/readiness")
    return N8n(program.url)


async def call(rig, url, arguments=None, headers=TOKEN, kind="n8n"):
    await rig.open(f'kind = "{kind}"\nurl = "{url}"\n{headers}')
    return await rig.call({"n": 21} if arguments is None else arguments, attempts=2)


@pytest.mark.parametrize(
    ("mode", "nodes"),
    [("lastNode", [DOUBLE]), ("responseNode", [DOUBLE, respond()]), ("lastNode", [DOUBLE, PAUSE])],
    ids=["last node", "Respond to Webhook", "short wait"],
)
async def test_the_response_is_the_output(rig, n8n, mode, nodes):
    step = await call(rig, n8n.publish(mode, *nodes))
    assert (step.output, step.attempts) == ({"twice": 42}, 1), step.message


async def test_the_arguments_and_our_headers_arrive_and_the_token_is_masked(rig, n8n):
    arguments = {"text": "Zoë 🧵 {{ '{{ 1 + 1 }}' }}", "nested": [{"a": None}, 1.5]}
    step = await call(rig, n8n.publish("lastNode", node("noOp", 1)), arguments)
    assert step.output["body"] == arguments | {"text": "Zoë 🧵 {{ 1 + 1 }}"}
    assert {"idempotency-key", "threadwork-run-id", "threadwork-attempt"} <= step.output["headers"].keys()
    assert "s3cret-value" not in str(step.output)


@pytest.mark.parametrize(
    ("data", "items", "output"),
    [
        ("firstEntryJson", [{"a": 1}, {"a": 2}], {"a": 1}),
        ("allEntries", [{"a": 1}, {"a": 2}], {"value": [{"a": 1}, {"a": 2}]}),
        ("allEntries", [], {"value": []}),
    ],
)
async def test_several_items(rig, n8n, data, items, output):
    step = await call(rig, n8n.publish("lastNode", SPLIT, responseData=data), {"items": items})
    assert step.output == output, step.message


@pytest.mark.parametrize(
    ("mode", "nodes"),
    [
        ("onReceived", [DOUBLE]),
        ("lastNode", [SPLIT]),
        ("responseNode", [SPLIT, respond()]),
        ("responseNode", [respond("noData")]),
    ],
    ids=["at once", "no item", "node not reached", "no data"],
)
async def test_no_result_fails_the_step_and_is_not_run_again(rig, n8n, mode, nodes):
    step = await call(rig, n8n.publish(mode, *nodes), {"items": [], "n": 1})
    assert (step.status, step.attempts) == ("failed", 1), (step.message, step.output)
    assert "gave no result" in step.message
    assert len(n8n.executions()) == 1


@pytest.mark.parametrize(
    ("mode", "nodes", "message", "attempts"),
    [
        ("lastNode", [FAIL], "500", 2),
        ("responseNode", [FAIL, respond()], "500", 2),
        ("responseNode", [respond("text", responseBody="fine")], "not JSON: fine", 2),
        ("responseNode", [respond("text", 422, responseBody="no such order")], "422: no such order", 1),
        ("responseNode", [respond("noData", 202)], "202", 1),
    ],
)
async def test_a_failure_is_retried_by_its_status(rig, n8n, mode, nodes, message, attempts):
    step = await call(rig, n8n.publish(mode, *nodes))
    assert (step.status, step.attempts) == ("failed", attempts), (step.message, step.output)
    assert message in step.message
    assert len(n8n.executions()) == attempts


@pytest.mark.parametrize(
    ("method", "prefix", "headers", "message"),
    [
        ("POST", "webhook", "", "403"),
        ("POST", "webhook", 'headers = {X-Token = "another"}', "403"),
        ("GET", "webhook", TOKEN, "404"),
        ("POST", "webhook-test", TOKEN, "404"),
    ],
)
async def test_a_refused_request_starts_nothing(rig, n8n, method, prefix, headers, message):
    url = n8n.publish("lastNode", DOUBLE, httpMethod=method).replace("webhook", prefix)
    step = await call(rig, url, headers=headers)
    assert (step.status, step.attempts, n8n.executions()) == ("failed", 1, set())
    assert message in step.message


async def test_a_long_wait_holds_the_response_until_the_step_times_out(rig, n8n):
    await rig.open(f'kind = "n8n"\nurl = "{n8n.publish("responseNode", LONG_WAIT, respond())}"\n{TOKEN}')
    step = await rig.call(timeout="5s")
    assert step.status == "failed" and "5s" in step.message, step


async def test_n8n_takes_a_long_wait_for_the_last_node(rig, n8n):
    """The manual warns of this, because the response looks like any other."""
    step = await call(rig, n8n.publish("lastNode", DOUBLE, LONG_WAIT, give("{late: true}")))
    assert step.output == {"twice": 42}


async def test_the_http_kind_only_starts_a_workflow(rig, n8n):
    step = await call(rig, n8n.publish("onReceived", LONG_WAIT), kind="http")
    assert step.output == {"message": "Workflow was started"}


@pytest.mark.parametrize(
    ("report", "status", "said"),
    [
        ("{output: {twice: $json.body.n * 2} }", "succeeded", "{'twice': 42}"),
        ("{error: 'out of stock', permanent: true}", "failed", "out of stock"),
    ],
)
async def test_the_http_kind_waits_for_a_workflow_to_call_back(project, program, n8n, report, status, said):
    url = n8n.publish("responseNode", respond("noData", 202), PAUSE, call_back(report))
    port = program.free_port()
    project.env["THREADWORK_SECRET_KEY"] = "s3cret-value"
    settings = f'kind = "http"\nurl = "{url}"\n{TOKEN}\ncallback_base = "http://127.0.0.1:{port}"'
    project.write("threadwork.toml", f"[skills.it]\n{settings}")
    server = serve(project, port=port)
    step = {"id": "call", "action": "run_skill", "skill": "it", "with": {"n": 21}}
    async with Client(server.url, server.token) as client:
        await client.workflows.publish(json.dumps({"name": "flow", "steps": [step]}))
        run = await client.runs.get((await client.runs.start("flow")).id, wait=50)
    assert run.status == status
    assert said in str(run.steps[0].output or run.steps[0].message)
