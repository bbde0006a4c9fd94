"""What is particular to Matrix, on a real Synapse."""

import pytest
from features.bridges.fakes import until
from features.bridges.matrix.fake import Matrix
from features.bridges.matrix.synapse import MAX_UPLOAD_BYTES
from features.bridges.rig import sees, shown
from features.bridges.test_contract import ECHO, RELEASE, ask_to_ship, faults_among

from threadwork.errors import InvalidError
from threadwork.features.bridges.platforms.matrix import sync
from threadwork.features.bridges.platforms.matrix.sync import CANNOT_READ

MEGOLM = {"algorithm": "m.megolm.v1.aes-sha2"}


@pytest.fixture
async def matrix(rig):
    return await rig.connect("matrix")


async def test_it_cannot_be_added_without_its_homeserver(rig):
    with pytest.raises(InvalidError, match="give --api-url, that of the homeserver"):
        await rig.ana.bridges.add("matrix")


async def test_at_its_first_start_it_reads_back_to_the_link_and_no_further(rig):
    async with Matrix(rig.clock, {}).running() as matrix:
        bridges, bo = rig.ana.bridges, matrix.accounts["bo"]
        await bridges.add("matrix", api_url=matrix.url)
        await bridges.link_account("matrix", "bo", bo)
        await matrix.say(bo, "too early")
        for number in range(3):  # So that the age of that message is well above the time of a call.
            await matrix.say(matrix.accounts["eve"], f"chatter {number}")
        await bridges.link("matrix", matrix.group, "general")
        await matrix.say(bo, "one")
        await rig.ana.secrets.set("matrix_access_token", matrix.secrets["access_token"])
        rig.wiring.changes.announce_all()
        await until(matrix.is_ready)
        assert await rig.said() == ["one"]
        await bridges.remove("matrix")


async def test_in_an_encrypted_room_it_says_once_that_it_cannot_read_and_posts_nothing_else(rig, matrix):
    await matrix.people[matrix.ana].room_put_state(matrix.group, "m.room.encryption", MEGOLM)
    for _ in range(2):
        sealed = MEGOLM | {"ciphertext": "AwgA", "session_id": "a", "sender_key": "b", "device_id": "C"}
        await matrix.write(matrix.bo, sealed, kind="m.room.encrypted")
    await sees(matrix, matrix.bo, "encrypted")
    await rig.ana.channels.post("general", "not in the clear")
    await rig.rest()
    assert [each.text for each in matrix.posted] == [CANNOT_READ]
    (letter,) = (await rig.ana.dead_letters.find()).items
    assert "is encrypted, and the bridge cannot encrypt" in str(await rig.ana.dead_letters.get(letter.id))
    (finding,) = faults_among(await rig.ana.bridges.check("matrix"))
    assert f"{matrix.group} is encrypted" in finding.text


async def test_it_joins_a_direct_chat_and_writes_elsewhere_once_a_third_is_invited(rig, matrix):
    bo, bot = matrix.people[matrix.bo], f"@{matrix.bot}"
    room = (await bo.room_create(is_direct=True, invite=[bot])).room_id
    matrix.partners[room] = matrix.bo

    async def has_joined():
        return bot in [each.user_id for each in (await bo.joined_members(room)).members]

    await until(has_joined)
    asking = await matrix.say(matrix.bo, "/link", room=room)
    answer = await sees(matrix, matrix.bo, f"This conversation is @{matrix.bo}")
    assert (matrix.room_of(answer), answer.reply_to) == (room, asking)
    await bo.room_invite(room, f"@{matrix.eve}")
    await matrix.say(matrix.bo, "/help", room=room)
    assert matrix.room_of(await sees(matrix, matrix.bo, "!threadwork run")) != room


async def test_only_the_bots_own_card_has_buttons_and_only_those_asked_are_notified(rig, matrix):
    run, card = await ask_to_ship(rig, matrix)
    copied = {
        "msgtype": "m.text",
        "body": "Lunch?",
        "threadwork.buttons": matrix.contents[card.id][1]["threadwork.buttons"],
    }
    await matrix.react(matrix.ana, await matrix.write(matrix.eve, copied), card.buttons["Approve"])
    await matrix.react(matrix.ana, card.id, "✅")
    await rig.ana.workflows.publish(ECHO)
    await matrix.say(matrix.ana, f"@room @{matrix.eve}")
    await sees(matrix, matrix.ana, "Heard @room")
    assert (await rig.ana.runs.get(run.id)).status == "waiting"

    async def highlights(account):
        client = matrix.people[account]
        address, bearer = (
            f"{matrix.homeserver}/_matrix/client/v3/notifications",
            f"Bearer {client.access_token}",
        )
        async with matrix.http.get(
            address, params={"only": "highlight"}, headers={"Authorization": bearer}
        ) as answer:
            events = [each["event"] for each in (await answer.json())["notifications"]]
        return [each["event_id"] for each in events if each["sender"] == f"@{matrix.bot}"]

    assert [await highlights(each) for each in (matrix.ana, matrix.eve)] == [[card.id], []]


async def test_a_reply_stays_in_a_thread_that_a_stranger_began(rig, matrix):
    """Synapse refuses a thread that would begin inside another."""
    await rig.ana.workflows.publish(RELEASE)
    root = await matrix.say(matrix.eve, "Any news?")
    relation = {"rel_type": "m.thread", "event_id": root}
    said = {
        "msgtype": "m.text",
        "body": f"ship it, @{matrix.ana}",
        "m.mentions": {"user_ids": [f"@{matrix.ana}"]},
    }
    await matrix.write(matrix.bo, said | {"m.relates_to": relation})
    assert (await sees(matrix, matrix.bo, "Asked by bo")).reply_to == root
    assert "ship it, @ana" in await rig.said()


