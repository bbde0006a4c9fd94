"""A drawing in Graphviz's DOT language."""

from collections.abc import Iterator

from threadwork.service.diagrams.drawing import COLOURS, Drawing, Kind, Shape

_LOOKS: dict[Kind, str] = {
    "step": "",
    "approval": ", shape=hexagon",
    "choice": ", shape=diamond",
    "state": ', style="filled,rounded"',
    "start": ", shape=circle",
    "end": ', style="filled,rounded", peripheries=2',
}
# Graphviz reads HTML's entities in a plain label too.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def write(drawing: Drawing) -> str:
    clusters: set[str] = set()
    lines = [
        f"digraph {_quote(drawing.name)} {{",
        '  graph [compound=true, fontname="Helvetica"];',
        '  node [shape=box, style=filled, fillcolor=white, fontname="Helvetica"];',
        '  edge [fontname="Helvetica", fontsize=11];',
        *_shapes(drawing.shapes, "  ", clusters),
    ]
    for arrow in drawing.arrows:
        attributes = [f"label={_quote(arrow.label)}"] if arrow.label else []
        attributes += ["style=dashed"] if arrow.dashed else []
        if arrow.source != arrow.target:
            ends = (("ltail", arrow.source), ("lhead", arrow.target))
            attributes += [f"{end}=cluster_{shape}" for end, shape in ends if shape in clusters]
        listed = f" [{', '.join(attributes)}]" if attributes else ""
        lines.append(f"  {arrow.source} -> {arrow.target}{listed};")
    return "\n".join([*lines, "}"])


def _shapes(shapes: list[Shape], indent: str, clusters: set[str]) -> Iterator[str]:
    for shape in shapes:
        fill, outline = COLOURS[shape.status] if shape.status else ("white", "black")
        label, colours = f"label={_quote(*shape.lines)}", f'fillcolor="{fill}", color="{outline}"'
        if not shape.children:
            yield f"{indent}{shape.id} [{label}{_LOOKS[shape.kind]}{f', {colours}' if shape.status else ''}];"
            continue
        clusters.add(shape.id)
        yield f"{indent}subgraph cluster_{shape.id} {{"
        yield f'{indent}  graph [{label}, style="filled,rounded", {colours}];'
        # An arrow cannot end at a cluster, only at a node inside one.
        yield f"{indent}  {shape.id} [shape=point, style=invis];"
        yield from _shapes(shape.children, f"{indent}  ", clusters)
        yield f"{indent}}}"


def _quote(*lines: str) -> str:
    return '"' + "\\n".join(line.translate(_ESCAPES) for line in lines) + '"'
