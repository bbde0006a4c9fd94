"""What a skill has in its process, and when processes start and end."""

import asyncio
import json
import logging
import signal
import threading

import psutil
import pytest
from processes import wait_for

from threadwork import Engine, skill

TOKEN = "a-long-secret-value"


async def test_the_context_is_the_engines(site):
    skills = """
    import logging, socket

    socket.setdefaulttimeout(0.001)

    @skill
    def first():
        return {"big": 10**30, "text": "\\u00e9\\n" * 500_000}

    @skill
    async def whole(ctx: Context):
        if (memory := ctx.record.recall()) is None:
            await ctx.record.remember({"job": 7})
            await ctx.record.spend_tokens(3, 4)
            raise ValueError("once more")
        logging.getLogger("mine").warning("at %d%%", 50)
        ctx.progress(f"using {ctx.secret('token')}")
        await until_exists("go")
        seen = ctx.upstream["first"]
        return {
            "ids": [ctx.run_id, ctx.effect_id, ctx.attempt, ctx.idempotency_key],
            "read": [ctx.input, [*ctx.upstream], seen["big"], len(seen["text"]), memory],
            "tokens": [ctx.record.tokens_left(), await ctx.record.reserve_tokens(5)],
            "secret": ctx.secret("token"),
            "masked_here": len(ctx.mask.scrub(ctx.secret("token"))),
        }

    @skill
    def leak(ctx: Context):
        raise PermanentError("x" * 1995 + ctx.secret("token") + "x" * 9000)

    @skill
    def short(ask: bool, ctx: Context):
        return ctx.secret("pin") if ask else "1234"

    @skill
    def environment():
        return sorted(name for name in os.environ if name.startswith(("THREADWORK_", "MY_", "PGPASS")))
    """
    secrets = {"THREADWORK_SECRET_TOKEN": TOKEN, "THREADWORK_SECRET_PIN": "1234", "THREADWORK_TOKEN": "t"}
    await site.open(skills, 'telemetry.log_format = "json"', secrets | {"MY_KEY": "k", "PGPASSWORD": "mine"})
    retry = {"retries": {"max_attempts": 2, "initial_delay": "1ms"}}
    steps = [{"id": each, "action": "run_skill", "skill": each} | retry for each in ("first", "whole")]
    (run,) = await site.start_many(steps, 1, {"n": 1})
    while (view := await site.client.runs.get(run, outputs=False)).steps[-1].progress is None:
        assert view.status != "failed", view.message
        await asyncio.sleep(0.02)
    assert view.steps[-1].progress == "using [secret]"
    site.project.write("go", "")
    assert (await site.step(run)).output == {
        "ids": [run, f"{run}-2", 2, f"{run}-2"],
        "read": [{"n": 1}, ["first"], 10**30, 1_000_000, {"job": 7}],
        "tokens": [None, 5],
        "secret": "[secret]",
        "masked_here": len("[secret]"),
    }
    (line,) = [json.loads(each) for each in site.logged("at 50%").splitlines() if "at 50%" in each]
    assert (line["logger"], line["run"], line["effect"]) == ("mine", run, f"{run}-2")

    assert TOKEN[:5] not in (await site.step(await site.start("leak"))).message
    said = [(await site.output("short", {"ask": ask}))["value"] for ask in (True, False)]
    assert said == ["[secret]", "1234"]
    assert await site.output("environment") == {"value": ["MY_KEY", "PGPASSWORD"]}


async def test_the_password_of_the_store_is_withheld(site, postgres_url):
    env = {"THREADWORK_DATABASE": postgres_url, "PGPASSFILE": "/dev/null", "AWS_ACCESS_KEY_ID": "mine"}
    await site.open("names = skill('names')(lambda: [*os.environ])", env=env)
    assert env.keys() & (await site.output("names"))["value"] == {"AWS_ACCESS_KEY_ID"}


async def test_processes_start_when_needed_share_one_import_and_end_when_idle(site):
    skills = """
    note("imports")
    one, two = (skill(name)(lambda: os.getpid()) for name in ("one", "two"))
    """
    await site.open(skills, "executor.idle_seconds = 0.2")
    (fork_server,) = site.processes()
    pids = {(await site.output(name))["value"] for name in ("one", "two", "one")}
    site.wait_gone(*pids)
    assert site.notes("imports") == [(fork_server.pid,)]

    fork_server.kill()
    wait_for(lambda: not site.processes())
    assert (await site.output("one"))["value"] not in pids


@pytest.mark.parametrize(
    "opened",
    [
        "import concurrent.futures as f; pool = f.ThreadPoolExecutor(1); pool.submit(int).result()",
        "import socket; pair = socket.socketpair()",
    ],
    ids=["thread", "connection"],
)
async def test_a_module_that_a_fork_would_break_is_imported_in_each_process(site, opened):
    await site.open(f"{opened}\nimporter = os.getpid()\nown = skill('own')(lambda: importer == os.getpid())")
    site.write_skills("broken (")
    site.logged("cannot be loaded")
    assert await site.output("own") == {"value": True}


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
async def test_processes_end_with_the_server(site, ending):
    await site.open("""
    import re

    @skill
    async def spin():
        note("spin")
        re.fullmatch("(a+)+b", "a" * 99)  # It never lets another thread run.
    """)
    await site.start("spin")
    site.notes("spin")
    pids = [each.pid for each in site.processes()]
    site.servers[0].send_signal(ending)
    assert site.servers[0].wait() == (0 if ending == signal.SIGTERM else -ending)
    site.wait_gone(*pids)