async def test_edits_notices_and_odd_events_start_nothing_and_hold_up_nothing(rig, matrix):
    await rig.ana.workflows.publish(ECHO)
    first = await matrix.say(matrix.bo, "one")
    replaces = {"rel_type": "m.replace", "event_id": first}
    for content in (
        {"msgtype": "m.text", "body": "* two", "m.new_content": {"body": "two"}, "m.relates_to": replaces},
        {"msgtype": "m.notice", "body": "a bot's"},
        {"msgtype": "m.text", "body": "odd", "m.relates_to": 7},
        {"msgtype": "m.file", "body": "a.pdf", "url": "mxc://../config", "filename": None},
        {
            "msgtype": "m.text",
            "body": f"> <@{matrix.bo}> one\n\nlast",
            "m.relates_to": {"m.in_reply_to": {"event_id": first}},
        },
    ):
        await matrix.write(matrix.bo, content)
    await sees(matrix, matrix.bo, "Heard last")
    assert len(await rig.runs()) == 2 and shown(matrix, matrix.bo, "its address is not one of Matrix's")


async def test_the_homeservers_limits_are_kept_and_named(rig, matrix):
    file = await rig.ana.files.upload(bytes(MAX_UPLOAD_BYTES + 1), name="large.bin")
    await rig.ana.channels.post("general", "", files=[file])
    await sees(matrix, matrix.bo, "The file large.bin")
    levels = {"users": {f"@{matrix.bot}": 0}, "events": {"m.reaction": 50}}
    await matrix.people[matrix.ana].room_put_state(matrix.group, "m.room.power_levels", levels)
    (finding,) = faults_among(await rig.ana.bridges.check("matrix"))
    assert "too low to add the reactions" in finding.text


async def test_a_message_is_heard_behind_more_other_events_than_synapse_searches(rig, matrix, monkeypatch):
    """For a sync with a filter it reads about 220 back, and for a timeline of one event 52."""
    monkeypatch.setattr(sync, "_FILTER", sync._FILTER.replace('"limit": 20', '"limit": 1'))
    await rig.ana.workflows.publish(ECHO)
    await matrix.hold_syncs()
    await matrix.say(matrix.bo, "buried")
    for number in range(55):
        await matrix.write(matrix.eve, {"number": number}, kind="org.example.sensor")
    matrix.flowing.set()
    await sees(matrix, matrix.bo, "Heard buried")


async def test_a_removed_message_is_in_no_event_though_the_room_is_encrypted_by_then(rig, matrix):
    message = await rig.ana.channels.post("general", "hunter1")
    for number in range(2, 9):  # More than a page of relations.
        await rig.ana.channels.edit("general", message.id, f"hunter{number}")
    await rig.rest()
    assert "hunter8" in await matrix.history()
    await matrix.people[matrix.ana].room_put_state(matrix.group, "m.room.encryption", MEGOLM)
    await rig.ana.channels.remove("general", message.id)
    await rig.rest()
    assert "hunter" not in await matrix.history()


async def test_what_was_taken_back_during_an_outage_decides_and_starts_nothing(rig, matrix):
    run, card = await ask_to_ship(rig, matrix)
    await matrix.hold_syncs()
    pressed = await matrix.react(matrix.ana, card.id, card.buttons["Approve"])
    for event in (pressed, await matrix.say(matrix.ana, "ship more")):
        await matrix.people[matrix.ana].room_redact(matrix.group, event)
    await matrix.say(matrix.bo, "/approve", reply_to=card.id)
    await matrix.say(matrix.eve, f"/approve {run.id}", reply_to=card.id)
    matrix.flowing.set()
    await sees(matrix, matrix.eve, "not linked")
    assert [each.status for each in await rig.runs()] == ["waiting"]


async def test_a_room_to_which_it_was_invited_during_an_outage_is_read_from_its_start(rig, matrix):
    await matrix.hold_syncs()
    room = (await matrix.people[matrix.bo].room_create(is_direct=True, invite=[f"@{matrix.bot}"])).room_id
    matrix.partners[room] = matrix.bo
    await matrix.say(matrix.bo, "/link", room=room)
    rig.clock.skip(matrix.age_by(600_000))
    rig.wiring.workspaces.chat.connections.drop(rig.wiring.workspaces.chat.directory.all()[0].id)
    matrix.flowing.set()
    await sees(matrix, matrix.bo, f"This conversation is @{matrix.bo}")


async def test_a_linked_room_hears_the_one_who_began_it_as_a_direct_chat(rig, matrix):
    """Clients mark a chat that is begun with several people as direct too."""
    bot = f"@{matrix.bot}"
    made = await matrix.people[matrix.bo].room_create(is_direct=True, invite=[bot, f"@{matrix.ana}"])
    await matrix.people[matrix.ana].join(room := made.room_id)
    await rig.ana.bridges.unlink("matrix", matrix.group)
    await rig.ana.bridges.link("matrix", room, "general")
    await matrix.say(matrix.bo, "one", room=room)
    await matrix.say(matrix.ana, "two", room=room)

    async def said():
        return "two" in (texts := await rig.said()) and texts

    assert await until(said) == ["one", "two"]
