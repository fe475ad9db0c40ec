"""The shape of a junction tree: its cliques, and what each holds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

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
