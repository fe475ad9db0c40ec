"""Solving a decision network by eliminating its variables from the last in time to the first.

This is the lazy form of Jensen, Jensen and Dittmer's method: probabilities and utilities stay in
separate tables until a variable that they share is eliminated. Probabilities are logarithms.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tonttu.networks._cliques import Factor
from tonttu.networks.evidence import ImpossibleEvidence, check_width
from tonttu.networks.nodes import Decision, Floats, Node, Utility, Variable, ancestors
from tonttu.networks.triangulation import Scope, eliminate

WIDTH = 2**26
Rule = tuple[list[str], NDArray[np.intp]]  # What a decision looks at, and the option in each case.

_TIE = 1e-12


def maximise(
    nodes: Mapping[str, Node],
    sequence: Sequence[tuple[str, Sequence[str]]],
    likelihoods: Mapping[str, Floats],
) -> tuple[float, dict[str, Rule]]:
    """Return the maximum expected utility, and a rule for each decision in `sequence`.

    `sequence` has the open decisions in time order, each with what is seen just before it. Every
    other decision has a likelihood that allows one option.
    """
    utilities = [node for node in nodes.values() if isinstance(node, Utility)]
    stages: dict[str, int] = {}
    for turn, (decision, seen) in enumerate(reversed(sequence)):
        stages |= dict.fromkeys(seen, 2 * turn + 2) | {decision: 2 * turn + 1}
    needed = ancestors(nodes, [*(utility.name for utility in utilities), *likelihoods, *stages])
    variables = [n for n in nodes.values() if n.name in needed and not isinstance(n, Utility)]
    number = {variable.name: at for at, variable in enumerate(variables)}
    sizes = tuple(len(variable.states) for variable in variables)
    known = {n: int(row.argmax()) for n, row in likelihoods.items() if np.count_nonzero(row) == 1}

    def factor(names: Sequence[str], table: Floats) -> Factor:
        axes = [number[name] for name in names if name not in known]
        table = np.asarray(table[tuple(known.get(name, slice(None)) for name in names)])
        return (scope := tuple(sorted(axes))), table.transpose([*map(axes.index, scope)])

    with np.errstate(divide="ignore"):
        chances = [factor([name], np.log(row)) for name, row in likelihoods.items()]
        chances += [
            factor([*v.parents, v.name], np.log(v.table))
            for v in variables
            if isinstance(v, Variable)
        ]
    worths = [factor(utility.parents, utility.table) for utility in utilities]
    scopes = (*(scope for scope, _ in chances + worths), *((number[d],) for d, _ in sequence))
    steps, width = eliminate(scopes, sizes, tuple(stages.get(name, 0) for name in number))
    check_width(width, WIDTH, "let its decisions see fewer variables, or plan fewer of them")

    rules = {}
    for variable, scope in steps:
        own = (variable,), np.zeros(sizes[variable])
        chance_scope, logs = _sum(_taken(chances, variable) or [own])
        parts = _taken(worths, variable)
        worth_scope, worth = _sum(parts or [own])
        peak = logs.max(axis := chance_scope.index(variable), keepdims=True)
        if isinstance(variables[variable], Decision):
            # All that follows from it is summed out by now, so no probability depends on it.
            best, choices = _best(worth, worth_scope.index(variable))
            worths.append((rest := _without(worth_scope, variable), best))
            rules[variables[variable].name] = [variables[at].name for at in rest], choices
        else:
            shares = np.exp(logs - np.where(peak > -np.inf, peak, 0))
            totals = np.maximum(shares.sum(axis, keepdims=True), 1)
            peak = peak + np.log(totals)
            if parts:
                scope = tuple(sorted({*chance_scope, *worth_scope}))
                shares = _spread(shares / totals, chance_scope, scope)
                mean = (shares * _spread(worth, worth_scope, scope)).sum(scope.index(variable))
                worths.append((_without(scope, variable), mean))
        chances.append((_without(chance_scope, variable), peak.squeeze(axis)))
    if _sum(chances)[1] == -np.inf:
        raise ImpossibleEvidence("the evidence is impossible")
    return float(_sum(worths)[1]), rules


def first_best(worths: Floats) -> int:
    """Return the first option that is the best, up to rounding."""
    return int(_best(worths, 0)[1])


def _best(worth: Floats, axis: int) -> tuple[Floats, Any]:
    best = worth.max(axis, keepdims=True)
    return best.squeeze(axis), (worth >= best - _TIE * np.abs(best)).argmax(axis)


def _taken(factors: list[Factor], variable: int) -> list[Factor]:
    taken = [factor for factor in factors if variable in factor[0]]
    factors[:] = [factor for factor in factors if variable not in factor[0]]
    return taken


def _sum(factors: list[Factor]) -> Factor:
    if len(factors) < 2:
        return factors[0] if factors else ((), np.zeros(()))
    scope = tuple(sorted({variable for own, _ in factors for variable in own}))
    return scope, reduce(np.add, [_spread(table, own, scope) for own, table in factors])


def _spread(table: Floats, scope: Scope, over: Scope) -> Floats:
    """Return a view of `table` that broadcasts against a table over a wider scope."""
    if scope == over:
        return table
    lengths = dict(zip(scope, table.shape, strict=True))
    return table.reshape([lengths.get(variable, 1) for variable in over])


def _without(scope: Scope, variable: int) -> Scope:
    return tuple(other for other in scope if other != variable)
