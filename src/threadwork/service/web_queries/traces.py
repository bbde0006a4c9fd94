"""A run as its page shows it: the steps' times, and what each was given and met."""

from collections import Counter
from typing import Any

import msgspec

from threadwork.access.access import Access
from threadwork.actions import signatures
from threadwork.core.naming import listed, step_name
from threadwork.core.outputs import output_of
from threadwork.core.state import StepRun
from threadwork.plan.workflow import Plan
from threadwork.runtime.limits.idempotency_keys import is_held_by_failed_undo
from threadwork.runtime.runs.cache import LiveRun
from threadwork.schemas.views import RunView, StepView
from threadwork.service.diagrams.journey import Journey
from threadwork.service.runs.descriptions import describe_run
from threadwork.service.runs.timings import StepTiming, critical_path, measure
from threadwork.service.web_queries.retry_offers import RetryOffer, retry_offer
from threadwork.service.web_queries.stories import Name, Story, openable, story


class Trace(msgspec.Struct):
    run: RunView
    plan: Plan
    spans: list[StepTiming]
    """The outermost."""
    from_ms: int
    until_ms: int
    chosen: StepTiming | None
    """Only this step has its output."""
    namesakes: list[StepView]
    """All the step runs of the chosen step."""
    can_manage: bool
    labels: dict[str, str]
    """What to call each step run, by its id."""
    journey: Journey
    story: Story
    retry: RetryOffer | None
    links: dict[str, str]
    """The ids of the related runs that the member may open: `parent`, `root`, `retry_of` and `retried_by`."""
    ending: bool
    """Its outcome is settled, so it cannot be cancelled."""
    can_resolve_undo: bool
    """Of the chosen step."""


def trace(access: Access, run: str, chosen: str = "", story_until: int | None = None) -> Trace:
    """`chosen` names a step run, or a step, which stands for its latest."""
    storage = access.storage

    def read() -> Trace:
        live = access.run(run)
        view, named = describe_run(storage, live, outputs=False), listed(live.core)
        records = [stored.record for stored in storage.journal.read(live.chain)]
        until_ms = max(records[-1].at, 0 if live.state.ended else storage.commits.clock.now())
        spans = {step.id: StepTiming(step) for step in view.steps}
        numbered = {step.number: spans[name] for name, step in named.items()}
        measure(records, numbered, until_ms)
        for number in critical_path(live, records):
            for outer in live.core.lineage(live.state.steps[number]):
                if outer.number in numbered:
                    numbered[outer.number].critical = True
        outermost: list[StepTiming] = []
        for name, span in spans.items():
            step = named.get(name)
            around = [*live.core.lineage(step)][1:] if step and step.undoes is None else []
            parent = next((numbered[each.number] for each in around if each.number in numbered), None)
            (outermost if parent is None else parent.children).append(span)
        found = spans.get(chosen) or next(
            (s for s in reversed(spans.values()) if s.step.step == chosen), None
        )
        if found and found.step.id in named:
            found.step.output = output_of(live.core, named[found.step.id])
            found.input = _readable(found.step.action, found.input)
        namesakes = [step for step in view.steps if found and step.step == found.step.step]
        row, state, can_manage, labels = (
            live.row,
            live.state,
            access.can_manage(live),
            _labels(live, named),
        )
        names = {step.number: Name(name, labels[name]) for name, step in named.items()}
        related = {
            "parent": row.parent,
            "root": row.parent and row.root,
            "retry_of": row.retry_of,
            "retried_by": view.retried_by,
        }
        step_run = named.get(found.step.id) if found else None
        return Trace(
            run=view,
            plan=live.version.plan,
            spans=outermost,
            from_ms=row.created_at_ms,
            until_ms=until_ms,
            chosen=found,
            namesakes=namesakes,
            can_manage=can_manage,
            labels=labels,
            journey=Journey(records),
            story=story(access, live, records, names, story_until),
            retry=retry_offer(live, view.retried_by is not None) if can_manage else None,
            links={relation: openable(access, other) for relation, other in related.items()},
            ending=state.outcome is not None or bool(state.steps and state.steps[0].closing),
            can_resolve_undo=(access.member.is_admin or access.member.id == row.owner)
            and step_run is not None
            and is_held_by_failed_undo(storage.db, live, step_run),
        )

    return access.read(read)


def _labels(run: LiveRun, named: dict[str, StepRun]) -> dict[str, str]:
    """An index in brackets is always a loop's item or round. A step that came again says which time it is."""
    plain = {name: step_name(run.core, step) for name, step in named.items()}
    totals, counts, labels = Counter(plain.values()), Counter[str](), {}
    for name, words in plain.items():
        counts[words] += 1
        node = run.core.node(named[name])
        shown = node.label if node.label and words == node.id else words
        labels[name] = shown if totals[words] == 1 else f"{shown} ({_ordinal(counts[words])} time)"
    return labels


def _ordinal(number: int) -> str:
    suffix = "th" if 11 <= number % 100 <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    return f"{number}{suffix}"


def _readable(action: str, arguments: Any) -> Any:
    """A skill's own arguments, and texts in one piece: the journal keeps who wrote each part of one."""
    if not isinstance(arguments, dict) or (signature := signatures().get(action)) is None:
        return arguments
    if arguments.keys() == {"with"}:
        return arguments["with"]
    pieced = {name for name, key in signature.keys.items() if key.form in ("pieces", "url", "prefix", "body")}
    return {
        name: "".join(str(piece[-1]) for piece in value) if name in pieced and value else value
        for name, value in arguments.items()
    }
