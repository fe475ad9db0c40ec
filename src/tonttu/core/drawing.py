"""The one way to draw a directed graph: as SVG, as PNG, or as DOT text for Graphviz."""

import io
import warnings
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Literal

from tonttu.core.errors import InputError, Place, printable
from tonttu.core.limits import Limit
from tonttu.core.text import write_files

Tone = Literal["plain", "good", "marked"]

DRAWN = Limit("nodes and edges in a picture", 4000, "write a .dot file for Graphviz instead")
SUFFIXES = (".svg", ".png", ".dot", ".gv")

_FILLS = {"plain": "#eef2f7", "good": "#dff0dc", "marked": "#ffe9b3"}
_DOT_SHAPES = {"round": 'box, style="filled,rounded"', "box": "box", "hexagon": "hexagon"}


@dataclass(frozen=True, slots=True)
class Node:
    """A node's label, which may have several lines, and its look."""

    label: str
    shape: Literal["round", "box", "hexagon"] = "round"
    tone: Tone = "plain"

    @property
    def fill(self) -> str:
        """The colour of its tone."""
        return _FILLS[self.tone]


@dataclass(frozen=True, slots=True)
class Edge:
    """An arrow between the nodes with these keys."""

    source: Hashable
    target: Hashable
    label: str = ""
    dashed: bool = False


class Drawing:
    """A directed graph, laid out in layers. Labels are shown as they are, never read as markup.

    Cycles, loops and parallel edges are allowed. A tree keeps its edges' order. A notebook shows
    the drawing by itself.

    >>> drawing = Drawing({1: Node("dark?"), 2: Node("on", "box")}, [Edge(1, 2, "yes")])
    >>> print(drawing.dot().splitlines()[-2])
      n0 -> n1 [label="yes"];
    """

    def __init__(
        self,
        nodes: Mapping[Hashable, Node] | Mapping[str, Node] | Mapping[int, Node],
        edges: Iterable[Edge],
        *,
        direction: Literal["down", "right"] = "down",
    ) -> None:
        index: dict[Hashable, int] = {key: at for at, key in enumerate(nodes)}
        self.nodes = [
            Node(printable(node.label, "\n"), node.shape, node.tone) for node in nodes.values()
        ]
        self.edges = [Edge(e.source, e.target, printable(e.label, "\n"), e.dashed) for e in edges]
        self.ends = [(index[edge.source], index[edge.target]) for edge in self.edges]
        self.direction = direction

    def dot(self) -> str:
        """Return the graph in Graphviz's language."""
        lines = ["digraph {", f"  rankdir={'TB' if self.direction == 'down' else 'LR'};"]
        lines += [
            '  node [fontname="sans-serif", style=filled];',
            '  edge [fontname="sans-serif"];',
        ]
        for at, node in enumerate(self.nodes):
            look = f'shape={_DOT_SHAPES[node.shape]}, fillcolor="{node.fill}"'
            lines.append(f"  n{at} [label={_quoted(node.label)}, {look}];")
        for edge, (source, target) in zip(self.edges, self.ends, strict=True):
            look = ", style=dashed" * edge.dashed
            lines.append(f"  n{source} -> n{target} [label={_quoted(edge.label)}{look}];")
        return "\n".join([*lines, "}\n"])

    def svg(self) -> str:
        """Return the picture as SVG, in which labels can be searched and copied."""
        with warnings.catch_warnings():
            # Whatever shows the SVG brings its own fonts.
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            return self._picture("svg").decode()

    def png(self) -> bytes:
        """Return the picture as PNG."""
        return self._picture("png")

    def save(self, path: str | PathLike[str]) -> None:
        """Write a .svg, .png, .dot or .gv file."""
        check_suffix(target := Path(path))
        suffix = target.suffix.lower()
        text = self.svg if suffix == ".svg" else self.dot
        write_files({target: self.png() if suffix == ".png" else text()})

    def _repr_svg_(self) -> str:
        return self.svg()

    def _picture(self, kind: Literal["svg", "png"]) -> bytes:
        DRAWN.check(len(self.nodes) + len(self.edges))
        import matplotlib.style

        from tonttu.core._painting import paint

        settings = {"svg.fonttype": "none", "svg.hashsalt": "tonttu", "text.parse_math": False}
        with matplotlib.style.context(["default", settings]):
            figure, file = paint(self), io.BytesIO()
            width, height = figure.get_size_inches()
            dpi = min(144, 30_000 / max(width, height), (40e6 / width / height) ** 0.5)
            metadata = {"Date": None} if kind == "svg" else None
            figure.savefig(file, format=kind, dpi=dpi, metadata=metadata)
        return file.getvalue()


def check_suffix(path: Path) -> None:
    """Refuse a file name that says no format that `Drawing.save` writes."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"a drawing's name must end in one of {', '.join(SUFFIXES)}", Place(path))


def _quoted(label: str) -> str:
    escapes = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "&": "&amp;"}
    return f'"{label.translate(str.maketrans(escapes))}"'
