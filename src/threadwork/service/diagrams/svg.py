"""A drawing as SVG. A file carries its colours in a stylesheet, and a page has its own.

A browser's time goes by the number of elements and attributes, so a shape has as few as it can.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from html import escape
from itertools import pairwise
from typing import NamedTuple
from unicodedata import east_asian_width

from threadwork.service.diagrams.drawing import COLOURS, Arrow, Drawing, Shape
from threadwork.service.diagrams.layout import Link, Point, Size, lay_out

MARKS = {
    "pending": "",
    "queued": "",
    "running": "M6.5 5.3v5.4L11 8z",
    "waiting": "M8 4.6V8l2.3 1.5",
    "succeeded": "M5 8.3l2.1 2.1L11 6",
    "failed": "M5.7 5.7l4.6 4.6m0-4.6l-4.6 4.6",
    "undo_failed": "M8 4.6v4M8 11.2v.1",
    "uncertain": "M6.2 6.3a1.8 1.8 0 1 1 2.6 1.6L8 8.8M8 11.3v.1",
    "rejected": "M3.5 12.5l9-9",
    "cancelled": "M6 6h4v4H6z",
    "undone": "M11 8H5.2m2.3-2.5L5 8l2.5 2.5",
    "skipped": "M5.2 8h5.6",
}
"""What stands in a circle of 16 by 16 for each status, for those who cannot tell the colours apart."""

RING, _DOT = "M8 1a7 7 0 1 0 .01 0z", "M8 6.8a1.2 1.2 0 1 0 .01 0z"
_KIND_MARKS = {
    "approval": "M8 2.5a2.7 2.7 0 1 0 .01 0M3 14a5 4 0 0 1 10 0",
    "choice": "M8 3l5 5-5 5-5-5z",
}
_FILE_STYLE = (
    "text{font:600 12px system-ui,sans-serif;fill:#1f2328}tspan,.note{font-weight:400;fill:#4b5563}"
    ".paper{fill:#fff}.tip{fill:#8b929c}.arrows{fill:none;stroke:#8b929c;stroke-width:1.3}"
    ".arrows.taken{stroke:#15803d;stroke-width:2.4}.tip.taken{fill:#15803d}"
    ".shape rect{fill:#fff;stroke:#8b929c}.dashed,.skipped rect{stroke-dasharray:4 4}"
    ".shape path{fill:none;stroke:#8b929c;stroke-width:1.5;stroke-linecap:round;stroke-linejoin:round}"
) + "".join(
    f".{status} rect{{fill:{fill};stroke:{outline}}}.{status} path{{stroke:{outline}}}"
    for status, (fill, outline) in COLOURS.items()
)
_TIP_LENGTH, _TIP_HALF_WIDTH = 8, 4
_MARGIN, _PADDING, _LINE_HEIGHT, _CELL_WIDTH, _MARK_WIDTH, _FOLD_WIDTH = 12, 12, 16, 6.9, 22, 24
_MIN_CELLS, _MAX_CELLS = 12, 28
_MAX_CURVED = 320
"""Lines that go further sideways share one level stretch, or a wide fan of them would be a blot."""
_SMALL_WIDTH = 900
"""Up to this width a page may shrink the picture to fit, and it can still be read."""
_MAX_UNTILED, _TILE = 150, 25
"""Past so many pieces, a page gets them in tiles, which a browser can skip while they are out of sight."""


class Interaction(NamedTuple):
    """What a page adds to the picture. Shapes are named by id."""

    link: Callable[[Shape], str | None] = lambda _: None
    fold_link: Callable[[Shape], str | None] = lambda _: None
    folded: Collection[str] = ()
    selected: Collection[str] = ()
    notes: Mapping[str, str] = {}


class _Piece(NamedTuple):
    size: Size
    markup: str
    """With its top left corner at the origin."""
    classes: str = ""
    over: str = ""
    """What stands on it, and takes none of its classes."""


def write(drawing: Drawing, interaction: Interaction | None = None) -> str:
    """Without an `interaction`, as a file."""
    (width, height), markup = _Painter(drawing, interaction).level(drawing.shapes)
    width, height = round(width + 2 * _MARGIN), round(height + 2 * _MARGIN)
    look = "picture small" if width <= _SMALL_WIDTH else "picture"
    style = f"<style>{_FILE_STYLE}</style>" if interaction is None else ""
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" class="{look}" role="group" width="{width}"'
        f' height="{height}" viewBox="{-_MARGIN} {-_MARGIN} {width} {height}"'
        f' aria-label="{escape(drawing.name)}">{style}'
        f'<rect class="paper" x="{-_MARGIN}" y="{-_MARGIN}" width="{width}" height="{height}"/>\n'
        f"{markup}</svg>"
    )


class _Painter:
    def __init__(self, drawing: Drawing, interaction: Interaction | None) -> None:
        self._interaction, self._tiled = interaction or Interaction(), interaction is not None
        self._leaving: dict[str, list[Arrow]] = defaultdict(list)
        for arrow in drawing.arrows:
            self._leaving[arrow.source].append(arrow)

    def level(self, shapes: Sequence[Shape]) -> tuple[Size, str]:
        """Shapes that stand beside one another, and their arrows. An arrow's label is laid out as a box."""
        pieces = [self._shape(shape) for shape in shapes]
        at = {shape.id: position for position, shape in enumerate(shapes)}
        ways: list[tuple[Arrow, list[int]]] = []
        links: dict[Link, None] = {}
        for arrow in (each for shape in shapes for each in self._leaving[shape.id]):
            if arrow.source == arrow.target or arrow.target not in at:
                continue
            stops = [at[arrow.source], at[arrow.target]]
            if arrow.label or (stops[0], stops[1]) in links or (stops[1], stops[0]) in links:
                stops.insert(1, len(pieces))
                pieces.append(_label(arrow.label))
            links |= dict.fromkeys(pairwise(stops))
            ways.append((arrow, stops))
        size, centres, bends, reaches = lay_out(tuple(piece.size for piece in pieces), tuple(links))

        def leaving(box: int, towards: Point) -> list[Point]:
            (x, y), (width, height) = centres[box], pieces[box].size
            lean = max(-width / 4, min(width / 4, (towards[0] - x) / 8)) if box < len(shapes) else 0
            sign = 1 if towards[1] > y else -1
            return [(x + lean, y + sign * each) for each in sorted({height / 2, reaches[box]})]

        paths: dict[str, list[str]] = defaultdict(list)
        for arrow, stops in ways:
            points = []
            for source, target in pairwise(stops):
                way = [centres[source], *bends[source, target], centres[target]]
                points += [*leaving(source, way[1]), *way[1:-1], *leaving(target, way[-2])[::-1]]
            taken = " taken" if arrow.taken else ""
            paths["arrows dashed" if arrow.dashed else f"arrows{taken}"].append(_curve(points))
            paths[f"tip{taken}"].append(_tip(*points[-2:]))
        markup = [f'<path class="{look}" d="{"".join(parts)}"/>' for look, parts in paths.items()]
        placed = [
            (centres[box][0] - piece.size[0] / 2, centres[box][1] - piece.size[1] / 2, piece)
            for box, piece in enumerate(pieces)
        ]
        if self._tiled and len(placed) > _MAX_UNTILED:
            markup += [_tile(placed[at : at + _TILE]) for at in range(0, len(placed), _TILE)]
        else:
            markup.append(_together(placed))
        return size, "\n".join(markup)

    def _lines(self, shape: Shape) -> list[str]:
        """A status is shown by its mark, so that the picture keeps its layout while a run goes on."""
        lines = shape.lines[:-1] if shape.status else shape.lines
        loops = [f"↻ {each.label}" for each in self._leaving[shape.id] if each.target == shape.id]
        return [*lines, *loops, *filter(None, [self._interaction.notes.get(shape.id)])]

    def _shape(self, shape: Shape) -> _Piece:
        if shape.kind == "start":
            return _Piece((12, 12), '<circle class="tip" cx="6" cy="6" r="6"/>')
        lines, folded = self._lines(shape), shape.id in self._interaction.folded
        cells = min(_MAX_CELLS, max(_MIN_CELLS, _cells(lines[0]) + 1, *map(_cells, lines)))
        width = cells * _CELL_WIDTH + 2 * _PADDING + _MARK_WIDTH + (_FOLD_WIDTH if shape.children else 0)
        height, inside = float(len(lines) * _LINE_HEIGHT + 20), ""
        if shape.children and not folded:
            (inner_width, inner_height), inside = self.level(shape.children)
            width = max(width, inner_width + 2 * _PADDING)
            inside = _moved((width - inner_width) / 2, height, inside)
            height += inner_height + _PADDING
        radius = {"end": 18, "choice": 18, "state": 12}.get(shape.kind, 7)
        name, *notes = shown = [_clip(line, cells if row else cells - 1) for row, line in enumerate(lines)]
        title = escape(", ".join([*lines, shape.status] if shape.status else lines))
        # Without a status, the mark tells the kind of shape.
        mark = RING + MARKS[shape.status] if shape.status else _KIND_MARKS.get(shape.kind, _DOT)
        x, href = _PADDING + _MARK_WIDTH, self._interaction.link(shape)
        face = (
            (f"<title>{title}</title>" if href is None or shown != lines else "")
            + f'<rect width="{width:.0f}" height="{height:.0f}" rx="{radius}"/>'
            + f'<path transform="translate(10 10)" d="{mark}"/><text x="{x}" y="22">{escape(name)}'
            + "".join([f'<tspan x="{x}" dy="{_LINE_HEIGHT}">{escape(note)}</tspan>' for note in notes])
            + "</text>"
        )
        classes = ["shape", shape.kind, shape.status, "outer" if shape.children else None]
        classes.append("selected" if shape.id in self._interaction.selected else None)
        markup = _linked(href, title, face)
        if shape.children and (href := self._interaction.fold_link(shape)):
            sign = f'<rect width="24" height="24" rx="6"/><path d="M7 12h10{"M12 7v10" if folded else ""}"/>'
            sign = f'<g class="fold" transform="translate({width - 30:.0f} 6)">{sign}</g>'
            inside += _linked(href, f"{'Unfold' if folded else 'Fold'} {escape(lines[0])}", sign)
        return _Piece((width, height), markup, " ".join(filter(None, classes)), inside)


