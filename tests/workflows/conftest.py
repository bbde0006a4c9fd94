from contextlib import AsyncExitStack

import pytest
from driving import Script
from workflows.teams import Team

from threadwork.runtime.seams import Seams
from threadwork.testing.world import World


@pytest.fixture
async def open_team():
    async with AsyncExitStack() as stack:

        async def open_team(*skills, **options):
            script = Script()
            world = await stack.enter_async_context(World.open([*script.skills(), *skills], **options))
            script.clock = world.clock
            members = world.session().members
            await members.add("bo")
            await members.add("cy", role="admin")
            await members.add("bot", kind="agent")
            return Team(world, script)

        yield open_team


@pytest.fixture
async def team(open_team, tuning):
    return await open_team(seams=Seams(tuning=tuning))
