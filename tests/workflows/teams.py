"""A workspace under a virtual clock: `ana` owns it, `cy` is an admin, `bo` a member and `bot` an agent."""

import json

from driving import Driver

from threadwork.access.access import Access
from threadwork.schemas import events

MINUTE, HOUR, DAY = 60, 3600, 86_400
ON_MESSAGE = {"on": "message_posted"}
ON_WEBHOOK = {"on": "webhook"}
GATE = {"id": "gate", "action": "request_approval", "from": "ana", "message": "Go?"}


def say(text, step_id="say", **keys):
    return {"id": step_id, "action": "send_message", "text": text, **keys}


class Team(Driver):
    @property
    def workflows(self):
        return self.session.workflows

    def member(self, name):
        """With the member's own rights, and not the operator's."""
        access = (session := self.world.session(name)).access
        return session.with_access(Access(access.storage, access.workspace, access.member, operator=False))

    async def publish(self, *steps, name="flow", by="ana", options=None, **keys):
        source = json.dumps({"name": name, "steps": steps, **keys})
        return await self.member(by).workflows.publish(source, **options or {})

    async def stage(self, *steps, **keys):
        return await self.publish(*steps, options={"activate": False}, **keys)

    async def post(self, text, by="bo", channel="general", **options):
        event = await self.member(by).channels.post(channel, text, **options)
        await self.world.settle()
        return event

    async def deliver(self, payload=None, delivery_id=None, **options):
        delivered = await self.workflows.deliver("flow", payload or {}, delivery_id=delivery_id, **options)
        await self.world.settle()
        return delivered

    async def runs(self, workflow=None):
        """Oldest first."""
        return (await self.session.runs.find(workflow=workflow, limit=1000)).items[::-1]

    async def spoken(self, channel="general"):
        """The messages of workflows."""
        page = await self.session.channels.timeline(channel, kinds=[events.MESSAGE], limit=1000)
        return [event for event in page.items if event.values(events.RUN_TAG)]

    async def said(self, channel="general"):
        return [event.content for event in await self.spoken(channel)]

    async def notices(self, member):
        channels = self.world.session(member).channels
        page = await channels.timeline((await channels.direct(member)).id)
        return [event.content for event in page.items if event.values(events.NOTICE_TAG)]

    async def misses(self, workflow="flow"):
        return [miss.reason for miss in (await self.workflows.get(workflow)).misses]
