"""Drawing a network: round chance variables, square decisions and six-sided utilities."""

from collections.abc import Hashable, Iterable, Mapping

from tonttu.core import drawing as graph
from tonttu.networks.nodes import Decision, Node, Utility

_MOST_STATES = 6


def drawing(
    nodes: Mapping[str, Node],
    marginals: Mapping[str, Mapping[Hashable, float]],
    observed: Iterable[str],
) -> graph.Drawing:
    """Return the picture. A dashed arrow brings a decision what it will know."""
    marked, boxes = set(observed), {}
    for name, node in nodes.items():
        label = "\n".join([name, *_lines(marginals.get(name, {}))])
        if isinstance(node, Utility):
            boxes[name] = graph.Node(label, "hexagon", "good")
        else:
            tone: graph.Tone = "marked" if name in marked else "plain"
            boxes[name] = graph.Node(label, "box" if isinstance(node, Decision) else "round", tone)
    edges = [
        graph.Edge(parent, name, dashed=isinstance(node, Decision))
        for name, node in nodes.items()
        for parent in node.parents
    ]
    return graph.Drawing(boxes, edges)


def percent(chance: float) -> str:
    """Write a probability so that only the impossible shows as 0% and the certain as 100%.

    >>> print(*map(percent, [0, 1e-7, 0.000125, 0.2085, 0.99999, 1]))
    0% 1e-05% 0.0125% 20.8% >99.9% 100%
    """
    return ">99.9%" if 0.9995 <= chance < 1 else f"{100 * chance:.3g}%"


def _lines(marginal: Mapping[Hashable, float]) -> list[str]:
    likeliest = sorted(filter(marginal.get, marginal), key=lambda state: -marginal[state])
    shown = set(likeliest[:_MOST_STATES])
    lines = [f"{state}: {percent(p)}" for state, p in marginal.items() if state in shown]
    return lines + ["…"] * (len(likeliest) > _MOST_STATES)
