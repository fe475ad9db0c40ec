"""Painting a `Drawing` with matplotlib. Lengths are in points, and y grows downward."""

from functools import lru_cache
from typing import TYPE_CHECKING
from unicodedata import east_asian_width

import numpy as np
from matplotlib.collections import PathCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import BoxStyle
from matplotlib.path import Path
from matplotlib.textpath import text_to_path
from numpy.typing import NDArray

from tonttu.core._layout import Point, arrange

if TYPE_CHECKING:
    from tonttu.core.drawing import Drawing, Node

Floats = NDArray[np.float64]

_INK, _LINE = "#1c2430", "#5b6778"
_NODE_FONT, _EDGE_FONT = 10, 9
_LOOP, _HEAD, _MARGIN, _CUT = 22, 7, 12, 30


def paint(drawing: "Drawing") -> Figure:
    """Return a figure just large enough for the drawing."""
    figure = Figure(figsize=(1, 1))
    if not drawing.nodes:
        return figure
    sizes = np.array([_node_size(node) for node in drawing.nodes])
    labels = np.reshape([_text_size(edge.label, _EDGE_FONT) for edge in drawing.edges], (-1, 2))
    centres, curves, spots = _geometry(drawing, sizes, labels)
    reach = labels / 2
    corners = [centres - sizes / 2, centres + sizes / 2, spots - reach, spots + reach, *curves]
    points = np.concatenate(corners)
    low, high = points.min(axis=0) - _MARGIN, points.max(axis=0) + _MARGIN
    figure.set_size_inches(*(high - low) / 72)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(low[0], high[0]), ylim=(high[1], low[1]))
    axes.set_axis_off()

    if curves:
        lines = [Path(c, [Path.MOVETO] + [Path.CURVE3] * (len(c) - 1)) for c in curves]
        dashes = ["--" if edge.dashed else "-" for edge in drawing.edges]
        shafts = PathCollection(lines, facecolors="none", edgecolors=_LINE, linestyles=dashes)
        axes.add_collection(shafts, autolim=False)
        heads = PolyCollection([*map(_arrowhead, curves)], facecolors=_LINE)
        axes.add_collection(heads, autolim=False)
    outlines = [*map(_outline, drawing.nodes, centres, sizes)]
    fills = [node.fill for node in drawing.nodes]
    axes.add_collection(PathCollection(outlines, facecolors=fills, edgecolors=_LINE), autolim=False)
    for node, (x, y) in zip(drawing.nodes, centres, strict=True):
        axes.text(x, y, node.label, size=_NODE_FONT, color=_INK, ha="center", va="center")
    backing = {"facecolor": "white", "edgecolor": "none", "pad": 1}
    for edge, (x, y) in zip(drawing.edges, spots, strict=True):
        if label := edge.label:
            axes.text(x, y, label, size=_EDGE_FONT, ha="center", va="center", bbox=backing)
    return figure


def _geometry(
    drawing: "Drawing", sizes: Floats, labels: Floats
) -> tuple[Floats, list[Floats], Floats]:
    """Return the nodes' centres, each edge's quadratic Bézier points, and its label's centre."""
    turn = slice(None, None, 1 if drawing.direction == "down" else -1)
    sizes, labels = sizes[:, turn], labels[:, turn]
    room, loop_reach = sizes.copy(), {}
    for at, (source, target) in enumerate(drawing.ends):
        if source == target:
            loop_reach[at] = room[source, 0] / 2 + _LOOP
            room[source, 0] += 2 * (_LOOP + labels[at][0])
    links = [at for at in range(len(labels)) if at not in loop_reach]
    placed, routes, label_centres = arrange(
        room.tolist(), [drawing.ends[at] for at in links], labels[links].tolist()
    )
    centres, spots, curves = np.array(placed), np.zeros((len(labels), 2)), {}
    for at, route, spot in zip(links, routes, label_centres, strict=True):
        source, target = drawing.ends[at]
        start = _port(centres[source], sizes[source], route[0])
        end = _port(centres[target], sizes[target], route[-1])
        curves[at], spots[at] = _curve(np.array([start, *route, end])), spot
    for at, reach in loop_reach.items():
        node = drawing.ends[at][0]
        side = sizes[node, 0] / 2
        around = np.array([(side, -4), (reach - 3, -12), (reach - 3, 12), (side, 4)])
        curves[at] = _curve(centres[node] + around)
        spots[at] = centres[node] + (reach + labels[at][0] / 2, 0)
    return centres[:, turn], [curves[at][:, turn] for at in sorted(curves)], spots[:, turn]


def _port(centre: Floats, size: Floats, toward: Point) -> Point:
    """Return where an edge meets a node: on the side that faces it, shifted its way."""
    shift = np.tanh((toward[0] - centre[0]) / (size[0] + 30)) * max(size[0] / 2 - 8, 2)
    return centre[0] + shift, centre[1] + np.sign(toward[1] - centre[1]) * size[1] / 2


def _curve(points: Floats) -> Floats:
    """Round a route's corners, cutting none so deeply that the edge would clip a node."""
    points = points[np.append(True, np.diff(points, axis=0).any(axis=1))]
    steps = np.diff(points, axis=0)
    cuts = steps * np.minimum(0.5, _CUT / np.hypot(*steps.T))[:, None]
    corners = points[1:-1]
    before, after = corners - cuts[:-1], corners + cuts[1:]
    bends = np.stack([before, before, corners, after], axis=1).reshape(-1, 2)
    return np.concatenate([points[:1], bends, [points[-1] - cuts[-1], points[-1]]])


def _arrowhead(curve: Floats) -> Floats:
    along = curve[-1] - curve[-2]
    along *= _HEAD / np.hypot(*along)
    side = along[::-1] * (0.36, -0.36)
    return np.array([curve[-1], curve[-1] - along + side, curve[-1] - along - side])


def _outline(node: "Node", centre: Floats, size: Floats) -> Path:
    if node.shape == "hexagon":
        x, y = size / 2
        half = np.array([(-x, 0), (10 - x, y), (x - 10, y)])
        return Path(centre + np.concatenate([half, -half, half[:1]]), closed=True)
    style = BoxStyle.Round(0, 11) if node.shape == "round" else BoxStyle.Square(0)
    (left, top), (width, height) = centre - size / 2, size
    return style(left, top, width, height, 1)


def _node_size(node: "Node") -> Point:
    width, height = _text_size(node.label, _NODE_FONT)
    return max(width, 12) + (30 if node.shape == "hexagon" else 18), max(height, 12) + 12


def _text_size(text: str, font: int) -> Point:
    lines = text.split("\n") if text else []
    return font * max((sum(map(_width, line)) for line in lines), default=0), font * 1.2 * len(
        lines
    )


@lru_cache(maxsize=4096)
def _width(character: str) -> float:
    """Return how far a character advances the text, in ems."""
    if east_asian_width(character) in "WF":  # Our font lacks these, but a viewer of SVG has them.
        return 1.0
    font = FontProperties(size=100)
    framed, frame = (
        text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]
        for text in (f"|{character}|", "||")
    )
    return (framed - frame) / 100
