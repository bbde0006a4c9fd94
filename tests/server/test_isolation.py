"""Walks every route of the OpenAPI document as those who must get nothing from it.

Requests are made from the document, so a new route is walked without a change here. Whatever is private is
named `sealed`, which is also what a parameter that this file does not know is given.
"""

import asyncio
import json
import sys
from pathlib import Path

import pytest
from postgres import table_names
from serving import UNLIMITED

from threadwork.features.bridges.connections import Connections
from threadwork.net.failures import refusal
from threadwork.net.transport import Answer
from threadwork.service.search.indexer import Indexer

WORKFLOW = """
name: sealed
channel: sealed
description: classified
trigger: {on: webhook}
steps:
  - {id: gate, action: request_approval, from: ana, message: classified}
  - {id: question, needs: [], action: ask, to: ana, text: classified}
  - {id: signal, needs: [], action: wait_for_event, event: sealed, key: sealed}
"""
TARGETS = {"channel", "workflow", "run", "task", "event", "token", "thread", "reply_to", "ids"}
"""The optional parameters that point at something in the closed channel, or of its members."""
SHARED = {"member", "group", "name"}
"""A path with only these parameters may name something of the outsider's own. Any other must be refused."""


class Nowhere:
    """Takes the place of the network, so whatever address the server is given, nothing leaves it."""

    async def send(self, request):
        return Answer(404, text="classified")

    async def close(self):
        pass


class Sealed:
    """A closed channel with a message, a workflow and a waiting run, and the requests that aim at them."""

    async def fill(self, server):
        self.server, ana = server, server.operator
        await ana.members.add("bo")
        channel = await ana.channels.add("sealed", open=False, members=["bo"])
        await ana.groups.add("sealed", ["bo"])
        await ana.secrets.set("sealed", "classified")
        subscription = await ana.subscriptions.add(server.url, types=["run.started"])
        await ana.bridges.add("telegram", name="sealed", api_url=server.url)
        await ana.bridges.link_account("sealed", "bo", "classified")
        file = await ana.files.upload(b"classified", name="classified")
        event = await ana.channels.post("sealed", "classified", files=[file])
        hook = (await ana.workflows.publish(WORKFLOW)).hook
        run = await ana.runs.start("sealed", payload={"note": "classified"})
        self.approval, task = [await ana.tasks.of_step(run.id, step) for step in ("gate", "question")]
        token = await ana.tokens.create("bo", label="classified")
        await ana.access.wait_until(lambda: self.server.host.wiring.dead_letters.letters.last_number(), 30)
        self.hook = hook
        self.values = {
            "run": run.id,
            "task": task,
            "file": file["id"],
            "step": "gate",
            "token": token.id,
            "subscription": subscription.id,
            "hook": hook.path.rpartition("/")[2],
            "member": "bo",
            "to": "bo",
            **dict.fromkeys(("event", "thread", "reply_to"), event.id),
            "source": WORKFLOW,
            "output": {},
            "emoji": "👍",
            "url": server.url,
        }
        self.private = [
            "classified",
            channel.id,
            event.id,
            run.id,
            task,
            self.approval,
            token.id,
            subscription.id,
            hook.path,
            hook.secret,
        ]
        self.document = (await server.request("GET", "/openapi.json", token=None)).value
        return self

    def requests(self):
        """Each operation twice: with what it requires, and with every target that it takes."""
        for template, operations in self.document["paths"].items():
            for method, operation in operations.items():
                for extra in (set(), TARGETS | {"output"}) if template.startswith("/api/") else ():
                    yield self._request(method.upper(), template, operation, extra)

    def _request(self, method, template, operation, extra):
        given = {"path": {}, "query": {}, "header": {}}
        for each in operation.get("parameters", ()):
            if each.get("required") or each["name"] in extra:
                given[each["in"]][each["name"]] = self._value(each["name"], each["schema"], extra)
        if template.startswith("/api/v1/approvals"):
            given["path"]["task"] = self.approval
        body = operation.get("requestBody", {}).get("content", {}).get("application/json")
        options = {"params": given["query"], "json": body and self._value("", body["schema"], extra)}
        if template.endswith("/callback"):
            options["json"]["output"] = {}
        if (method, template) == ("POST", "/api/v1/events"):
            options["json"] |= {"event": "sealed", "key": "sealed"}  # What the run waits for.
        aimed = bool({*given["path"]} - SHARED)
        return method, template.format(**given["path"]), options, aimed

    def _value(self, name, schema, extra):
        schema = next(each for each in schema.get("oneOf", [schema]) if each.get("type") != "null")
        if "$ref" in schema:
            schema = self.document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
        if "enum" in schema:
            return schema["enum"][0]
        match schema.get("type"):
            case "object":
                wanted = {*schema.get("required", ()), *extra}
                properties = schema.get("properties", {}).items()
                return {key: self._value(key, each, extra) for key, each in properties if key in wanted}
            case "array":
                return [self._value(name.removesuffix("s"), schema["items"], extra)]
            case "boolean":
                return True
            case "integer" | "number":
                return int(schema.get("minimum", 1))
        return self.values.get(name, "sealed")

    async def send(self, token, method, path, options):
        headers = {} if token is None else {"Authorization": f"Bearer {token}"}
        async with self.server.http.request(
            method, self.server.url + path, headers=headers, **options
        ) as got:
            # What a stream goes on to send is the matter of the streams' own tests.
            return got.status, "" if got.content_type == "text/event-stream" else await got.text()

    async def as_its_owner_reads_it(self):
        reads = [each for each in self.requests() if each[0] == "GET" and each[3]]
        answers = {each[1]: await self.send(self.server.token, *each[:3]) for each in reads}
        # An export is sealed anew each time.
        return {path: (status, text.partition(',"seal":')[0]) for path, (status, text) in answers.items()}

    async def index(self):
        """A search first indexes what waits for it, which changes nobody's data."""
        await Indexer(self.server.host.wiring.storage).catch_up()

    def rows(self):
        db = self.server.host.wiring.db
        # Heartbeats change by themselves, and a refused request counts against a rate limit.
        return {
            (name, row)
            for name in table_names(db) - {"workers", "rate_buckets", "clock_mark"}
            for row in db.all(f'SELECT * FROM "{name}"')
        }