def test_an_import_that_never_ends_dies_with_the_server(site):
    site.write_skills("note('importing'); time.sleep(9999)")
    server = site.project.start("serve", "--port", 0, "--skills", "skills.py")
    ((pid,),) = site.notes("importing")
    server.kill()
    site.wait_gone(pid)


@pytest.mark.parametrize(
    ("text", "said"), [("1 / 0", "ZeroDivisionError"), ("os._exit(3)", "skills.py exited with status 3")]
)
def test_a_server_does_not_start_on_a_module_that_does_not_import(site, text, said):
    site.write_skills(text)
    done = site.project.run("serve", "--port", 0, "--skills", "skills.py", status=None)
    assert done.returncode != 0 and said in done.stderr


VERSION = """
    import helper

    @skill
    async def version(wait: bool = False):
        note("began")
        if wait:
            await until_exists("go")
        return [{0}, helper.NUMBER]
"""


async def test_changed_modules_are_loaded_again_while_running_calls_finish(any_site):
    site, reloads = any_site, 0

    def reloaded():
        nonlocal reloads
        reloads += len(site.servers)
        site.logged("Loaded the skills", reloads)

    site.project.write("helper.py", "NUMBER = 1")
    await site.open(VERSION.format(1))
    old = {each.pid for each in site.processes()}
    running = await site.start("version", {"wait": True}, repeatable=False)
    site.notes("began")

    site.write_skills(VERSION.format(2))
    reloaded()
    assert await site.output("version") == {"value": [2, 1]}
    site.project.write("helper.py", "NUMBER = 2")
    reloaded()
    assert await site.output("version") == {"value": [2, 2]}

    site.write_skills(VERSION.format(3) + "    import absent")
    assert "No module named 'absent'" in site.logged("earlier code still serves", len(site.servers))
    assert await site.output("version") == {"value": [2, 2]}
    site.project.write("absent.py", "")
    reloaded()
    assert await site.output("version") == {"value": [3, 2]}

    site.project.write("go", "")
    assert (await site.step(running)).output == {"value": [1, 1]}
    site.wait_gone(*old)


async def test_steps_wait_for_a_skill_that_was_removed_or_no_longer_fits(site):
    await site.open("add = skill('add')(lambda n: n + 1)")
    await site.output("add", {"n": 1})
    runs = []
    for count, text in enumerate(("other = skill('other')(lambda: 0)", "add = skill('add')(lambda m: m)"), 1):
        site.write_skills(text)
        site.logged("Loaded the skills", count)
        runs.append((await site.client.runs.start("w0")).id)
        assert [(await site.client.runs.get(run)).status for run in runs] == ["waiting"] * count
    site.logged("the skill 'add' does not fit")
    site.write_skills("add = skill('add')(lambda n: n + 10)")
    assert [(await site.step(run)).output for run in runs] == [{"value": 11}] * 2


async def test_an_engine_keeps_skills_in_its_process_and_logs_one_that_blocks(tmp_path):
    logged, handler = threading.Event(), logging.Handler()
    handler.emit = lambda record: "the skill 'block' has blocked" in record.getMessage() and logged.set()

    @skill
    async def block():
        return [logged.wait(60), psutil.Process().pid]

    logging.getLogger("threadwork").addHandler(handler)
    try:
        async with Engine.open(tmp_path, skills=[block]) as engine:
            await engine.publish("name: w\nsteps: [{id: a, action: run_skill, skill: block}]")
            await (run := await engine.start("w")).result()
            assert (await run.show()).steps[0].output == {"value": [True, psutil.Process().pid]}
    finally:
        logging.getLogger("threadwork").removeHandler(handler)


async def test_a_skill_can_end_the_processes_that_it_forks(site):
    await site.open("""
    import multiprocessing

    @skill
    def forking():
        sleeper = multiprocessing.Process(target=time.sleep, args=(60,))
        sleeper.start()
        sleeper.terminate()
        sleeper.join(10)
        with multiprocessing.Pool(2) as pool:
            return [sleeper.exitcode, *pool.map(abs, [-1, -2])]
    """)
    assert await site.output("forking") == {"value": [-signal.SIGTERM, 1, 2]}


async def test_what_a_skill_wrote_to_an_open_file_is_there_once_when_its_process_ends(site):
    skills = """
    ledger, later = open("ledger", "a"), []
    print(0, "imported", file=ledger)

    @skill
    def enter():
        later.append(open("later", "a"))
        for file in (ledger, *later):
            print(0, "called", file=file)
    """
    await site.open(skills, "executor.idle_seconds = 1")
    await site.output("enter")
    assert site.notes("ledger", 2) == [(0, "imported"), (0, "called")]
    assert site.notes("later") == [(0, "called")]
