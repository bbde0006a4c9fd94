"""Results of one run that arrive in the same turn of the event loop."""

import pytest

from threadwork import skill
from threadwork.skills.base import Skill


@skill
async def double(number: int):
    if number < 0:
        raise ValueError("negative")
    return {"value": 2 * number}


def doubling(numbers):
    return {
        "id": "each",
        "for_each": f"{{{{ {numbers} }}}}",
        "max_parallel": len(numbers),
        "action": "run_skill",
        "skill": "double",
        "with": {"number": "{{ item }}"},
    }


async def test_they_share_entries_of_the_journal_and_none_is_lost(open_driver):
    driver = await open_driver(double)
    run = await driver.run(doubling([*range(100)]))
    await driver.world.restart()
    assert (await driver.steps(run))["each"].output["results"] == [{"value": 2 * n} for n in range(100)]
    assert driver.world.wiring.db.value("SELECT count(*) FROM journal") < 10


@pytest.mark.parametrize("failing", [[0], [39], [5, 6], range(40)])
async def test_failures_among_them_end_the_run_and_leave_no_claim(open_driver, failing):
    driver = await open_driver(double)
    run = await driver.run(doubling([-1 if n in failing else n for n in range(40)]))
    wiring = driver.world.wiring
    assert wiring.db.one("SELECT status, code FROM runs WHERE id = ?", (run,)) == ("failed", "step_failed")
    assert wiring.db.value("SELECT count(*) FROM claims") == 0


async def test_a_success_does_not_overtake_a_failure_and_start_more_work(open_driver):
    called = []

    @skill("double")
    async def fail_first(number: int):
        called.append(number)
        if number == 0:
            raise ValueError("zero")
        return {}

    driver = await open_driver(fail_first)
    run = await driver.run(doubling([*range(8)]) | {"max_parallel": 2})
    assert (await driver.status(run), called) == ("failed", [0, 1])


async def test_one_that_cannot_be_stored_takes_no_other_with_it(open_driver):
    class Unchecked(Skill):
        name, capacity = "double", 5

        async def call(self, arguments, context):
            return {"value": object() if arguments["number"] == 2 else 0}

    driver = await open_driver(Unchecked())
    with pytest.raises(TypeError, match="Encoding objects"):
        await driver.run(doubling([*range(5)]))
    assert driver.world.wiring.db.value("SELECT count(*) FROM claims") == 1
