from functools import partial
from typing import Annotated

import typer

from threadwork.cli import exits, format, output
from threadwork.cli.common import Common, SkillFiles, command
from threadwork.cli.connect import has_store, load_skills, open_host
from threadwork.cli.paging import every

app = typer.Typer()

_MAX_WATCHED = 10
_NONE = "No run is unfinished."


@command(app)
async def resume(
    common: Common,
    run: Annotated[str | None, typer.Argument(metavar="[RUN]", help="Only this run.")] = None,
    skill_files: SkillFiles = None,
) -> int:
    """Carry unfinished runs on, until they end or wait on someone or on a distant timer."""
    from threadwork.cli import follower
    from threadwork.cli.progress import RunProgress

    if run is None and common.url is None and not has_store(common):
        format.answer_runs(common, [], _NONE)
        return exits.SUCCESS
    # A worker moves runs from the moment that it opens the store, so they are listed by a visitor.
    async with open_host(common) as host:
        runs = host.operator(common.member, common.workspace).runs
        unfinished = partial(runs.find, status="unfinished", outputs=False)
        views = (await every(unfinished))[::-1] if run is None else [await runs.get(run, outputs=False)]
    config, skills = load_skills(common, skill_files)
    async with open_host(common, "own_runs" if run else "all_runs", config=config, skills=skills) as host:
        session, place = host.operator(common.member, common.workspace), follower.Here(host)
        few = views if len(views) <= _MAX_WATCHED else []
        watched = [RunProgress(session, view, labelled=len(views) > 1) for view in few]
        if run is not None:
            await host.adopt(views[0].id)
        elif views:
            output.note(f"Carrying on {format.count(len(views), 'run')}.")
        only = None if run is None else views[0]
        signalled = await follower.unless_signalled(follower.until_idle(place, only, watched))
        views = [await session.runs.get(view.id, outputs=common.json) for view in views]
        me = await session.members.me()
    format.answer_runs(common, views, _NONE)
    for view in [view for view in views if view.status != "succeeded"][:_MAX_WATCHED]:
        output.note(*format.outcome(view))
        format.tell_waits(common, view, me.name, output.note)
    if signalled:
        return exits.SIGNALLED + signalled
    statuses = {exits.of_run(view.status) for view in views}
    return exits.FAILURE if exits.FAILURE in statuses else max(statuses, default=exits.SUCCESS)
