import asyncio
import functools
import inspect
import subprocess
import sys
import threading

import pytest
from waiting import until

from threadwork import PermanentError, skill
from threadwork.errors import ConfigError
from threadwork.skills.failures import explain
from threadwork.skills.python.function import as_skill


async def test_a_decorated_function_is_named_and_stays_callable():
    async def double(number: int) -> int:
        """Twice as much."""
        return 2 * number

    forms = [skill("twice")(double), skill(double), skill()(double)]
    assert [as_skill(form).name for form in forms] == ["twice", "double", "double"]
    assert await forms[0](4) == 8
    assert inspect.iscoroutinefunction(forms[0])
    assert forms[0].__doc__ == "Twice as much."


def test_only_a_decorated_function_is_a_skill():
    with pytest.raises(ConfigError, match="len is not a skill; a skill is a function decorated with @skill"):
        as_skill(len)
    with pytest.raises(ConfigError, match="name must be text"):
        skill("")


async def test_methods_partials_and_wrapped_functions_are_skills(call):
    class Shop:
        price = 3

        @skill
        def total(self, count: int):
            return self.price * count

    async def power(base: int, exponent: int):
        return base**exponent

    inner = skill(power)
    wrapped = functools.wraps(inner)(lambda **keywords: inner(**keywords))
    assert await call(Shop().total, {"count": 2}) == {"value": 6}
    assert await call(skill(functools.partial(power, exponent=2)), {"base": 5}) == {"value": 25}
    assert await call(wrapped, {"base": 2, "exponent": 3}) == {"value": 8}


async def test_a_result_that_is_no_object_is_wrapped(call):
    assert await call(skill(lambda: None)) == {"value": None}


async def test_a_result_that_json_cannot_hold_is_permanent(call):
    with pytest.raises(PermanentError, match=r"result\.tags is of type set"):
        await call(skill(lambda: {"tags": {1}}))


async def test_a_skill_cannot_change_the_state_of_its_run(call):
    @skill
    async def meddle(items, ctx):
        for each in (items, ctx.input["items"], ctx.upstream["fetch"]["items"]):
            each[0].append("changed")
        return "fetch" in ctx.upstream

    state = {"items": [[]]}
    assert await call(meddle, state, input=state, upstream={"fetch": state}) == {"value": True}
    assert state == {"items": [[]]}


@pytest.mark.parametrize(
    ("raised", "seen"),
    [
        (ValueError("no"), f"ValueError: no (at {__file__}:"),
        (PermanentError("no"), "no"),
        (SystemExit(3), "the skill called exit(3)"),
        (StopIteration(), "RuntimeError: coroutine raised StopIteration"),
        (asyncio.CancelledError(), "something that the skill waited for was cancelled"),
    ],
    ids=["error", "permanent", "exit", "StopIteration", "cancelled"],
)
async def test_whatever_a_skill_raises_is_a_failure(call, raised, seen):
    def plain():
        raise raised

    async def awaited():
        raise raised

    for function in (plain, awaited):
        with pytest.raises(Exception) as failure:
            await call(skill(function))
        assert explain(failure.value).startswith(seen)
        assert isinstance(failure.value, PermanentError) == isinstance(raised, PermanentError)


async def test_plain_functions_run_side_by_side_up_to_their_capacity(call):
    meet = skill("meet")(lambda: barrier.wait(timeout=120))
    barrier, calls = threading.Barrier(as_skill(meet).capacity), []
    # One at a time: in a burst on a busy machine, Temporal's development server can fail to hand one over.
    for _ in range(barrier.parties):
        await until(lambda: barrier.n_waiting == len(calls))
        calls.append(asyncio.ensure_future(call(meet)))
    results = await asyncio.gather(*calls)
    assert sorted(result["value"] for result in results) == list(range(64))


async def test_progress_from_a_thread_arrives_on_the_loop(call):
    heard = []
    await call(
        skill(lambda ctx: ctx.progress("half")),
        report=lambda text: heard.append((text, threading.get_ident())),
    )
    assert heard == [("half", threading.get_ident())]


@pytest.fixture
async def blocked(call):
    """A call whose thread is under way, and the event that lets it end."""
    started, release = asyncio.Event(), threading.Event()

    @skill
    def block(ctx):
        ctx.progress("started")
        release.wait()

    task = asyncio.create_task(call(block, report=lambda text: started.set()))
    await started.wait()
    yield task, release
    release.set()


async def let_the_loop_settle():
    for _ in range(10):
        await asyncio.sleep(0)


async def test_a_cancelled_call_waits_for_its_thread(blocked):
    task, release = blocked
    task.cancel()
    await let_the_loop_settle()
    assert not task.done()
    release.set()
    with pytest.raises(asyncio.CancelledError):
        await task


@pytest.mark.parametrize("in_one_turn", [True, False])
async def test_a_second_cancellation_abandons_the_thread(blocked, in_one_turn):
    task, _ = blocked
    task.cancel()
    if not in_one_turn:
        await let_the_loop_settle()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task


ABANDONS_TWO_THREADS = """
import asyncio, threading
from threadwork import Context, skill
from threadwork.skills.python.function import as_skill

closed = threading.Event()

@skill
def late(ctx):
    closed.wait()
    ctx.progress("nobody listens")

async def main():
    context = Context(effect_id="", attempt=1, idempotency_key="", run_id="", input={}, upstream={},
                      secrets=str, report=print)
    for function in (late, skill("stuck")(lambda: threading.Event().wait())):
        task = asyncio.create_task(as_skill(function).call({}, context))
        await asyncio.sleep(0)
        task.cancel()

asyncio.run(main())
(thread,) = [thread for thread in threading.enumerate() if thread.name == "skill late"]
closed.set()
thread.join()
"""


def test_an_abandoned_thread_neither_holds_the_process_nor_raises():
    ended = subprocess.run([sys.executable, "-c", ABANDONS_TWO_THREADS], capture_output=True, timeout=60)
    assert (ended.returncode, ended.stdout, ended.stderr) == (0, b"", b"")
