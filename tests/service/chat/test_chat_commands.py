import pytest
from driving import Script
from workflows.teams import GATE, Team, say

from threadwork.testing.world import World

INPUT = {
    "service": {"type": "string", "required": True, "description": "What to deploy."},
    "copies": {"type": "integer", "required": True},
    "stage": {"type": "enum", "values": ["test", "live"], "default": "test"},
    "by": "string",
}
TRIGGER = {"on": "command", "name": "deploy", "input": {"by": "{{ trigger.author_name }}"}}


class Chat(Team):
    async def tell(self, text, by="bo", channel="general"):
        """Returns the answer, if any."""
        event = await self.post(text, by, channel)
        thread = await self.session.channels.timeline(channel, thread=event.id)
        return "\n".join(each.content for each in thread.items if each.values("threadwork:notice"))

    async def inputs(self):
        return [run.input for run in await self.runs("flow")]


@pytest.fixture
async def chat():
    async with World.open() as world:
        chat = Chat(world, Script())
        await chat.session.members.add("bo")
        await chat.publish(say("hi"), trigger=TRIGGER, input=INPUT, description="Deploy a service.")
        yield chat


@pytest.mark.parametrize(
    "text", ["/deploy 'a 3 LIVE", '/Deploy stage=live copies=3 "\'a"', "/deploy service=“'a” 3\nlive"]
)
async def test_arguments_fill_the_input_by_place_or_name(chat, text):
    assert "Started run" in await chat.tell(text)
    assert await chat.inputs() == [{"service": "'a", "copies": 3, "stage": "live", "by": "bo"}]


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("/deploy api many", "copies must be an integer"),
        ("/deploy api copys=1", "did you mean 'copies'?"),
        ("/deploy api 1 test more", "one argument too many"),
        ("/deploy api 1 by=ana", "no argument 'by'"),
        ("/run nothing", "nothing"),
    ],
)
async def test_a_wrong_argument_is_named(chat, text, answer):
    assert answer in await chat.tell(text)
    assert await chat.inputs() == []


async def test_help_is_generated(chat):
    assert "/deploy SERVICE COPIES [stage=…]: Deploy a service.\n/run " in await chat.tell("/help")
    assert "service: What to deploy, a string" in await chat.tell("/help deploy")


async def test_a_missing_argument_is_asked_for_across_a_restart(chat):
    assert "What is service" in await chat.tell("/deploy")
    assert await chat.tell("not mine", by="ana") == ""
    assert "What is copies" in await chat.tell("billing api")
    await chat.world.restart()
    assert "Try again" in await chat.tell("few")
    assert "Started run" in await chat.tell("2")
    assert await chat.inputs() == [{"service": "billing api", "copies": 2, "stage": "test", "by": "bo"}]


@pytest.mark.parametrize(("seconds", "runs"), [(599, 1), (601, 0)])
async def test_a_question_times_out(chat, seconds, runs):
    await chat.tell("/deploy api")
    await chat.advance(seconds)
    await chat.tell("2")
    told = [each.content for each in (await chat.session.channels.timeline("general")).items]
    assert len(await chat.inputs()) == runs
    assert any("No answer came in time" in each for each in told) == (runs == 0)


async def test_a_question_can_be_cancelled(chat):
    await chat.tell("/deploy api")
    assert await chat.tell("/cancel") == "Dropped /deploy."
    assert await chat.tell("2") == "" and await chat.inputs() == []


async def test_only_an_unknown_name_is_an_ordinary_message(chat):
    await chat.publish(say("{{ trigger.text }}"), name="echo", trigger={"on": "message_posted"})
    assert await chat.tell("/shrug") == ""
    await chat.tell("/help")
    assert len(await chat.runs("echo")) == 1 and (await chat.said())[0] == "/shrug"


async def test_the_built_in_commands_act_with_the_members_rights(chat):
    ask = {"id": "ask", "action": "ask", "to": "bo", "text": "Why?"}
    await chat.publish(GATE, ask, name="gated", output={"why": "{{ steps.ask.output.text }}"})
    await chat.tell("/run gated", by="ana")
    (run,) = await chat.runs("gated")
    assert "'gate' waits" in await chat.tell(f"/status {run.id}")
    assert "bo may not answer" in await chat.tell(f"/approve {run.id}")
    assert "only the run's requester" in await chat.tell(f"/cancel {run.id}")
    assert "Which run?" in await chat.tell("/approve", by="ana")
    assert await chat.tell(run.id, by="ana") == "You approved 'gate'."
    assert "already answered" in await chat.tell(f"/reject {run.id} oops", by="ana")
    await chat.tell(f"/answer {run.id} it is late")
    assert (await chat.show(run.id)).output == {"why": "it is late"}
    await chat.tell("/run gated")
    second = (await chat.runs("gated"))[1].id
    await chat.tell(f"/cancel {second}")
    assert await chat.status(second) == "cancelled"


async def test_a_closed_channels_run_is_spoken_of_only_there_or_in_private(chat):
    await chat.session.channels.add("vault", open=False)
    await chat.publish(GATE, name="hidden", channel="vault")
    run = await chat.start("hidden")
    assert "there is no run" in await chat.tell(f"/status {run}")
    assert "another channel" in await chat.tell(f"/status {run}", by="ana")
    own = await chat.session.channels.direct("ana")
    assert "'hidden': waiting" in await chat.tell(f"/status {run}", by="ana", channel=own.id)


async def test_a_task_of_a_closed_channel_is_answered_elsewhere_without_being_quoted(chat):
    await chat.session.channels.add("hr", open=False, members=["ana"])
    fields = {"salary": {"type": "integer", "required": True}}
    await chat.publish(GATE | {"id": "raise", "fields": fields}, name="pay", options={"channel": "hr"})
    run = await chat.session.runs.start("pay")
    for text in (f"/approve {run.id}", f"/approve {run.id} salar=1"):
        answer = await chat.tell(text, by="ana")
        assert "one to one" in answer and "salary" not in answer
    assert await chat.tell(f"/approve {run.id} salary=1", by="ana") == f"Run {run.id} has your answer."
    assert (await chat.session.runs.get(run.id)).status == "succeeded"
