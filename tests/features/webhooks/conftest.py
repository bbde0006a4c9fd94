import pytest
from serving import UNLIMITED, server, start_server

from threadwork.testing.clock import VirtualClock

__all__ = ["server", "start_server"]

WORKFLOW = """
name: {name}
trigger: {{on: webhook, {trigger}}}
steps: [{{id: wait, action: wait_for_event, event: go}}]
output: {{trigger: "{{{{ trigger }}}}"}}
{more}
"""
NOW_SECONDS = 1_900_000_000


class Hook:
    """A published webhook workflow, whose runs wait for `go` and then give their trigger."""

    def __init__(self, server, name, address):
        self.server, self.ana, self.name = server, server.operator, name
        self.path, self.secret = address.path, address.secret

    @property
    def now(self):
        return self.server.host.wiring.clock.now() // 1000

    async def post(self, body, headers=(), query=""):
        return await self.server.request(
            "POST",
            self.path + query,
            data=body,
            headers=headers,
            token=None,
            skip_auto_headers=["Content-Type"],
        )

    async def send(self, body=b"{}", headers=()):
        return await self.post(body, {"X-Webhook-Secret": self.secret, **dict(headers)})

    async def trigger_of(self, response):
        assert response.status == 202, response.value
        return await self.trigger(response.value["run_id"])

    async def trigger(self, run):
        await self.ana.runs.send(run, "go")
        return (await self.ana.runs.get(run, wait=30)).output["trigger"]

    async def runs(self):
        return [run.id for run in (await self.ana.runs.find(workflow=self.name)).items]

    async def refusals(self):
        return {each.message: each.requests for each in (await self.ana.hooks.get(self.name)).refusals}


@pytest.fixture
def clock():
    return VirtualClock(NOW_SECONDS * 1000)


@pytest.fixture
async def publish(start_server, clock):
    """The first call starts the server, with the settings that it is given."""
    servers = []

    async def publish(trigger="", more="", *, name="hooked", activate=True, **settings):
        if not servers:
            servers.append(await start_server(options={"clock": clock}, **UNLIMITED, **settings))
        source = WORKFLOW.format(name=name, trigger=trigger, more=more)
        published = await servers[0].client().workflows.publish(source, activate=activate)
        return Hook(servers[0], name, published.hook)

    return publish
