"""A drawing as a Mermaid flowchart."""

import re
from collections.abc import Iterator

from threadwork.service.diagrams.drawing import COLOURS, Drawing, Kind, Shape

_BRACKETS: dict[Kind, tuple[str, str]] = {
    "step": ("[", "]"),
    "approval": ("{{", "}}"),
    "choice": ("{", "}"),
    "state": ("(", ")"),
    "start": ("((", "))"),
    "end": ("([", "])"),
}
# Mermaid reads a quoted label as HTML, Markdown, a formula or an icon. An underscore inside a word is inert.
_MEANINGFUL = re.compile(r"[^\w .,'()=?/…-]|(?<![^\W_])_|_(?![^\W_])|^-|(?<=^\d)[.)]|(?<=direction) ")


def write(drawing: Drawing) -> str:
    statuses: dict[str, list[str]] = {}
    lines = ["flowchart TD", *_shapes(drawing.shapes, "  ", statuses)]
    for arrow in drawing.arrows:
        label = f'|"{_escape(arrow.label)}"|' if arrow.label else ""
        lines.append(f"  {arrow.source} {'-.->' if arrow.dashed else '-->'}{label} {arrow.target}")
    for status, ids in statuses.items():
        fill, outline = COLOURS[status]
        lines.append(f"  classDef {status} fill:{fill},stroke:{outline},color:#111827")
        lines.append(f"  class {','.join(ids)} {status}")
    return "\n".join(lines)


def _shapes(shapes: list[Shape], indent: str, statuses: dict[str, list[str]]) -> Iterator[str]:
    for shape in shapes:
        if shape.status:
            statuses.setdefault(shape.status, []).append(shape.id)
        # Mermaid leaves room for one line in a subgraph's title.
        label = (" · " if shape.children else "<br>").join(map(_escape, shape.lines)) or " "
        if shape.children:
            yield f'{indent}subgraph {shape.id} ["{label}"]'
            yield from _shapes(shape.children, f"{indent}  ", statuses)
            yield f"{indent}end"
        else:
            opening, closing = _BRACKETS[shape.kind]
            yield f'{indent}{shape.id}{opening}"{label}"{closing}'


def _escape(text: str) -> str:
    return _MEANINGFUL.sub(lambda match: f"#{ord(match[0])};", text)
