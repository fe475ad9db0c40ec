"""The shape of a junction tree: its cliques, and which of their entries can be above zero."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tonttu.networks.nodes import Floats
from tonttu.networks.triangulation import Scope, Step, entries

Factor = tuple[Scope, Floats]

_SMALL = 48  # A clique of this many entries costs less than the bookkeeping of another.


@dataclass(slots=True, eq=False)
class Clique:
    """A node of the tree. A leaf that is `asked` only receives the marginal over its scope."""

    scope: Scope
    separator: Scope  # What it shares with its parent.
    children: list["Clique"] = field(default_factory=list)
    factors: list[Factor] = field(default_factory=list)
    asked: int | None = None


def grow(
    steps: list[Step], factors: Iterable[Factor], asked: Iterable[Scope], sizes: Sequence[int]
) -> list[Clique]:
    """Return the tree breadth first, from a root of empty scope that joins all its parts."""
    root = Clique((), ())
    turn = {variable: at for at, (variable, _) in enumerate(steps)}
    homes: dict[int, Clique] = {}

    def home(scope: Scope) -> Clique:
        return homes[min(scope, key=turn.__getitem__)] if scope else root

    for variable, scope in reversed(steps):
        separator = tuple(other for other in scope if other != variable)
        parent = homes[variable] = home(separator)
        if separator and separator == parent.scope:
            parent.scope = scope
        else:
            homes[variable] = Clique(scope, separator)
            parent.children.append(homes[variable])
    for factor in factors:
        home(factor[0]).factors.append(factor)
    smallest: dict[Scope, Clique] = {}
    for clique in sorted(homes.values(), key=lambda clique: -entries(clique.scope, sizes)):
        smallest.update({(variable,): clique for variable in clique.scope})
    for at, scope in enumerate(asked):
        smallest.get(scope, home(scope)).children.append(Clique(scope, scope, asked=at))
    tree = [root]
    for clique in tree:
        _share_sums(clique, sizes)
        tree += clique.children
    return tree


def possible(tree: list[Clique], sizes: Sequence[int]) -> dict[Clique, NDArray[np.bool_]]:
    """Return which entries of each clique have a probability above zero."""
    masks: dict[Clique, NDArray[np.bool_]] = {}
    for clique in reversed(tree):
        parts = [(scope, table > 0) for scope, table in clique.factors]
        parts += [(c.separator, project(masks[c], c.scope, c.separator)) for c in clique.children]
        masks[clique] = np.ones([sizes[variable] for variable in clique.scope], bool)
        for scope, allowed in parts:
            if not allowed.all():
                masks[clique] &= spread(allowed, scope, clique.scope)
    for clique in tree:
        for child in [] if masks[clique].all() else clique.children:
            allowed = project(masks[clique], clique.scope, child.separator)
            masks[child] &= spread(allowed, child.separator, child.scope)
    return masks


def spread(table: NDArray[Any], scope: Scope, over: Scope) -> NDArray[Any]:
    """Return a view of `table` that broadcasts against a table over a wider scope."""
    lengths = dict(zip(scope, table.shape, strict=True))
    return table.reshape([lengths.get(variable, 1) for variable in over])


def project(mask: NDArray[np.bool_], scope: Scope, onto: Scope) -> NDArray[np.bool_]:
    """Return which combinations of the variables `onto` occur in `mask`."""
    shape = [length for length, v in zip(mask.shape, scope, strict=True) if v in onto]
    if mask.all():
        return np.ones(shape, bool)
    outer = 1
    # NumPy is far quicker over one axis of three than over several axes of twenty.
    for variable, length in zip(scope, mask.shape, strict=True):
        if variable in onto:
            outer *= length
        else:
            slabs = mask.reshape(outer, length, -1)
            mask = slabs[:, 0].copy()
            for state in range(1, length):
                mask |= slabs[:, state]
    return mask.reshape(shape)


def _share_sums(clique: Clique, sizes: Sequence[int]) -> None:
    """Put children that need much the same variables under one smaller clique of their own."""
    size = entries(clique.scope, sizes)
    if size <= _SMALL:
        return
    groups: list[tuple[set[int], list[Clique]]] = []
    for child in sorted(clique.children, key=lambda child: -entries(child.separator, sizes)):
        unions = [entries(scope.union(child.separator), sizes) for scope, _ in groups]
        if unions and 3 * min(unions) <= size:
            scope, members = groups[unions.index(min(unions))]
            scope.update(child.separator)
            members.append(child)
        else:
            groups.append((set(child.separator), [child]))
    clique.children = [
        Clique(shared := tuple(sorted(scope)), shared, members) if members[1:] else members[0]
        for scope, members in groups
    ]
