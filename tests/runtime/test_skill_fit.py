"""A skill changes under a run that waits."""

import msgspec
import pytest
from driving import work

from threadwork import skill
from threadwork.skills.python.function import as_skill

GATE = {"id": "gate", "action": "request_approval", "from": "ana", "message": "Go?"}
PAY = {"id": "pay", "action": "run_skill", "skill": "pay", "with": {"amount": "{{ input.amount }}"}}
TELL = {"id": "tell", "action": "send_message", "text": "{{ steps.pay.output.receipt }}"}


class Paid(msgspec.Struct):
    receipt: str


class Booked(msgspec.Struct):
    booking: str


async def original(amount: int) -> Paid:
    return Paid("r1")


async def renamed(cents: int) -> Paid: ...
async def retyped(amount: list[int]) -> Paid: ...
async def wants_more(amount: int, currency: str) -> Paid: ...
async def answers_otherwise(amount: int) -> Booked: ...


async def widened(amount: float, currency: str = "EUR") -> Paid:
    return Paid("r1")


async def deploy(driver, function):
    host = driver.world.host
    skills = (*host.options.skills[:-1], as_skill(skill("pay")(function)))
    host.options = msgspec.structs.replace(host.options, skills=skills)
    await driver.world.restart()


@pytest.mark.parametrize("changed", [renamed, retyped, wants_more, answers_otherwise])
async def test_the_step_waits_for_a_skill_that_fits_and_the_start_names_the_run(open_driver, changed, caplog):
    driver = await open_driver(skill("pay")(original))
    await driver.publish(GATE, work("other"), PAY, TELL, {**GATE, "id": "last"}, input={"amount": "integer"})
    past, run = await driver.start(amount=1), await driver.start(amount=5)
    await driver.approve(past, "gate")
    await deploy(driver, changed)
    assert run in caplog.text and past not in caplog.text and "'pay' does not fit" in caplog.text

    await driver.approve(run, "gate")
    await driver.world.restart()
    shown = await driver.show(run)
    assert (shown.status, shown.missing_skills, driver.script.calls) == ("waiting", ["pay"], ["other"] * 2)
    assert not driver.world.host.will_move(run)

    await deploy(driver, widened)
    await driver.approve(run, "last")
    assert await driver.status(run) == "succeeded"
