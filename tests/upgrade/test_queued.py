"""Steps that a release left queued go on, and take turns."""

from threadwork import skill
from threadwork.app.host import Host, Options
from threadwork.skills.python.function import as_skill


async def test_queued_steps_go_on_in_turns(by_release, tmp_path):
    runs, order = by_release("queued").split(), []

    @skill
    async def work(who: str) -> dict:
        order.append(who)
        return {}

    only_one = as_skill(work)
    only_one.capacity = 1
    host = await Host.open(Options(folder=tmp_path / "data", role="all_runs", skills=(only_one,)))
    try:
        ana = host.operator()
        await ana.workflows.unpause("paused")
        assert [(await ana.runs.get(run, wait=30)).status for run in runs] == ["succeeded"] * 3
    finally:
        await host.close()
    assert sorted(order) == ["flood"] * 8 + ["paused", "small"]
    assert "small" in order[:3]
