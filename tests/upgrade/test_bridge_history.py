"""A store from before links knew from when their conversation's history may be read."""

import os
import subprocess
import sys

from serving import served
from upgrade.test_upgrade import released  # noqa: F401

from threadwork.features.bridges.platforms.addresses import Conversation

FILL = """
import asyncio, pathlib
from threadwork.features.bridges.platforms.addresses import Conversation, Ref
from threadwork.app.host import Host, Options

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
"""


async def test_history_is_read_from_the_last_message_that_crossed(released, tmp_path):  # noqa: F811
    environment = os.environ | {"PYTHONPATH": str(released)}
    subprocess.check_call([sys.executable, "-c", FILL], cwd=tmp_path, env=environment)
    async with served(tmp_path / "data") as server:
        directory = server.host.runtime.bridges.directory
        (record,) = directory.all()
        assert directory.linked_since(record.id) == {Conversation("1"): 1234, Conversation("2"): None}
