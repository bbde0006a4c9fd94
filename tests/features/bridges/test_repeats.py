"""A post that may have arrived before says so, unless the platform drops the repeat."""

import asyncio

import pytest
from features.bridges.fakes import until
from features.bridges.rig import sees

from threadwork.features.bridges.platforms.fallbacks import REPEAT_MARK


async def post(rig, fake, text):
    await rig.ana.channels.post("general", text)
    await rig.rest()
    return [each.text for each in fake.posted]


async def test_a_post_whose_answer_was_lost_is_marked_and_the_next_is_not(rig):
    fake = await rig.connect("telegram")
    fake.faults = ["lose", "throttle", None, "throttle"]
    await post(rig, fake, "one")
    assert await post(rig, fake, "two") == ["ana: one", f"{REPEAT_MARK}ana: one", "ana: two"]
    assert not rig.wiring.db.one("SELECT 1 FROM bridge_receipts WHERE name LIKE 'sending/%'")


async def test_a_post_at_the_limit_keeps_its_text_beside_the_mark(rig):
    fake = await rig.connect("telegram")
    fake.faults = ["lose"]
    first, *again = await post(rig, fake, "x" * (fake.can.max_text - len("ana: ")))
    assert all(each.startswith(REPEAT_MARK) for each in again)
    assert "".join(each.removeprefix(REPEAT_MARK) for each in again) == first


@pytest.mark.parametrize(
    ("platform", "down_ms", "texts"),
    [
        ("telegram", 0, ["ana: one", f"{REPEAT_MARK}ana: one"]),
        ("slack", 0, ["ana: one"]),
        ("discord", 0, ["ana: one"]),
        ("discord", 600_000, ["ana: one", f"{REPEAT_MARK}ana: one"]),
    ],
)
async def test_a_post_that_a_dead_process_made(rig, monkeypatch, platform, down_ms, texts):
    fake, wiring = await rig.connect(platform), rig.wiring
    real = wiring.workspaces.chat.sender.send

    async def die(*arguments):
        await real(*arguments)
        monkeypatch.undo()
        raise asyncio.CancelledError

    def take_over():
        wiring.db.execute("UPDATE deliveries SET worker = NULL")
        wiring.timers.rearm()

    monkeypatch.setattr(wiring.workspaces.chat.sender, "send", die)
    await rig.ana.channels.post("general", "one")
    await sees(fake, fake.ana, "one")
    await until(lambda: not wiring.outbox)
    rig.clock.skip(down_ms)
    await wiring.commits.submit(take_over)
    await rig.rest()
    assert [each.text for each in fake.posted] == texts
