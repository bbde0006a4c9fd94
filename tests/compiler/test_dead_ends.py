import json
import random

import pytest


def plan(*edges, joins=("join",), switches=("pick",)):
    """An edge is `source target`, or `source.port target`. The first source is the entry."""
    pairs = [(*f"{source}.completed".split(".")[:2], target) for source, target in map(str.split, edges)]
    nodes = []
    for name in dict.fromkeys(each for source, _, target in pairs for each in (source, target)):
        node = {"type": "wait", "wait": {"duration": "1s"}}
        if name in switches:
            *ports, last = dict.fromkeys(port for source, port, _ in pairs if source == name)
            cases = [*({"port": port, "when": "true"} for port in ports), {"port": last, "isDefault": True}]
            node = {"type": "switch", "switch": {"cases": cases}}
        elif name in joins or name == "first":
            node = {"type": "join", "join": {"mode": "any" if name == "first" else "all"}}
        nodes.append({"id": name, **({"type": "end"} if name == "end" else node)})
    wires = [{"source": {"nodeId": a, "port": port}, "target": {"nodeId": b}} for a, port, b in pairs]
    graph = {"entry": {"nodeId": pairs[0][0]}, "nodes": nodes, "edges": wires}
    return json.dumps({"apiVersion": "loop.plan/v1", "graph": graph})


def dead_joins(compiler, source):
    compilation = compiler(source)
    assert compilation.plan is not None, compilation.diagnostics
    return [each.message for each in compilation.diagnostics if each.code == "dead_join"]


def test_a_join_of_two_ports_of_one_switch(compiler):
    compiler.expect(
        plan("pick.yes a", "pick.no b", "a join", "b join", "join end"),
        r"dead_join: the join 'join' .* by 'no' \(pick → b → join\) and by 'yes' \(pick → a → join\)",
    )


def test_a_join_of_one_port_and_of_two_others_that_met(compiler):
    source = plan("pick.x a", "pick.y a", "pick.z join", "a join", "join end")
    compiler.expect(source, r"dead_join: .* by 'x' \(pick → a → join\) and by 'z' \(pick → join\)")


def test_a_join_that_waits_for_what_follows_it(compiler):
    source = plan("a join", "join pick", "pick.again b", "pick.done end", "b join")
    compiler.expect(source, "dead_join: .* comes after it: join → pick → b → join")


@pytest.mark.parametrize(
    "edges",
    [
        ("pick.yes a", "pick.yes b", "pick.no end", "a join", "b join", "join end"),
        ("pick.yes first", "pick.no first", "first end"),
        ("s pick", "s b", "pick.yes a", "pick.no a", "a join", "b join", "join end"),
        ("pick.yes a", "pick.no join", "a join", "a pick", "join end"),
        ("s a", "s b", "a pick", "b pick", "pick.yes join", "pick.no join", "join end"),
    ],
    ids=["one port", "any", "the ports meet first", "a loop takes both", "two branches take both"],
)
def test_a_join_that_can_fire_is_left_alone(compiler, edges):
    assert dead_joins(compiler, plan(*edges)) == []


def fires(edges, joins, chance):
    """The joins that fire in one run, whose switches choose at random."""
    arrived, fired, agenda = {join: set() for join in joins}, set(), [edges[0][0]]
    for _ in range(200):
        if not agenda:
            break
        node = agenda.pop(0)
        port = chance.choice([port for source, port, _ in edges if source == node] or [""])
        for number, (source, by, target) in enumerate(edges):
            if (source, by) == (node, port) and target not in fired:
                if target in joins:
                    arrived[target].add(number)
                    if len(arrived[target]) < sum(edge[2] == target for edge in edges):
                        continue
                    fired.add(target)
                agenda.append(target)
    return fired


def test_no_join_that_is_warned_of_ever_fires(compiler):
    chance, warned = random.Random(9), 0
    for _ in range(150):
        names = [f"n{number}" for number in range(7)]
        joins, switches = chance.sample(names[1:], 2), chance.sample(names, 3)
        pairs = [(chance.choice(names[:at]), names[at]) for at in range(1, 7)]
        pairs += [tuple(chance.sample(names, 2)) for _ in range(3)]
        switches = [name for name in switches if name not in joins and name in dict(pairs)]
        edges = [
            (a, chance.choice("xy") if a in switches else "completed", b) for a, b in dict.fromkeys(pairs)
        ]
        source = plan(*(f"{a}.{port} {b}" for a, port, b in edges), joins=joins, switches=switches)
        dead = {message.split("'")[1] for message in dead_joins(compiler, source)}
        warned += len(dead)
        assert not [edges for _ in range(20) if dead & fires(edges, joins, chance)]
    assert warned > 20


MACHINE = """
states:
  open: {transitions: [{event: close, target: closed}, {event: park, target: parked}]}
  parked: {transitions: [{after: 1h, target: nagging}]}
  nagging: {transitions: [{event: seen, target: parked}]}
  closed: {}
"""


def test_states_with_no_way_to_an_end_get_one_warning(compiler):
    compiler.expect(MACHINE, "no_end: .*'parked' to an end: open → parked → nagging → parked")
    compiler.plan(MACHINE.replace("seen, target: parked", "seen, target: open"))


def test_a_machine_with_no_final_state_is_meant_to_go_on(compiler):
    compiler.plan(MACHINE.replace("closed: {}", "closed: {transitions: [{event: open, target: open}]}"))
