import pytest
from service.chat.test_chat_commands import INPUT, TRIGGER, chat  # noqa: F401
from workflows.teams import GATE, say

# ruff: noqa: F811


async def test_only_a_message_beside_the_command_or_under_the_question_answers_it(chat):
    lunch = await chat.post("lunch?", by="ana")
    command = await chat.post("/deploy")
    await chat.post("pizza", reply_to=lunch.id)
    await chat.post("api", reply_to=command.id)
    wrong = await chat.post("few")
    await chat.post("7", reply_to=lunch.id)
    await chat.post("2", reply_to=wrong.id)
    await chat.post("/deploy web", reply_to=lunch.id)
    await chat.post("8")
    await chat.post("3", reply_to=lunch.id)
    assert [(each["service"], each["copies"]) for each in await chat.inputs()] == [("api", 2), ("web", 3)]


FIELDS = {"copies": {"type": "integer", "default": 1}, "note": {"type": "string", "default": "usual"}}


@pytest.mark.parametrize(
    ("command", "fields", "comment", "values"),
    [
        ("reject", FIELDS, "no, because timeout=5 is too low", {}),
        ("reject", FIELDS, "copies=5 is  too low, copies=6 too", {}),
        ("approve", {}, "fine with retries=3", {}),
        ("approve", {}, "retries=3", {}),
        ("approve copies=2", FIELDS, "fine with retries=3", {"copies": 2, "note": "usual"}),
        ('approve note=""', FIELDS, "", {"copies": 1, "note": ""}),
    ],
)
async def test_a_comment_arrives_as_typed(chat, command, fields, comment, values):
    await chat.publish(GATE | ({"fields": fields} if fields else {}), name="gated")
    run, (verb, _, settings) = await chat.start("gated"), command.partition(" ")
    assert "You " in await chat.tell(f"/{verb} {run[-6:]} {settings} {comment}", by="ana")
    journal = await chat.session.runs.journal(run)
    (answer,) = [each["data"] for each in journal if each.get("kind") == "answered"]
    assert answer["comment"] == comment
    assert verb == "reject" or (await chat.show(run)).steps[0].output["fields"] == values


async def test_a_field_inside_a_comment_is_refused_as_ambiguous(chat):
    await chat.publish(GATE | {"fields": FIELDS}, name="gated")
    run = await chat.start("gated")
    assert "may be text, or may set copies" in await chat.tell(f"/approve {run} fine with copies=3", by="ana")
    assert await chat.status(run) == "waiting"


async def test_a_last_text_keeps_what_looks_like_an_argument(chat):
    input = {"sizes": {"type": "list", "items": "integer"}, "text": "string"}
    await chat.publish(say("hi"), name="note", input=input)
    await chat.tell('/run note set timeout=5 and x=1 sizes="1, 2"')
    assert "may be one number or several" in await chat.tell("/run note 1,000 hello")
    assert [run.input for run in await chat.runs("note")] == [
        {"sizes": [1, 2], "text": "set timeout=5 and x=1"}
    ]


async def test_status_takes_a_cards_id_in_a_direct_channel_of_two_readers(chat):
    await chat.session.channels.add("vault", open=False)
    await chat.publish(GATE, name="hidden", channel="vault")
    await chat.publish(GATE, name="plain")
    hidden, plain = await chat.start("hidden"), await chat.start("plain")
    both = (await chat.session.channels.direct("bo")).id
    assert f"Run {plain} of" in await chat.tell(f"/status {plain[-6:]}")
    assert f"Run {plain} of" in await chat.tell(f"/status {plain[-6:]}", channel=both)
    assert "there is no run" in await chat.tell(f"/status {hidden[-6:]}")
    assert "bo may not read" in await chat.tell(f"/status {hidden}", by="ana", channel=both)


async def test_an_unknown_member_is_asked_for_again(chat):
    await chat.publish(
        say("hi"), name="page", trigger={"on": "command", "name": "page"}, input={"who": "member"}
    )
    await chat.tell("/page")
    assert "Try again" in await chat.tell("nobody")
    assert "Started run" in await chat.tell("ana")


async def test_a_canary_with_another_required_input_takes_no_command_that_lacks_it(chat):
    await chat.stage(say("ho"), trigger=TRIGGER, input=INPUT | {"region": "string"})
    await chat.session.workflows.canary("flow", 2, percent=99)
    for copies in range(3):
        assert "Started run" in await chat.tell(f"/deploy api {copies}")