def _together(placed: list[tuple[float, float, _Piece]]) -> str:
    return "\n".join(
        _moved(x, y, piece.markup, piece.classes) + _moved(x, y, piece.over) for x, y, piece in placed
    )


def _tile(placed: list[tuple[float, float, _Piece]]) -> str:
    """Only a CSS box can be skipped, and inside a picture there are boxes only in a <foreignObject>."""
    left, top = round(min(x for x, _, _ in placed)) - _MARGIN, round(min(y for _, y, _ in placed)) - _MARGIN
    width = round(max(x + piece.size[0] for x, _, piece in placed)) + _MARGIN - left
    height = round(max(y + piece.size[1] for _, y, piece in placed)) + _MARGIN - top
    size = f'width="{width}" height="{height}"'
    return (
        f'<foreignObject class="tile" x="{left}" y="{top}" {size}>'
        f'<svg {size} viewBox="{left} {top} {width} {height}">\n{_together(placed)}</svg></foreignObject>'
    )


def _label(text: str) -> _Piece:
    if not text:
        return _Piece((0, 0), "")
    shown = _clip(text, _MAX_CELLS)
    width = _cells(shown) * _CELL_WIDTH + 8
    return _Piece(
        (width, 16),
        f"<title>{escape(text)}</title>"
        f'<rect class="paper" width="{width:.0f}" height="16" rx="8"/>'
        f'<text class="note" x="{width / 2:.0f}" y="12" text-anchor="middle">'
        f"{escape(shown)}</text>",
    )


