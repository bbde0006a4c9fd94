"""The plan format: a network of nodes with typed ports, joined by edges that bind their inputs."""

from functools import partial

import msgspec
from msgspec.structs import replace

from threadwork.compiler import expressions, values, vocabulary
from threadwork.compiler.checks.dead_ends import warn_of_dead_joins
from threadwork.compiler.drafts import Draft, Link
from threadwork.compiler.fields import must_be_given, read_fields
from threadwork.compiler.formats.port_nodes import APPROVED, PortNode, lower_node, read_node
from threadwork.compiler.formats.workflow import MAIN, compile_plan
from threadwork.compiler.keys import Keys
from threadwork.compiler.lowering import edges_of
from threadwork.compiler.ordering import refuse_unreachable, walk
from threadwork.compiler.source.tree import Entries, Scalar, Tree
from threadwork.compiler.unit import Unit
from threadwork.compiler.visibility import Visibility
from threadwork.plan.graph import COMPLETED, FAILED, REJECTED, TIMEOUT, Edge, Network, Node
from threadwork.plan.types import ANY, Field, Type, describe, object_of
from threadwork.plan.values import Expression, Value
from threadwork.plan.workflow import Plan


class _Wire(msgspec.Struct):
    """An edge, or the entry, before its bindings are compiled."""

    link: Link
    source: PortNode | None
    output: Type
    target: PortNode
    bindings: Entries


def compile_ports(unit: Unit, root: Entries, default_name: str) -> Plan:
    keys = Keys(unit, root, vocabulary.PLAN, "a plan")
    keys.choice("api_version")
    keys.choice("kind")
    network = Draft(MAIN, root.start, None, "network", hidden=True)
    output = read_fields(unit, keys.entries("output")).fields
    nodes: list[PortNode] = []
    wires: list[_Wire] = []
    if (graph := keys.table("graph")) is not None:
        nodes = [read_node(unit, node, network, output) for node in graph.tables("nodes", "a node")]
        network.children = [node.draft for node in nodes]
        wires = _read_wires(unit, graph, network, {node.draft.id: node for node in reversed(nodes)})
        if network.links and not unit.report.errors:
            refuse_unreachable(unit, network, network.links[0].target, "node")
            _warn_of_dead_ends(unit, nodes)
            _warn_of_missing_joins(unit, network)
            warn_of_dead_joins(unit, network)
    return compile_plan(unit, keys, network, partial(_lower_network, nodes, wires), default_name)


def _read_wires(unit: Unit, graph: Keys, network: Draft, nodes: dict[str, PortNode]) -> list[_Wire]:
    wires = []
    if (entry := graph.table("entry")) is not None and (target := _target(unit, entry, nodes)) is not None:
        network.links.append(Link(target.draft, entry.start))
        wires.append(_Wire(network.links[0], None, ANY, target, _bindings(entry, "input")))
    starts: dict[str, int] = {}
    for edge in graph.tables("edges", "an edge"):
        unit.count_edges(1, edge.start)
        if (id := edge.scalar("id")) is not None and starts.setdefault(id.text, id.start) != id.start:
            line = unit.report.line(starts[id.text])
            unit.error("duplicate_id", f"the id '{id.text}' is taken by the edge on line {line}", id.start)
        start, end = edge.table("source"), edge.table("target")
        source, target = (
            _node(unit, start, nodes) if start else None,
            _target(unit, end, nodes) if end else None,
        )
        port = _port(start, source) if start and source else ""
        if source is not None and target is not None:
            approves = bool(source.draft.gate) and port == APPROVED
            link = Link(target.draft, edge.start, port=COMPLETED if approves else port, completes=approves)
            link.label = APPROVED if approves else ""
            source.draft.links.append(link)
            wires.append(
                _Wire(link, source, source.ports.get(port, ANY), target, _bindings(edge, "bindings"))
            )
    return wires


def _bindings(keys: Keys, name: str) -> Entries:
    return keys.entries(name) or Entries({}, {}, keys.start)


def _node(unit: Unit, keys: Keys, nodes: dict[str, PortNode]) -> PortNode | None:
    if (id := keys.scalar("node_id")) is None:
        return None
    if id.text not in nodes:
        keys.unit.error("unknown_reference", unit.no_such_step(id.text), id.start)
    return nodes.get(id.text)


def _target(unit: Unit, keys: Keys, nodes: dict[str, PortNode]) -> PortNode | None:
    if (port := keys.scalar("port")) is not None and port.text != "in":
        keys.unit.error("unknown_port", f"a node is entered by the port 'in', not '{port.text}'", port.start)
    return _node(unit, keys, nodes)


def _port(keys: Keys, node: PortNode) -> str:
    if (port := keys.scalar("port")) is None:
        return ""
    if node.type and port.text not in node.ports:
        hint = keys.unit.speller.hint(port.text, node.ports) or f"; it has {', '.join(node.ports) or 'none'}"
        if port.text == TIMEOUT and node.draft.signature is not None:
            hint = ", because it has no 'timeout'"
        keys.unit.error("unknown_port", f"'{node.draft.id}' has no port '{port.text}'{hint}", port.start)
    return port.text


