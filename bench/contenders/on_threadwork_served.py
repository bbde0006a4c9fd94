"""Threadwork as `serve` runs it: runs start and end over HTTP, and the skill has a process of its own."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

import aiohttp
import msgspec

from bench.contenders import work
from bench.contenders.measuring import Contender, main
from bench.serving import serving
from bench.workflows import write_workflow

_SKILLS = """
import itertools
from threadwork import skill

calls = itertools.count()

@skill
async def empty(count: bool = False) -> dict:
    done = next(calls)
    return {"done": done} if count else {}
"""
_COUNT = "name: count\nsteps: [{id: a, action: run_skill, skill: empty, with: {count: true}}]"


@asynccontextmanager
async def over_http(folder: Path, _: str) -> AsyncIterator[Contender]:
    async def ask(method: str, path: str, body: object = None) -> Any:
        async with http.request(method, f"/api/v1/{path}", json=body, raise_for_status=True) as response:
            return msgspec.json.decode(await response.read())

    async def finish(workflow: str, query: str = "") -> Any:
        view = await ask("POST", f"workflows/{workflow}/runs", {})
        view = await ask("GET", f"runs/{view['id']}?wait=60{query}")
        if view["status"] != "succeeded":
            raise RuntimeError(f"a run of {workflow} is {view['status']}")
        return view

    async def run() -> None:
        await finish(chain.stem, "&outputs=false")

    async def store() -> str:
        return "SQLite, as `serve` opens it"

    (folder / "skills.py").write_text(_SKILLS, encoding="utf-8")
    chain = write_workflow(folder, "chain", work.STEPS)
    with ExitStack() as stack:
        server = await asyncio.to_thread(
            stack.enter_context, serving(folder, 'skill_modules = ["skills.py"]\n')
        )
        headers, unlimited = {"Authorization": f"Bearer {server.token}"}, aiohttp.TCPConnector(limit=0)
        async with aiohttp.ClientSession(server.url, headers=headers, connector=unlimited) as http:
            for source in (chain.read_text(encoding="utf-8"), _COUNT):
                await ask("POST", "workflows", {"source": source})
            yield Contender("Threadwork", run, store)
            # The steps counted themselves in the skill's process.
            for _step in range((await finish("count"))["steps"][0]["output"]["done"]):
                work.count_step()


if __name__ == "__main__":
    main(serve=over_http)