@pytest.fixture
async def sealed(start_server, monkeypatch):
    async def no_bridge(*_):
        raise refusal("unreachable", "a platform's own client would not use the transport")

    monkeypatch.setattr(Connections, "_get", no_bridge)
    server = await start_server(**UNLIMITED, max_wait_seconds=0, options={"transport": Nowhere()})
    return await Sealed().fill(server)


async def test_only_these_routes_are_open_to_all(sealed):
    others = {path for path in sealed.document["paths"] if not path.startswith(("/api/", "/hooks/"))}
    assert others <= {"/healthz", "/readyz", "/metrics", "/asyncapi.json", "/webhook-keys", "/"}
    for path in others:
        _, text = await sealed.send(None, "GET", path, {})
        assert not [each for each in (*sealed.private, "sealed") if each in text], path


async def test_without_a_live_token_every_route_refuses(sealed):
    revoked = await sealed.server.operator.tokens.create("ana")
    await sealed.server.operator.tokens.revoke(revoked.id)
    await sealed.index()
    before = sealed.rows()
    for token in (None, "tw_unknown", revoked.token):
        for method, path, options, _ in sealed.requests():
            assert (await sealed.send(token, method, path, options))[0] == 401, (method, path)
    assert sealed.rows() == before


async def test_no_token_takes_the_place_of_a_hooks_secret(sealed):
    server = sealed.server
    assert [path for path in sealed.document["paths"] if path.startswith("/hooks/")] == ["/hooks/{hook}"]
    for token in (None, server.token, await server.member("cy"), await server.other_workspace()):
        assert (await sealed.send(token, "POST", sealed.hook.path, {"json": {}}))[0] == 401
    assert len((await server.operator.runs.find()).items) == 1


async def test_a_token_that_only_reads_changes_nothing(sealed):
    token = (await sealed.server.operator.tokens.create("ana", scopes=["read"])).token
    await sealed.server.client(token).members.me()  # A token's first use is recorded.
    await sealed.index()
    before = sealed.rows()
    for method, path, options, _ in sealed.requests():
        status, _ = await sealed.send(token, method, path, options)
        assert status == 403 or method == "GET" or path == "/api/v1/checks", (method, path)
    assert sealed.rows() == before


@pytest.mark.parametrize("who", ["another workspace's owner", "a member outside the channel"])
async def test_an_outsider_reads_and_changes_nothing(sealed, who):
    server = sealed.server
    inside = who == "a member outside the channel"
    token = await (server.member("cy") if inside else server.other_workspace())
    await server.client(token).members.me()  # A token's first use is recorded.
    await sealed.index()
    seen, before = await sealed.as_its_owner_reads_it(), sealed.rows()
    # The requests are good ones: what the outsider is refused, the owner gets.
    assert len(seen) >= 8 and not [each for each in seen.items() if each[1][0] != 200]

    # An outsider may make things of their own, and those must not be what the later requests find.
    for method, path, options, aimed in sorted(sealed.requests(), key=lambda each: _makes_things(*each)):
        status, text = await sealed.send(token, method, path, options)
        # Any member may link an account of their own to one of the workspace's bridges.
        own = inside and path == "/api/v1/bridges/sealed/code"
        assert status in (403, 404) if aimed and not own else status < 500, (method, path, text)
        sent = path + json.dumps(options)
        assert not [each for each in sealed.private if each in text and each not in sent], (method, path)

    after = sealed.rows()
    assert before <= after
    assert not [row for row in after - before for each in sealed.private[1:] if each in str(row)]
    assert await sealed.as_its_owner_reads_it() == seen


def _makes_things(method, path, options, aimed):
    return method != "GET" and not aimed


@pytest.mark.timeout(600)
async def test_schemathesis_finds_no_server_error(sealed, tmp_path):
    # Removals would leave the later operations nothing to work on, so they get made-up names.
    known = {
        name: sealed.values.get(name, "sealed")
        for name in ("channel", "workflow", "run", "task", "event", "subscription", "bridge", "hook")
    }
    parameters = ", ".join(f'"path.{name}" = "{value}"' for name, value in known.items())
    (tmp_path / "schemathesis.toml").write_text(
        f'[[operations]]\nexclude-method = "DELETE"\nparameters = {{{parameters}}}\n'
    )
    process = await asyncio.create_subprocess_exec(
        Path(sys.executable).with_name("schemathesis"),
        *(
            "run",
            f"{sealed.server.url}/openapi.json",
            "--header",
            f"Authorization: Bearer {sealed.server.token}",
        ),
        *(
            "--checks=not_a_server_error",
            "--phases=coverage,fuzzing",
            "--max-examples=12",
            "--seed=4",
            "--exclude-path=/api/v1/events",  # A stream never ends.
        ),
        *("--generation-database=none", "--suppress-health-check=all", "--no-shrink", "--no-color"),
        cwd=tmp_path,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    report = (await process.communicate())[0].decode()
    assert process.returncode == 0, report
    # It was let in, and reached what exists.
    assert 'route="GET /api/v1/runs/{run}",status="200"' in sealed.server.service.metrics.text()