def _curve(points: list[Point]) -> str:
    path = f"M{points[0][0]:.0f} {points[0][1]:.0f}"
    for (x0, y0), (x1, y1) in pairwise(points):
        middle = (y0 + y1) / 2
        if x0 == x1:
            path += f"V{y1:.0f}"
        elif abs(x1 - x0) <= _MAX_CURVED:
            path += f"C{x0:.0f} {middle:.0f} {x1:.0f} {middle:.0f} {x1:.0f} {y1:.0f}"
        else:
            turn = 12 if x1 > x0 else -12
            path += f"Q{x0:.0f} {middle:.0f} {x0 + turn:.0f} {middle:.0f}H{x1 - turn:.0f}"
            path += f"Q{x1:.0f} {middle:.0f} {x1:.0f} {y1:.0f}"
    return path


def _tip(before: Point, end: Point) -> str:
    """Every line arrives straight down or straight up."""
    back = -_TIP_LENGTH if end[1] > before[1] else _TIP_LENGTH
    return f"M{end[0]:.0f} {end[1] - back / 4:.0f}l{-_TIP_HALF_WIDTH} {back}h{2 * _TIP_HALF_WIDTH}z"


def _moved(x: float, y: float, markup: str, classes: str = "") -> str:
    look = classes and f' class="{classes}"'
    return markup and f'<g{look} transform="translate({x:.0f} {y:.0f})">{markup}</g>'


def _linked(href: str | None, escaped_name: str, markup: str) -> str:
    if href is None:
        return markup
    return f'<a href="{escape(href)}" aria-label="{escaped_name}" data-swap="">{markup}</a>'


def _cells(text: str) -> int:
    """No font is at hand to measure with, so text is counted as a terminal would."""
    return len(text) if text.isascii() else sum(2 if east_asian_width(each) in "WF" else 1 for each in text)


def _clip(text: str, cells: int) -> str:
    if _cells(text) <= cells:
        return text
    while _cells(text) >= cells:
        text = text[:-1]
    return f"{text}…"
