"""How soon the web app's largest pages open, in Chromium, from a server that has just started."""

import asyncio
import shutil
import statistics
import subprocess
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path

from rich import box
from rich.table import Column, Table

from bench.harness import OUR_PYTHON, Report, Target, scratch_folder
from bench.workflows import empty, write_workflow
from threadwork.access.sessions import make_link
from threadwork.app.host import Host, Options
from threadwork.skills.python.function import as_skill

_AT_ONCE = 500
_BRIEF = "name: brief\nchannel: busy\nsteps: [{id: only, action: run_skill, skill: empty}]"
_PAINTED = "new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"


def run(seconds: float, steps: int = 1000, rows: int = 100_000) -> Report:
    if shutil.which("chromium") is None:
        raise SystemExit("the web benchmark needs Chromium on the PATH")
    print(f"storing {rows:,} messages and {rows:,} runs", file=sys.stderr)
    with scratch_folder() as folder:
        link, pages = asyncio.run(_fill(folder, steps, rows))
        command = [OUR_PYTHON, "-m", "threadwork.cli", "serve", "--port", "0", "--data", "data"]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
            try:
                assert server.stdout is not None
                url = server.stdout.readline().split()[-1]
                times = _open(url, link, pages, repeats=max(2, round(2 * seconds)))
            finally:
                server.kill()

    figures = (Column(figure, justify="right") for figure in ("first time, s", "later, s"))
    table = Table("page", *figures, title="The web app", box=box.SIMPLE_HEAD)
    for name, (first, *later) in times.items():
        table.add_row(name, f"{first:.2f}", f"{statistics.median(later):.2f}")
    note = (
        "From the start of the navigation to the first frame after the page has loaded, with Chromium on the"
        " server's machine. The first time, the server has nothing of the page in memory. Later is a median."
    )
    targets = [
        Target(f"first opening of {name} against 1 s", each[0], "at most", 1) for name, each in times.items()
    ]
    return Report(table, [note], targets)


async def _fill(folder: Path, steps: int, rows: int) -> tuple[str, dict[str, tuple[str, str, int]]]:
    """A sign-in link; and for each page its path, a selector, and how many elements that must find."""
    host = await Host.open(Options(folder=folder / "data", role="service", skills=(as_skill(empty),)))
    session, pages = host.operator(), {}

    async def finished(workflow: str) -> str:
        run = await session.runs.get((await session.runs.start(workflow)).id, wait=600, outputs=False)
        assert run.status == "succeeded", run.status
        return run.id

    async def many(work: Callable[[int], Awaitable[object]]) -> None:
        for start in range(0, rows, _AT_ONCE):
            await asyncio.gather(*map(work, range(start, min(rows, start + _AT_ONCE))))

    await session.tokens.create(session.access.member.id)  # Or `serve` would replace the link with its own.
    await session.channels.add("busy")
    for shape in ("chain", "fan-out"):
        workflow = await session.workflows.publish(write_workflow(folder, shape, steps).read_bytes())
        pages[f"a {shape} of {steps:,} steps"] = (f"runs/{await finished(workflow.name)}", ".shape", steps)
    await session.workflows.publish(_BRIEF)
    await many(lambda number: session.channels.post("general", f"Message **{number}**, with `some code`."))
    await many(lambda _: finished("brief"))
    pages[f"a channel of {rows:,} messages"] = ("channels/general", ".post", 50)
    pages[f"a channel of {rows:,} runs' cards"] = ("channels/busy", ".card.run", 50)
    pages[f"a list of {rows:,} runs"] = ("runs", "tbody tr", 50)
    pages["that list, by a code that no run has"] = ("runs?code=none", ".empty", 1)
    link = await make_link(session.access, session.access.member.id)
    await host.close()
    return link, pages


def _open(
    url: str, link: str, pages: dict[str, tuple[str, str, int]], repeats: int
) -> dict[str, list[float]]:
    from playwright.sync_api import sync_playwright

    times: dict[str, list[float]] = {name: [] for name in pages}
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(url + link)
        page.request.post(url + link, max_redirects=0)
        page.goto(f"{url}/app/inbox")
        for name, (path, selector, count) in [*pages.items()] * repeats:
            page.goto(f"{url}/app/{path}")
            times[name].append(page.evaluate(_PAINTED) / 1000)
            assert page.locator(selector).count() == count, name
    return times
