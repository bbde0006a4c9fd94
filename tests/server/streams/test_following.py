import asyncio
import json
import sys

from cloudevents.core.formats.json import JSONFormat
from live import GATE

from threadwork.service.timeline import feed


async def test_an_event_is_one_that_the_cloudevents_sdk_reads(site, follow):
    await site.post("before")
    stream = await follow()
    posted = await site.post("one\n\nid: 99\r\ndata: 二")
    read = JSONFormat().read(None, json.dumps(await stream.event()))
    assert (read.get_type(), read.get_id()) == ("threadwork.message.posted", stream.cursor)
    assert read.get_source() == f"/workspaces/{site.ana.access.workspace.id}/channels/{site.general}"
    assert (read.get_subject(), read.get_time().timestamp()) == (posted.id, posted.created_at)
    data = read.get_data()
    assert (data["text"], data["author"]) == (posted.content, site.ana.access.member.id)
    assert data["event"]["sig"] == posted.sig


async def test_a_run_and_its_approval_are_told(site, follow):
    await site.ana.members.add("cy")
    await site.ana.workflows.publish(GATE)
    stream = await follow()
    run = await site.ana.runs.start("gate")
    told = [await stream.event(), await stream.event()]
    await site.host.operator("cy").tasks.decide(told[1]["data"]["task"], False)
    told += [await stream.event(), await stream.event()]
    types = [each["type"].removeprefix("threadwork.") for each in told]
    assert types == ["run.started", "approval.requested", "approval.denied", "run.failed"]
    assert {each["data"]["run"] for each in told} == {run.id, told[3]["subject"]} == {run.id}
    assert (told[3]["data"]["workflow"], told[3]["data"]["code"]) == ("gate", "approval_rejected")


async def test_a_members_tags_do_not_make_an_event_a_runs(site, follow):
    stream, cy = await follow(), await site.relay(await site.member_with_key("cy"))
    await cy.publish(9, "hi", ["h", site.general], ["threadwork:run", "r"], ["threadwork:workflow", "w"])
    assert (await stream.event())["data"].keys() == {"channel", "author", "text", "event"}


async def test_channels_and_types_narrow_a_stream(site, follow):
    await site.ana.channels.add("ops")
    stream = await follow("?channel=OPS&type=reaction,threadwork.run.failed")
    for channel, emoji in (("general", "👎"), ("ops", "👍")):
        await site.ana.channels.react(channel, (await site.post("hi", channel)).id, emoji)
    assert await stream.texts(1) == ["👍"]


async def test_a_heartbeat_moves_the_cursor_past_what_was_not_wanted(site, follow):
    await site.start(heartbeat_seconds=0.01)
    stream = await follow("?type=run")
    await site.post("unwanted")
    while stream.cursor == "0":
        assert await stream.event_or_heartbeat() is None
    assert stream.cursor == "1"


async def test_it_resumes_across_a_restart_with_no_gap_or_repeat(site, follow):
    stream = await follow()
    await site.post("one")
    assert await stream.texts(1) == ["one"]
    await site.stop()
    await stream.ends(1012)
    await site.start()
    await site.post("two")
    resumed = await follow("?after=0", last=stream.cursor)
    await site.post("three")
    assert await resumed.texts(2) == ["two", "three"]
    assert await (await follow("?after=0")).texts(3) == ["one", "two", "three"]


async def test_it_catches_up_with_more_than_is_kept_while_more_is_posted(site, follow, monkeypatch):
    monkeypatch.setattr(feed, "KEPT_BYTES", 4000)
    texts, steady = [*map(str, range(450))], await follow()
    await asyncio.gather(*map(site.post, texts[:300]))
    late = await follow("?after=0")
    for text in texts[300:]:
        await site.post(text)
    assert await late.texts(450) == texts
    assert await steady.texts(450) == texts


WRITER = """
import asyncio, pathlib, sys
from threadwork.app.host import Host, Options

async def main():
    host = await Host.open(Options(folder=pathlib.Path(sys.argv[1])))
    for number in range(50):
        await host.operator().channels.post("general", f"theirs {number}")
    await host.close()

asyncio.run(main())
"""


async def test_the_commits_of_another_process_come_in_the_stores_order(site, follow):
    stream = await follow()
    writer = await asyncio.create_subprocess_exec(sys.executable, "-c", WRITER, site.folder)
    seen = await stream.texts(1)
    for number in range(50):
        await site.post(f"ours {number}")
    assert await writer.wait() == 0
    assert seen + await stream.texts(99) == await site.texts()


async def test_a_bad_request_is_answered_with_a_problem(site, follow):
    for query, status, words in [
        ("?after=x", 422, "Last-Event-ID"),
        ("?after=-1", 422, "Last-Event-ID"),
        (f"?after={'9' * 30}", 422, "Last-Event-ID"),
        ("?after=1", 422, "there is no event 1 yet"),
        ("?type=run.faild", 422, "did you mean 'threadwork.run.failed'"),
        ("?channel=nowhere", 404, "nowhere"),
        ("?" + "type=run&" * 501, 422, "at most 500"),
    ]:
        problem = await follow(query)
        assert problem["status"] == status and words in problem["detail"], query
    assert (await follow("?" + "type=run&" * 500)).cursor == "0"
