"""The examples: their scenario files, and then their real skills on real files."""

import shutil
import threading
from contextlib import asynccontextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from threadwork.app.config import load_config
from threadwork.testing.scenarios.player import play
from threadwork.testing.scenarios.reader import load_scenario
from threadwork.testing.scenarios.reports import explanation
from threadwork.testing.world import World

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def enter(tmp_path, monkeypatch):
    """Works in a copy of the example, and returns its skills."""

    def enter(name):
        ignored = shutil.ignore_patterns(".threadwork", "__pycache__", "live", "public")
        monkeypatch.chdir(shutil.copytree(EXAMPLES / name, tmp_path / name, ignore=ignored))
        return load_config(None).load_skills()

    return enter


@asynccontextmanager
async def published(skills):
    async with World.open(skills) as world:
        await world.session().members.add("coder", kind="agent")
        await world.session().groups.add("release", ["ana"])
        await world.session().workflows.publish(Path("workflow.yaml").read_text(encoding="utf-8"))
        yield world


async def start(world, workflow, **input):
    run = await world.session().runs.start(workflow, input)
    await world.settle()
    return run.id


async def approve(world, run, step):
    tasks = world.session().tasks
    await tasks.decide(await tasks.of_step(run, step), True)
    await world.advance(60_000)
    return await world.session().runs.get(run)


@pytest.mark.parametrize("name", sorted(path.parent.name for path in EXAMPLES.glob("*/workflow.test.yaml")))
async def test_its_scenarios_pass(enter, name):
    skills = enter(name)
    scenario = load_scenario(Path("workflow.test.yaml"))
    outcomes = [await play(scenario, case, skills) for case in scenario.cases]
    assert outcomes and [explanation(each) for each in outcomes if not each.ok] == []


async def test_the_coding_loop_goes_on_once_the_code_is_mended(enter):
    async with published(enter("coding-loop")) as world:
        run, tasks = await start(world, "coding-loop", task="Drop punctuation."), world.session("coder").tasks
        await tasks.reply(await tasks.of_step(run, "implement"), "a", output={"summary": "Done."})
        await world.settle()
        latest = await world.session().channels.timeline("general", limit=1, newest=True)
        assert "FAIL: test_punctuation_is_dropped" in latest.items[0].content

        mended = 'import re\ndef slugify(title): return "-".join(re.findall(r"\\w+", title.lower()))\n'
        Path("project/slugs.py").write_text(mended)
        await tasks.reply(await tasks.of_step(run, "fix"), "a", output={})
        await world.settle()
        assert (await approve(world, run, "review")).status == "succeeded"


@pytest.fixture
def port(tmp_path):
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "deploy" / "live")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server.server_port
        server.shutdown()


async def test_an_unhealthy_deploy_gives_way_to_what_was_live_before(enter, port):
    skills, workflow = enter("deploy"), Path("workflow.yaml")
    workflow.write_text(workflow.read_text().replace(":8000", f":{port}"))
    Path("empty").mkdir()
    async with published(skills) as world:

        async def deploy(version, source):
            run = await approve(world, await start(world, "deploy", version=version, source=source), "gate")
            live = Path("live/current/version.txt")
            return run.code, live.read_text() if live.exists() else None

        assert await deploy("1", "empty") == ("loop_limit", None)
        assert await deploy("2", "site") == (None, "2")
        assert await deploy("3", "empty") == ("loop_limit", "2")
        assert await deploy("4", "missing") == ("step_failed", "2")
        assert await deploy("5", "site") == (None, "5")


async def test_articles_are_published_once_their_link_is_mended(enter):
    async with published(enter("publishing")) as world:
        run, runs = await start(world, "publishing", folder="articles/broken"), world.session().runs
        assert (await runs.get(run)).state == "returned"
        assert not Path("public").exists()

        text = "# Feeds & times\r\n\r\n<script>\r\n\r\n[Back](starter.md#top), `no no` [away](https://a.test/b.md)\r\n"
        Path("articles/broken/schedule.md").write_bytes(text.encode("utf-8-sig"))
        await runs.send(run, "resubmit")
        await world.settle()
        assert (await runs.get(run)).status == "succeeded"
    assert '<a href="schedule.html">the schedule</a>' in Path("public/starter.html").read_text()
    page = Path("public/schedule.html").read_text()
    for part in (
        "<title>Feeds &amp; times<",
        "&lt;script&gt;",
        '"starter.html#top"',
        '"https://a.test/b.md"',
    ):
        assert part in page
