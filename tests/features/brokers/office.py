"""A running engine with queues, in the test's process."""

import json

from waiting import until

from threadwork.app.config import load_config
from threadwork.app.host import Host, Options

LISTENER = {
    "name": "listener",
    "trigger": {"on": "queue", "queue": "orders"},
    "title": "{{ trigger.number }}",
    "steps": [{"id": "say", "action": "send_message", "text": "order {{ trigger.number }}"}],
}
SENDER = {
    "name": "sender",
    "input": {"number": "integer", "to": {"type": "string", "default": "orders"}},
    "steps": [
        {
            "id": "send",
            "action": "publish",
            "queue": "{{ input.to }}",
            "data": {"number": "{{ input.number }}"},
        }
    ],
}


def toml(**queues):
    return "".join(
        f"[queues.{name}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items())
        for name, table in queues.items()
    )


class Office:
    def __init__(self, folder):
        self.folder, self.host = folder, None

    async def open(self, skills=(), **queues):
        await self.close()
        (path := self.folder / "threadwork.toml").write_text(toml(**queues))
        options = Options(
            folder=self.folder / "data",
            role="service",
            first_owner="ana",
            config=load_config(path),
            skills=skills,
        )
        self.host = await Host.open(options)
        self.ana = self.host.operator()

    async def close(self):
        if self.host is not None:
            await self.host.close()
            self.host = None

    async def publish(self, workflow, **changes):
        await self.ana.workflows.publish(json.dumps(workflow | changes))

    async def send(self, number, **input):
        """The step of a run that publishes, once that has ended."""
        run = await self.ana.runs.start("sender", {"number": number, **input})
        await until(lambda: self._has_ended(run.id))
        return (await self.ana.runs.get(run.id)).steps[0]

    async def _has_ended(self, run):
        return (await self.ana.runs.get(run)).status in ("succeeded", "failed")

    async def numbers(self, workflow="listener"):
        return sorted(
            int(run.title) for run in (await self.ana.runs.find(workflow=workflow, limit=1000)).items
        )

    async def until_runs(self, count):
        async def enough():
            return len(await self.numbers()) >= count

        await until(enough)

    async def until_state(self, state):
        async def queue():
            return next((each for each in await self.ana.queues.all() if each.state == state), None)

        return await until(queue)

    async def letters(self):
        return [
            await self.ana.dead_letters.get(each.id) for each in (await self.ana.dead_letters.find()).items
        ]

    def notices(self):
        rows = self.host.wiring.db.all(
            "SELECT * FROM events JOIN channels ON channels.id = channel WHERE open = 0"
        )
        return [*map(str, rows)]


async def until_drained(broker):
    async def drained():
        return await broker.left() == 0

    await until(drained)
