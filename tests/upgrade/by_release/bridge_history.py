"""Run by the release af358ca, so it uses that release's private names. Never import or rename it.

It links two conversations, of which one has had a message.
"""

import asyncio
import pathlib

from threadwork.bridges.addresses import Conversation, Ref
from threadwork.engine.host import Host, Options


async def fill():
    host = await Host.open(Options(folder=pathlib.Path("data"), role="all_runs", first_owner="ana"))
    ana, bridges = host.operator(), host.runtime.bridges
    event = await ana.channels.post("general", "hello")
    await ana.bridges.add("discord")
    for conversation in ("1", "2"):
        await ana.bridges.link("discord", conversation, "general")
    (record,) = bridges.directory.all()
    await host.runtime.commits.submit(
        lambda: bridges.ledger.pair(record.id, Conversation("1"), Ref("7"), event.id, 1234)
    )
    await host.close()


asyncio.run(fill())
