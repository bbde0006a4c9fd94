from typing import Annotated

import typer

from threadwork.cli import output
from threadwork.cli.common import Common, SkillFiles, command
from threadwork.cli.connect import load_skills
from threadwork.cli.exits import UsageError

app = typer.Typer()


@command(app, panel="Serving")
async def worker(
    common: Common,
    skills: SkillFiles = None,
    task_queue: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A task queue to poll, if not the executor's `task_queue`."),
    ] = None,
    concurrency: Annotated[
        int, typer.Option(metavar="N", min=1, max=100_000, help="Calls at once, for each task queue.")
    ] = 100,
) -> None:
    """Run skills for servers whose executor is Temporal. It needs no database."""
    import asyncio
    import signal

    from threadwork.errors import did_you_mean

    config, loaded = load_skills(common, skills)
    if (fleet := config.executor) is None:
        raise UsageError('a worker needs `kind = "temporal"` under [executor] in the configuration')
    queues = list(dict.fromkeys(task_queue or [fleet.settings.task_queue]))
    used = sorted({fleet.queue_of(skill.name) for skill in loaded})
    for queue in queues:
        if queue not in used:
            hint = did_you_mean(queue, used) or (f" (they use: {', '.join(used)})" if used else "")
            raise UsageError(f"no loaded skill uses the task queue '{queue}'{hint}")

    from threadwork.skills.remote.worker import Worker

    stop, signals = asyncio.Event(), (signal.SIGTERM, signal.SIGINT)

    def begin_to_stop() -> None:
        for number in signals:
            signal.signal(number, signal.SIG_DFL)
        output.note("Stopping: calls under way may finish first.")
        stop.set()

    def greet() -> None:
        said = {"worker": process.identity, "task_queues": queues}
        output.answer(common, said, f"Working on {', '.join(queues)} as {process.identity}")

    for number in signals:
        asyncio.get_running_loop().add_signal_handler(number, begin_to_stop)
    process = Worker(
        fleet.address(),
        {skill.name: skill for skill in loaded},
        config.blobs.open(common.data.absolute()),
        queues,
        concurrency=concurrency,
        drain_seconds=config.server.drain_seconds,
    )
    await process.run(stop, greet, output.note)
