"""Where boxes and the lines between them go, from top to bottom.

fast-sugiyama gives the layers, the order and the alignment, for points of one size. This makes room for
boxes of different sizes, and sets unconnected parts side by side.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from graphlib import TopologicalSorter
from typing import NamedTuple, TypeAlias

Point: TypeAlias = tuple[float, float]
Size: TypeAlias = tuple[float, float]
Link: TypeAlias = tuple[int, int]

_GAP, _LAYER_GAP = 16, 36
_ROW_WIDTH = 900
_SPACING = 1000
"""The library's distance between neighbours. It is large because the library rounds."""
_MAX_BENDS = 5000
"""A line bends once in each layer that it crosses, so bends can grow as the square of the boxes. Past this
many, lines go straight, behind the boxes."""
_MAX_TIDIED_LINKS = 300
"""Up to here, the library's slower and better ranking and ordering take a few milliseconds."""


class Layout(NamedTuple):
    size: Size
    centres: dict[int, Point]
    bends: dict[Link, list[Point]]
    reaches: dict[int, float]
    """Half the height of each box's layer. A line goes straight that far, to clear taller neighbours."""


@lru_cache(maxsize=64)
def lay_out(sizes: tuple[Size, ...], links: tuple[Link, ...]) -> Layout:
    """Boxes are named by position. A link joins two different ones, and no pair is linked twice."""
    downward = _affordable(_without_cycles(len(sizes), links))
    parts = [*_connected(sizes, downward)] if links else []
    linked = {box for link in downward for box in link}
    parts += [
        Layout(size, {box: (size[0] / 2, size[1] / 2)}, {}, {})
        for box, size in enumerate(sizes)
        if box not in linked
    ]
    whole = _side_by_side(sorted(parts, key=lambda part: min(part.centres)))
    bends = {(a, b): whole.bends.get((a, b)) or whole.bends.get((b, a), [])[::-1] for a, b in links}
    return whole._replace(bends=bends)


def _without_cycles(count: int, links: Sequence[Link]) -> list[Link]:
    """Turns the links that lead back. The library would choose others, and might put the start last."""
    following = defaultdict(list)
    for source, target in links:
        following[source].append(target)
    left_at: dict[int, int] = {}
    seen: set[int] = set()
    path = [(-1, iter(range(count)))]
    while path:
        box = next((each for each in path[-1][1] if each not in seen), None)
        if box is None:
            left_at[path.pop()[0]] = len(left_at)
        else:
            seen.add(box)
            path.append((box, iter(following[box])))
    return [(a, b) if left_at[a] > left_at[b] else (b, a) for a, b in links]


def _affordable(links: list[Link]) -> list[Link]:
    """All of them, or only those between neighbouring layers if the rest would bend too often."""
    sources = defaultdict(list)
    for source, target in links:
        sources[target].append(source)
    layers: dict[int, int] = {}
    for box in TopologicalSorter(sources).static_order():
        layers[box] = max((layers[source] + 1 for source in sources.get(box, ())), default=0)
    if sum(layers[b] - layers[a] - 1 for a, b in links) <= _MAX_BENDS:
        return links
    return [(a, b) for a, b in links if layers[b] - layers[a] == 1]


def _connected(sizes: Sequence[Size], links: list[Link]) -> Iterator[Layout]:
    from fast_sugiyama import from_edges

    tidy = len(links) <= _MAX_TIDIED_LINKS

    # The library numbers its bends from the count of linked boxes on, so those are numbered without gaps.
    boxes = sorted({box for link in links for box in link})
    number = {box: at for at, box in enumerate(boxes)}
    parts = from_edges(
        [(number[a], number[b]) for a, b in links],
        vertex_spacing=_SPACING,
        dummy_vertices=True,
        dummy_size=0.2,
        ranking_type="minimize" if tidy else "up",
        transpose=tidy,
        check_layout=False,
    )
    for places, _, _, found in parts:
        lines = [(int(a), int(b)) for a, b in found or ()]
        # Mirrored, because the library puts what was written first on the right.
        points = {int(name): (-x, y) for name, (x, y) in places}
        size, centres = _spread(points, {at: sizes[boxes[at]] for at in points if at < len(boxes)})
        onward = {a: b for a, b in lines if a >= len(boxes)}
        bends = {}
        for source, target in (line for line in lines if line[0] < len(boxes)):
            way = []
            while target in onward:
                (x, y), half = centres[target]
                way += [(x, y - half), (x, y + half)]
                target = onward[target]
            bends[boxes[source], boxes[target]] = way
        placed = {boxes[at]: centres[at] for at in points if at < len(boxes)}
        reaches = {box: half for box, (_, half) in placed.items()}
        yield Layout(size, {box: centre for box, (centre, _) in placed.items()}, bends, reaches)


def _spread(points: dict[int, Point], sizes: dict[int, Size]) -> tuple[Size, dict[int, tuple[Point, float]]]:
    """Each point's centre, and half its layer's height. What the library aligned stays aligned."""
    widths = sorted(width for width, _ in sizes.values())
    scale = (widths[len(widths) // 2] + _GAP) / _SPACING
    columns, heights = defaultdict(list), defaultdict[float, float](float)
    for at, (x, layer) in points.items():
        width, height = sizes.get(at, (0, 0))
        columns[x].append((layer, width))
        heights[layer] = max(heights[layer], height)
    xs, free_from, shift = {}, defaultdict[float, float](float), -min(columns) * scale
    for x in sorted(columns):
        xs[x] = max(x * scale + shift, *(free_from[layer] + width / 2 for layer, width in columns[x]))
        shift = xs[x] - x * scale
        free_from.update({layer: xs[x] + width / 2 + _GAP for layer, width in columns[x]})
    ys, top = {}, 0.0
    for layer in sorted(heights, reverse=True):
        ys[layer] = top + heights[layer] / 2
        top += heights[layer] + _LAYER_GAP
    centres = {at: ((xs[x], ys[layer]), heights[layer] / 2) for at, (x, layer) in points.items()}
    return (max(free_from.values()) - _GAP, top - _LAYER_GAP), centres


def _side_by_side(parts: list[Layout]) -> Layout:
    centres: dict[int, Point] = {}
    bends: dict[Link, list[Point]] = {}
    left = top = width = height = 0.0
    for part in parts:
        if left and left + part.size[0] > _ROW_WIDTH:
            left, top = 0, height + _LAYER_GAP
        centres |= {box: (x + left, y + top) for box, (x, y) in part.centres.items()}
        bends |= {link: [(x + left, y + top) for x, y in way] for link, way in part.bends.items()}
        width, height = max(width, left + part.size[0]), max(height, top + part.size[1])
        left += part.size[0] + _GAP
    reaches = {box: half for part in parts for box, half in part.reaches.items()}
    return Layout((width, height), centres, bends, reaches)
