"""A bad skill costs only its own calls."""

import psutil

SLOW = """
    @skill
    async def slow():
        note("slow")
        await until_exists("go")
"""


def calls(skill, arguments=None, **keys):
    return [{"id": "a", "action": "run_skill", "skill": skill, "with": arguments or {}} | keys]


async def test_an_async_skill_that_blocks_holds_up_nothing_else_and_is_stopped(any_site):
    site = any_site
    await site.open("""
    @skill
    async def block(forever: bool):
        note("block", forever)
        if forever:
            time.sleep(9999)

    @skill
    async def quick():
        return 1
    """)
    gate = {"id": "gate", "action": "request_approval", "from": "any", "message": "Go on"}
    (asking,) = await site.start_many([gate], 1)
    blockers = await site.start_many(calls("block", {"forever": True}), 1)
    ((pid, _),) = site.notes("block")
    # These wait behind it unread, so they can go to another process although they may not be repeated.
    behind = await site.start_many(calls("block", {"forever": False}, repeatable=False), 2)

    await site.client.tasks.decide((await site.client.tasks.inbox()).items[0].id, True)
    assert (await site.step(asking)).status == "succeeded"
    assert await site.output("quick") == {"value": 1}
    assert "skills.py:" in site.logged("the skill 'block' has blocked its event loop")

    await site.client.runs.cancel(blockers[0])
    site.wait_gone(pid)
    assert [(await site.step(run)).status for run in behind] == ["succeeded"] * 2
    assert [said for _, said in site.notes("block")] == ["True", "False", "False"]

    timed_out = await site.step(await site.start("block", {"forever": True}, timeout="1s"))
    assert timed_out.code == "step_timed_out"
    site.wait_gone(site.notes("block", 4)[-1][0])


async def test_a_skill_that_crashes_takes_no_other_call_with_it(any_site):
    site = any_site
    await site.open(
        SLOW
        + """
    @skill
    def crash(ctx: Context):
        note("crash", ctx.effect_id, ctx.attempt)
        os._exit(9)

    @skill
    async def segfault():
        import ctypes
        ctypes.string_at(0)
    """
    )
    bystanders = await site.start_many(calls("slow", repeatable=False), 4)
    site.notes("slow", 4)

    crashed = await site.step(run := await site.start("crash"))
    assert crashed.status == "uncertain"
    assert "5 calls in a row: the process of the skill 'crash' exited with status 9" in crashed.message
    assert [said[1:] for said in site.notes("crash")] == [(f"{run}-1", "1")] * 5
    site.logged("the process of the skill 'crash' exited with status 9", 5)

    once = await site.step(await site.start("segfault", repeatable=False))
    assert once.status == "uncertain"
    assert "during the call: the process of the skill 'segfault' was ended by signal 11" in once.message

    site.project.write("go", "")
    assert [(await site.step(run)).status for run in bystanders] == ["succeeded"] * 4
    assert len(site.notes("slow")) == 4
    assert [server.poll() for server in site.servers] == [None] * len(site.servers)


async def test_a_timeout_kills_a_plain_function_and_frees_its_place(any_site):
    site = any_site
    await site.open("""
    import subprocess

    @skill
    def fetch(how: str):
        if how == "hang":
            time.sleep(9999)
        elif how == "program":
            note("program", (program := subprocess.Popen(["sleep", "9999"])).pid)
            program.wait()
        elif how == "wait":
            note("wait")
            asyncio.run(until_exists("go"))
    """)
    siblings = await site.start_many(calls("fetch", {"how": "wait"}, repeatable=False), 2)
    waiting = {pid for (pid,) in site.notes("wait", 2)}
    # More than the skill's capacity in each server.
    hung = await site.start_many(calls("fetch", {"how": "hang"}, timeout="1s"), 65 * len(site.servers))
    assert {(await site.step(run)).code for run in hung} == {"step_timed_out"}
    fork_servers = {child.pid for each in site.servers for child in psutil.Process(each.pid).children()}
    site.wait_gone(*{each.pid for each in site.processes()} - fork_servers - waiting)
    assert await site.output("fetch", {"how": "return"}) == {"value": None}

    run = await site.start("fetch", {"how": "program"})
    ((pid, program),) = site.notes("program")
    await site.client.runs.cancel(run)
    site.wait_gone(pid, int(program))

    site.project.write("go", "")
    assert [(await site.step(run)).status for run in siblings] == ["succeeded"] * 2
    assert len(site.notes("wait")) == 2


async def test_a_skill_that_passes_its_memory_limit_is_killed(any_site):
    site = any_site
    skills = """
    @skill
    def hoard():
        kept = b"x" * 100_000_000
        time.sleep(9999)
    """
    await site.open(SLOW + skills, "executor.memory_limit_mb = 50")
    bystander = await site.start("slow", repeatable=False)
    step = await site.step(await site.start("hoard", repeatable=False))
    assert step.status == "uncertain"
    assert step.message.endswith("the process of the skill 'hoard' passed its memory limit of 50 MB")
    site.project.write("go", "")
    assert (await site.step(bystander)).status == "succeeded"


async def test_the_process_of_a_call_that_will_not_stop_ends_after_its_other_calls(site):
    await site.open("""
    @skill
    async def work(how: str, ctx: Context):
        note(how)
        if how == "thread":
            await asyncio.to_thread(time.sleep, 9999)
        while how == "stubborn":
            try:
                await asyncio.sleep(9999)
            except asyncio.CancelledError:
                note("cancelled", ctx.record.abandoned)
        await until_exists(f"go-{how}")
    """)
    for how in ("thread", "stubborn"):
        sibling = await site.start("work", {"how": f"beside-{how}"}, repeatable=False)
        run = await site.start("work", {"how": how})
        ((pid,),) = site.notes(how)
        await site.client.runs.cancel(run)
        if how == "stubborn":
            assert site.notes("cancelled") == [(pid, "True")]
            site.logged("the skill 'work' ignores a cancellation")
        assert psutil.pid_exists(pid)
        site.project.write(f"go-beside-{how}", "")
        assert (await site.step(sibling)).status == "succeeded"
        assert site.notes(f"beside-{how}") == [(pid,)]
        site.wait_gone(pid)
