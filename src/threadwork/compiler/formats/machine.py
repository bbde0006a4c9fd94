"""A state machine: a network of hidden states, each with its groups of steps."""

from functools import partial
from itertools import pairwise

import msgspec

from threadwork.compiler import vocabulary
from threadwork.compiler.checks import approvals
from threadwork.compiler.checks.dead_ends import warn_of_endless_states
from threadwork.compiler.drafts import Draft, Link
from threadwork.compiler.formats.dag import read_dag
from threadwork.compiler.formats.steps import read_step
from threadwork.compiler.formats.workflow import MAIN, compile_plan
from threadwork.compiler.keys import Keys
from threadwork.compiler.lowering import edges_of, lower_hidden
from threadwork.compiler.ordering import refuse_unreachable
from threadwork.compiler.source.tree import Entries, Items, Scalar, is_null
from threadwork.compiler.unit import Unit
from threadwork.compiler.visibility import Visibility
from threadwork.plan.graph import Edge, End, Network, Node, State, Transition
from threadwork.plan.types import ANY, INTEGER, STRING, Field, Type, object_of
from threadwork.plan.workflow import Plan

_AFTER_SUCCESS = ("complete", "auto")


class _Way(msgspec.Struct):
    """A transition, before its condition and its action are compiled."""

    event: str
    after_ms: int | None = None
    condition: Scalar | None = None
    action: Draft | None = None
    link: Link | None = None


class _State(msgspec.Struct):
    draft: Draft
    keys: Keys
    body: Draft
    exit: Draft
    last_entered: Draft | None
    ways: list[_Way] = []


def compile_machine(unit: Unit, keys: Keys, default_name: str) -> Plan:
    for name in vocabulary.DAG:
        keys.refuse(name, "belongs in a state, because this is a state machine")
    network = Draft(MAIN, keys.start, None, "network", hidden=True)
    tree = keys.entries("states")
    if "states" not in keys or (tree is not None and not tree.values):
        keys.missing("at least one state in 'states'")
    states = {name: _read_state(unit, network, tree, name) for name in tree.values} if tree else {}

    errors = unit.report.errors
    for state in states.values():
        _read_transitions(unit, state, states)
    if not any(state.ways for state in states.values()):
        for state, following in pairwise(states.values()):
            link = Link(following.draft, following.draft.start, port=following.draft.id, completes=True)
            state.draft.links.append(link)
            state.ways.append(_Way("complete", link=link))
    initial = next(iter(states.values()), None)
    if (written := keys.scalar("initial_state")) is not None:
        initial = _state_named(keys, written, states)
    if initial is not None:
        network.links.append(Link(initial.draft, keys.start))
        if errors == unit.report.errors:
            refuse_unreachable(unit, network, initial.draft, "state")
        if errors == unit.report.errors:
            warn_of_endless_states(unit, network, [each.draft for each in states.values() if not each.ways])

    roots = {
        "result": ANY,
        "error": object_of(code=STRING, reason=STRING, message=STRING),
        "event": object_of(name=STRING, data=ANY),
        "visits": Type("object", fields=dict.fromkeys(states, Field(INTEGER, required=True))),
    }
    return compile_plan(
        unit, keys, network, partial(_lower_machine, list(states.values())), default_name, roots
    )


def _read_state(unit: Unit, network: Draft, states: Entries, name: str) -> _State:
    tree, start = states.values[name], states.key_starts[name]
    unit.count_step(start)
    if not name.strip():
        unit.error("invalid_value", "a state needs a name", start)
    keys = Keys(
        unit, Entries({}, {}, start) if is_null(tree) else tree, vocabulary.STATE, f"the state '{name}'"
    )
    draft = network.add(Draft(name, start, network, "state", hidden=True))
    body = _read_hook(unit, keys, "on_enter", draft, f"{name}.enter")
    for step in body.children:
        step.sets_result = True
    last_entered = body.children[-1] if body.children else None
    if keys.choice("type") and "nodes" not in keys:
        keys.missing("'nodes'")
    nodes = read_dag(unit, keys, body)
    if nodes:
        body.layout, body.references = "dag", {}
    if last_entered is not None:
        led_to = {link.target for node in nodes for link in node.links}
        last_entered.links += [Link(node, node.start, "need") for node in nodes if node not in led_to]
    return _State(draft, keys, body, _read_hook(unit, keys, "on_exit", draft, f"{name}.exit"), last_entered)


