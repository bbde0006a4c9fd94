"""Random graphs, with results in any order and more than once, against a model that shares no code."""

import json
import random

import msgspec
import pytest

from threadwork.actions import signatures
from threadwork.compiler.compilation import compile_workflow
from threadwork.core import fold, inputs, records
from threadwork.core.decide import decide
from threadwork.core.naming import listed
from threadwork.core.program import Program
from threadwork.core.run import Run
from threadwork.plan.signatures import Catalog

GRAPHS_PER_SEED = 60
FIRES = ("succeeded", "tolerated", "ruled out")


def generate(chance):
    """Each node: its edges in, the nodes that it reads, and what it will do."""
    nodes = {}
    for name in (f"n{number}" for number in range(chance.randint(2, 12))):
        skills = [each for each, node in nodes.items() if node["kind"] != "condition"]
        kind = chance.choices(["ok", "condition", "if", "tolerated", "fails"], [10, 4, 2, 2, 1])[0]
        nodes[name] = {
            "kind": kind,
            "after": [each for each in skills if chance.random() < 0.25],
            "reads": [each for each in skills if kind != "condition" and chance.random() < 0.1],
            "branches": [],
        }
    names = list(nodes)
    for at, name in enumerate(names):
        if nodes[name]["kind"] == "condition":
            targets = chance.sample(names[at + 1 :], min(len(names) - at - 1, chance.randint(1, 3)))
            nodes[name]["branches"] = [(target, chance.random() < 0.6) for target in targets]
            nodes[name]["kind"] = "condition" if targets else "ok"
    return nodes


def as_workflow(nodes):
    written = []
    for name, node in nodes.items():
        if node["kind"] == "condition":
            branches = [{"condition": f"input.x == {int(holds)}", "to": to} for to, holds in node["branches"]]
            written.append({"id": name, "type": "condition", "branches": branches})
            continue
        keys = {"if": {"if": "input.x == 0"}, "tolerated": {"on_failure": "skip-and-warn"}}
        reads = {each: f"{each}.value" for each in node["reads"]}
        written.append({"id": name, "input": reads, **keys.get(node["kind"], {})})
    edges = [{"from": node["after"], "to": name} for name, node in nodes.items() if node["after"]]
    return json.dumps({"workflow": {"input": {"x": "integer"}, "nodes": written, "edges": edges}})


def model(nodes, answered):
    """The fate of each node once these calls have answered, straight from the rules of the format."""
    fates = {}

    def taken(condition):
        return next((to for to, holds in nodes[condition]["branches"] if holds), None)

    def rejoins(source, target, pointing):
        return [(each, to) for each, to in arms[source] if each in pointing and to != target]

    # For each node, the branches that lead to it, each as its condition and its target.
    arms = {}
    for name, node in nodes.items():
        pointing = [each for each, other in nodes.items() if name in dict(other["branches"])]
        leading = node["after"] or node["reads"]
        if pointing:
            leading = [*pointing, *(each for each in node["after"] if rejoins(each, name, pointing))]
        arms[name] = {(each, name) for each in pointing}.union(*(arms[each] for each in leading))
        sources = [*node["after"], *node["reads"], *pointing]
        if any(fates[each] not in (*FIRES, "not reached") for each in sources):
            fates[name] = "unsettled"
            continue
        if pointing:
            ways = [(each, name) for each in pointing]
            for source in node["after"]:
                ways += rejoins(source, name, pointing) if fates[source] in FIRES else []
            reached = any(fates[each] == "succeeded" and taken(each) == to for each, to in ways)
        elif node["after"]:
            reached = any(fates[each] in FIRES for each in node["after"])
        else:
            reached = all(fates[each] in FIRES for each in node["reads"])
        if not reached:
            fates[name] = "not reached"
        elif node["kind"] == "condition":
            fates[name] = "succeeded" if taken(name) else "no_branch"
        elif node["kind"] == "if":
            fates[name] = "ruled out"
        elif name not in answered:
            fates[name] = "called"
        else:
            fates[name] = {"ok": "succeeded", "tolerated": "tolerated", "fails": "step_failed"}[node["kind"]]
    return fates


def result_for(node, step):
    if node["kind"] == "ok":
        return inputs.Succeeded(step.number, 1, {"value": step.number})
    return inputs.Failed(step.number, 1, records.Cause("step_failed"), "broke")


def play(chance):
    nodes = generate(chance)
    compiled = compile_workflow(as_workflow(nodes), Catalog(signatures()), default_name="random")
    assert compiled.plan is not None, compiled.diagnostics
    run = Run(Program(compiled.plan), load={}.__getitem__)
    journal = decide(run, inputs.Create("run", "digest", records.Actor("ana"), {"x": 1}, {}, {}), 0)
    journal += decide(run, inputs.Begin(), 0)
    answered = {}
    while True:
        fates, steps = model(nodes, answered), listed(run)
        codes = {fate for fate in fates.values() if fate in ("no_branch", "step_failed")}
        called = sorted(name for name, fate in fates.items() if fate == "called")
        if codes or not called:
            break
        # A step starts as soon as its own inputs are ready, and no sooner.
        assert sorted(name for name, step in steps.items() if step.live) == called
        for name in called:
            values = {each: steps[each].number for each in answered if nodes[each]["kind"] == "ok"}
            given = steps[name].arguments.get("with", {})
            assert given == {each: values.get(each) for each in nodes[name]["reads"]}
        name = chance.choice(called)
        answered[name] = result_for(nodes[name], steps[name])
        journal += decide(run, answered[name], len(journal))
        for again in chance.choices(list(answered), k=2):
            contrary = inputs.Succeeded(steps[again].number, 1, {"value": "other"})
            assert decide(run, chance.choice([answered[again], contrary]), len(journal)) == []

    assert run.state.status == ("failed" if codes else "succeeded")
    assert run.state.code in (codes or {""})
    for name, fate in fates.items():
        phase = steps[name].phase if name in steps else "skipped"
        if not codes or name in answered:
            assert phase == {"succeeded": "succeeded", "step_failed": "failed"}.get(fate, "skipped")
        elif fate in ("unsettled", "not reached"):
            assert phase == "skipped"
    requested = [record.step for record in journal if isinstance(record, records.EffectRequested)]
    assert len(requested) == len(set(requested))

    folded = Run(run.program, run.load)
    for record in msgspec.json.decode(msgspec.json.encode(journal), type=list[records.Record]):
        fold.apply(folded, record)
    assert folded.state == run.state
    return run.state.code, set(fates.values())


@pytest.mark.parametrize("seed", range(10))
def test_the_core_agrees_with_the_model(seed):
    chance = random.Random(seed)
    outcomes = [play(chance) for _ in range(GRAPHS_PER_SEED)]
    assert {code for code, _ in outcomes} == {"", "no_branch", "step_failed"}
    assert {*FIRES, "not reached"} <= {fate for _, fates in outcomes for fate in fates}
