"""The output that a person gives for an uncertain step."""

import pytest
from driving import work

from threadwork.errors import InvalidError

PAY = work("pay", takes=5, timeout="1s", repeatable=False)
READ = "{{ steps.pay.output.receipt }}"


async def uncertain(driver, *steps, **keys):
    run = await driver.run(*steps, **keys)
    await driver.advance(2)
    return lambda output: driver.session.runs.resolve(run, "pay", "done", output)


@pytest.mark.parametrize(
    ("steps", "keys"),
    [
        ([PAY, work("tell", name=READ)], {}),
        ([PAY | {"undo": {"action": "run_skill", "skill": "work", "with": {"name": READ}}}], {}),
        ([PAY, work("tell", **{"if": "steps.pay.output.receipt != 'none'"})], {}),
        ([PAY], {"output": {"all": READ}}),
        ([PAY | {"output": {"receipt": {"type": "string", "required": True}}}], {}),
        ([{"id": "both", "steps": [PAY]}, work("tell", name="{{ steps.both.output.pay.receipt }}")], {}),
    ],
)
async def test_it_must_have_what_is_declared_or_read(driver, steps, keys):
    resolve = await uncertain(driver, *steps, **keys)
    with pytest.raises(InvalidError, match=r"output\.receipt is (needed|required)"):
        await resolve(None)
    with pytest.raises(InvalidError, match=r"no field 'reciept'.*receipt"):
        await resolve({"reciept": "r1"})
    run = await resolve({"receipt": "r1", "other": 1})
    await driver.advance(10)
    assert await driver.status(run.id) == "succeeded"


async def test_a_read_is_followed_to_its_end_and_one_with_a_default_asks_for_nothing(driver):
    name = "{{ steps.pay.output.card.id }} {{ steps.pay.output.note | default('') }}"
    resolve = await uncertain(driver, PAY, work("tell", name=name))
    with pytest.raises(InvalidError, match=r"output\.card\.id is needed, because 'tell' reads it"):
        await resolve({"card": {"ID": "c"}})
    assert (await resolve({"card": {"id": "c"}})).steps[0].status == "succeeded"


async def test_a_cancelled_run_needs_nothing_for_steps_that_will_not_run(driver):
    run = await driver.run(PAY, work("tell", name=READ))
    await driver.advance(2)
    assert "once the uncertain step 'pay' is resolved" in (await driver.session.runs.cancel(run)).held
    assert (await driver.session.runs.resolve(run, "pay", "done")).status == "cancelled"