def _read_hook(unit: Unit, keys: Keys, name: str, state: Draft, id: str) -> Draft:
    """Steps that run in the order written. The state's first group is its body."""
    group, tree = state.add(Draft(id, keys.start, state, "list", hidden=True)), keys.get(name)
    trees = tree.items if isinstance(tree, Items) else [] if tree is None else [tree]
    for number, item in enumerate(trees, 1):
        group.add(read_step(unit, item, group, "hook", f"{id}.{number}"))
    for step, following in pairwise(group.children):
        step.links.append(Link(following, following.start))
    return group


def _read_transitions(unit: Unit, state: _State, states: dict[str, _State]) -> None:
    settled = set()
    for number, keys in enumerate(state.keys.tables("transitions", "a transition"), 1):
        unit.count_edges(1, keys.start)
        keys.one_of("event", "after")
        way = _Way(keys.name("event"), keys.duration_ms("after"), keys.scalar("condition"))
        if (way.event, way.after_ms) in settled and (way.event or way.after_ms is not None):
            unit.warn(
                "unreachable", "an earlier transition without a condition is always taken first", keys.start
            )
        if way.condition is None:
            settled.add((way.event, way.after_ms))
        if "action" in keys:
            way.action = _read_hook(unit, keys, "action", state.draft, f"{state.draft.id}.transition{number}")
        if (written := keys.scalar("target")) and (target := _state_named(keys, written, states)):
            completes = way.event in _AFTER_SUCCESS
            way.link = Link(target.draft, written.start, port=target.draft.id, completes=completes)
            state.draft.links.append(way.link)
        state.ways.append(way)


def _state_named(keys: Keys, name: Scalar, states: dict[str, _State]) -> _State | None:
    if name.text not in states:
        hint = keys.unit.speller.hint(name.text, states)
        keys.unit.error("unknown_reference", f"there is no state '{name.text}'{hint}", name.start)
    return states.get(name.text)


def _lower_machine(states: list[_State], place: Visibility, network: Draft) -> int:
    unit = place.unit
    network.position = unit.reserve()
    for state in states:
        state.draft.position = unit.reserve()
    for state in states:
        unit.nodes[state.draft.position] = _lower_state(place.at(state.draft), state)
    entry = Edge(network.links[0].target.position if network.links else 0)
    work = Network(tuple(state.draft.position for state in states), entry)
    unit.nodes[network.position] = Node(network.id, work, hidden=True)
    return network.position


def _lower_state(place: Visibility, state: _State) -> Node:
    def lowered(group: Draft | None) -> int | None:
        return lower_hidden(place, group) if group is not None and group.children else None

    body, exit, transitions = lowered(state.body), lowered(state.exit), []
    for way in state.ways:
        result = state.last_entered if way.event in _AFTER_SUCCESS else None
        here = place.adding(result=result.output) if result else place
        condition = approvals.read_condition(here, way.condition, result)
        if way.link is not None and condition is not None:
            way.link.demands = condition.demands
        value, port = condition.value if condition else None, way.link.port if way.link else None
        transitions.append(Transition(way.event, way.after_ms, value, lowered(way.action), port))
    # Every edge of a port fires, so transitions to one state share one edge.
    edges = tuple({edge.port: edge for edge in edges_of(state.draft)}.values())
    work = State(body, exit, tuple(transitions), _final(state))
    return Node(
        state.draft.id, work, hidden=True, edges=edges, max_visits=state.keys.integer("max_visits", 100)
    )


def _final(state: _State) -> End | None:
    keys = state.keys
    if state.ways:
        for name in ("outcome", "code"):
            keys.refuse(name, "belongs to a final state, and this one leads on")
        return None
    if "on_exit" in keys:
        keys.unit.warn(
            "unreachable", "a final state is never left, so this never runs", keys.key_start("on_exit")
        )
    return read_end(keys, "failed" if state.draft.id == "failed" else "succeeded")


def read_end(keys: Keys, default_outcome: str) -> End:
    outcome = keys.choice("outcome", "failed" if "outcome" in keys else default_outcome)
    if outcome != "failed":
        keys.refuse("code", "needs 'outcome: failed'")
    return End(outcome, keys.name("code"))
