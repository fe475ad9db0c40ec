"""All the marginals of a network that is too wide for one junction tree.

Only its own ancestors and the evidence's bear on a variable, and they may be far narrower.
"""

from collections.abc import Sequence

import numpy as np

from tonttu.networks._junction import JunctionTree
from tonttu.networks.evidence import Catalogue, Evidence, TooWide
from tonttu.networks.nodes import Floats, Variable, ancestors

MOST_COST = 2**29  # Of all the trees together: a few seconds.


def piecewise(ordered: Sequence[Variable], evidence: Evidence) -> Floats | None:
    """Answer from a tree for each childless variable, or give None if those cost too much."""
    named = {variable.name: variable for variable in ordered}
    pieces, covered, cost = [], set[str](), 0
    for name in reversed(named):
        if name in covered:
            continue
        covered |= (needed := ancestors(named, [name, *dict(evidence)]))
        variables = [variable for variable in ordered if variable.name in needed]
        try:
            pieces.append((tree := JunctionTree(variables, once=True), Catalogue(variables)))
        except TooWide:
            return None
        if (cost := cost + tree.cost) > MOST_COST:
            return None
    answers: dict[str, Floats] = {}
    while pieces:
        tree, catalogue = pieces.pop()
        found, _ = tree.posteriors(catalogue.findings(evidence))
        answers |= {name: found[span] for name, span in catalogue.spans.items()}
    return np.concatenate([answers[name] for name in named])
