from contextlib import AsyncExitStack

import pytest
from driving import Driver, Script

from threadwork.app.config import Config, Resource
from threadwork.runtime.seams import Seams
from threadwork.testing.world import World


@pytest.fixture
async def open_driver(tuning):
    """A real engine under a virtual clock, whose skills do what their arguments say."""
    async with AsyncExitStack() as stack:

        async def open_driver(*skills, **resources):
            script = Script()
            config = Config(resources={name: Resource(**limit) for name, limit in resources.items()})
            world = await stack.enter_async_context(
                World.open([*script.skills(), *skills], config=config, seams=Seams(tuning=tuning))
            )
            script.clock = world.clock
            return Driver(world, script)

        yield open_driver


@pytest.fixture
async def driver(open_driver):
    return await open_driver()