def _lower_network(nodes: list[PortNode], wires: list[_Wire], place: Visibility, network: Draft) -> int:
    unit = place.unit
    place = place.adding(plan=object_of(input=place.roots["input"]))
    network.position = unit.reserve()
    arriving: dict[PortNode, list[_Wire]] = {node: [] for node in nodes}
    for wire in wires:
        arriving[wire.target].append(wire)
    for node in nodes:
        node.draft.position = unit.reserve()
        if node.input is None:
            node.input = {name: Field(ANY) for wire in arriving[node] for name in wire.bindings.values}
            node.ports[COMPLETED] = Type("object", fields=node.input)
    for wire in wires:
        here = place
        if wire.source is not None:
            output = wire.source.ports[COMPLETED] if wire.source.draft.join else wire.output
            here = _inside(place, wire.source).adding(output=output)
        wire.link.bindings = _bound(here, wire)
    for node in nodes:
        _require_bindings(unit, node, arriving[node])
        unit.nodes[node.draft.position] = replace(
            lower_node(_inside(place, node), node), edges=edges_of(node.draft)
        )
    entry = next(iter(edges_of(network)), Edge(0))
    work = Network(tuple(node.draft.position for node in nodes), entry)
    unit.nodes[network.position] = Node(network.id, work, hidden=True)
    return network.position


def _inside(place: Visibility, node: PortNode) -> Visibility:
    return place.at(node.draft).adding(input=Type("object", fields=node.input))


def _bound(place: Visibility, wire: _Wire) -> dict[str, Value]:
    unit, fields, bound = place.unit, wire.target.input or {}, {}
    for name, tree in wire.bindings.values.items():
        if name not in fields and wire.target.type:
            hint = unit.speller.hint(name, fields) or f"; it has {', '.join(fields) or 'none'}"
            message = f"'{wire.target.draft.id}' has no input '{name}'{hint}"
            unit.error("unknown_reference", message, wire.bindings.key_starts[name])
        bound[name] = _binding(place, tree, name, fields.get(name, Field(ANY)))
    return bound


def _binding(place: Visibility, tree: Tree, name: str, field: Field) -> Value:
    unit, path = place.unit, values.sole_value(tree, "ref")
    if not isinstance(path, Scalar):
        if values.sole_value(tree, "value") is None:
            unit.error(
                "invalid_value", f"'{name}' must be bound to {{ref: ...}} or {{value: ...}}", tree.start
            )
            return values.NOTHING
        return values.typed_value(place, tree, field.type, f"'{name}'")
    compiled, errors = expressions.reference(place, path), unit.report.errors
    value = values.checked(place, compiled, field.type, f"'{name}'", path)
    if compiled is None or errors != unit.report.errors:
        return value
    if field.type.kind == "enum" and compiled.type.kind not in ("enum", "any"):
        message = f"'{name}' must be {describe(field.type)}, and this is {describe(compiled.type)}"
        unit.error("type_mismatch", message, path.start)
    elif must_be_given(field) and _may_be_absent(place, value):
        unit.error("missing_binding", f"'{name}' is required, and {path.text} is optional", path.start)
    return value


def _may_be_absent(place: Visibility, value: Value) -> bool:
    path = value.path if isinstance(value, Expression) else ()
    type_ = place.roots.get(str(path[0])) if path else None
    for part in path[1:]:
        if type_ is None or (field := (type_.fields or {}).get(str(part))) is None:
            return False
        if not field.required and field.default is None and field.type.kind != "any":
            return True
        type_ = field.type
    return False


def _require_bindings(unit: Unit, node: PortNode, wires: list[_Wire]) -> None:
    fields = node.input or {}
    required = [name for name, field in fields.items() if must_be_given(field)]
    for together in [wires] if node.draft.join == "all" and wires else [[wire] for wire in wires]:
        written = {name for wire in together for name in wire.bindings.values}
        meant = {name if name in fields else unit.speller.slip_for(name, fields) for name in written}
        for name in required:
            if name not in meant:
                message = f"nothing here binds '{name}' ({describe(fields[name].type)}) for '{node.draft.id}'"
                unit.error("missing_binding", message, together[-1].link.start)


def _warn_of_dead_ends(unit: Unit, nodes: list[PortNode]) -> None:
    for node in nodes:
        used = {link.label or link.port for link in node.draft.links}
        for port in node.ports:
            if port not in used and (node.type == "switch" or port not in (FAILED, REJECTED, TIMEOUT)):
                message = f"no edge leaves the port '{port}' of '{node.draft.id}', so no end follows it"
                unit.warn("dead_end", message, node.draft.start)


def _warn_of_missing_joins(unit: Unit, network: Draft) -> None:
    """Each edge of a port that has several gets a bit. A node learns the bits behind it, and their rivals."""
    behind: dict[Draft, tuple[int, int]] = {}
    met: set[Draft] = set()
    passed: set[Draft] = set()
    next_bit = 0
    for node in walk(link.target for link in network.links)[0]:
        passed.add(node)
        taken, rivals = behind.pop(node, (0, 0))
        if node.join or node in met:
            taken = rivals = 0
        by_port: dict[str, list[Draft]] = {}
        for link in node.links:
            by_port.setdefault(link.port, []).append(link.target)
        for targets in by_port.values():
            fork = (1 << len(targets)) - 1 << next_bit if len(targets) > 1 else 0
            for target in targets:
                own = 1 << next_bit if fork else 0
                next_bit += bool(fork)
                if target in passed or target.join or target in met:
                    continue
                earlier, earlier_rivals = behind.get(target, (0, 0))
                if earlier & (rivals | fork & ~own):
                    met.add(target)
                    message = f"parallel branches meet at '{target.id}', so it runs for each; add a join"
                    unit.warn("missing_join", message, target.start)
                behind[target] = earlier | taken | own, earlier_rivals | rivals | fork & ~own
