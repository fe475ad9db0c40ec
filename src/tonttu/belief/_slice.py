"""Exact inference in one step of a dynamic network, by variable elimination in logarithms.

The order is chosen once, and becomes a *program* of sums over tables in one flat array. Run
backward, the same program shares out a posterior over its result among all the tables. That gives
every marginal, and the smoothed belief about the step before.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonttu.belief._products import kernel
from tonttu.belief._sensors import logarithms
from tonttu.belief.bayes import Floats
from tonttu.networks import Variable, previous
from tonttu.networks.evidence import check_width
from tonttu.networks.triangulation import eliminate, entries

Program = NDArray[np.int64]

_WIDTH = 2**26
_WAY_OUT = "carry fewer variables from step to step, or use a ParticleFilter"


class _Table(NamedTuple):
    axes: tuple[str, ...]
    start: int


class Slice:
    """Maps the joint belief about `before`, and evidence, to the joint belief about `after`.

    Evidence is a log likelihood for each state of each variable, in order. `options` has the number
    of each decision's.
    """

    def __init__(
        self,
        variables: Mapping[str, Variable],
        before: Sequence[str],
        after: Sequence[str],
        options: Mapping[str, int],
    ) -> None:
        free = {name: len(node.states) for name, node in variables.items()}
        free |= {previous(name): free[name] for name in before}
        self._sizes, self._end = {**free, **options}, 0
        tables = [self._table(tuple(map(previous, before)))]
        self._prior = slice(0, self._end)
        tables += [self._table((name,)) for name in variables]
        self._evidence = slice(self._prior.stop, self._end)
        tables += [self._table((*node.parents, node.name)) for node in variables.values()]
        fixed = slice(self._evidence.stop, self._end)

        names, sizes = list(free), tuple(free.values())
        number = {name: at for at, name in enumerate(names)}
        groups = [*(table.axes for table in tables), after]
        scopes = tuple(tuple(sorted(number[n] for n in axes if n in free)) for axes in groups)
        check_width(entries(scopes[-1], sizes), _WIDTH, _WAY_OUT)
        order, _ = eliminate(scopes, sizes, tuple(int(name in after) for name in names))
        order = [(variable, scope) for variable, scope in order if names[variable] not in after]
        needed = [*(scope for _, scope in order), scopes[0], scopes[-1]]
        check_width(sum(entries(scope, sizes) for scope in needed), _WIDTH, _WAY_OUT)

        self._sums: list[tuple[_Table, str | None, list[_Table]]] = []
        for variable, scope in order:
            name = names[variable]
            result = self._table(tuple(names[other] for other in scope if other != variable))
            self._sums.append((result, name, [table for table in tables if name in table.axes]))
            tables = [*(table for table in tables if name not in table.axes), result]
        self._sums.append((joint := self._table(tuple(after)), None, tables))
        self._joint = slice(joint.start, self._end)
        self._logs = np.empty(self._end)
        self._logs[fixed] = logarithms(
            np.concatenate([v.table.ravel() for v in variables.values()])
        )
        self._programs: dict[tuple[int, ...], tuple[Program, Program]] = {}
        self._terms, self._places = np.empty(max(sizes)), np.empty(3 * len(names) + 64, np.int64)

    def joint(
        self, prior: Floats, evidence: Floats, choices: Mapping[str, int]
    ) -> tuple[Floats, float]:
        """Return the log of the belief about `after`, and the log probability of the evidence."""
        self._logs[self._prior], self._logs[self._evidence] = prior, evidence
        _run(*self._program(choices), self._logs, self._logs[:0], self._terms, self._places)
        joint = self._logs[self._joint].copy()
        return joint, _normalise(joint)

    def share_out(self, posterior: Floats, choices: Mapping[str, int]) -> tuple[Floats, Floats]:
        """Given a belief about the last `joint`, return that of `before`, and all marginals."""
        shares = np.zeros(len(self._logs))
        shares[self._joint] = posterior
        _run(*self._program(choices), self._logs, shares, self._terms, self._places)
        return shares[self._prior], shares[self._evidence]

    def _table(self, axes: tuple[str, ...]) -> _Table:
        table = _Table(axes, self._end)
        self._end += math.prod(self._sizes[name] for name in axes)
        return table

    def _program(self, choices: Mapping[str, int]) -> tuple[Program, Program]:
        """Return the program for an action, and where each of its sums begins.

        A sum is: its result's start, its numbers of terms, tables and axes, the axes' lengths, and
        for each table its start and its strides along the terms and along each axis.
        """
        if (key := tuple(choices.values())) not in self._programs:
            words: list[int] = []
            starts = []
            for result, summed, tables in self._sums:
                starts.append(len(words))
                words += [result.start, self._sizes.get(summed or "", 1), len(tables)]
                words += [len(result.axes), *(self._sizes[name] for name in result.axes)]
                for table in tables:
                    strides: dict[str | None, int] = {}
                    stride = 1
                    for name in reversed(table.axes):
                        strides[name], stride = stride, stride * self._sizes[name]
                    chosen = sum(strides.get(name, 0) * index for name, index in choices.items())
                    words += [table.start + chosen]
                    words += [strides.get(name, 0) for name in (summed, *result.axes)]
            if len(self._programs) >= 1024:
                self._programs.clear()
            self._programs[key] = np.array(words, np.int64), np.array(starts, np.int64)
        return self._programs[key]


@kernel
def _run(
    program: Program, starts: Program, logs: Floats, shares: Floats, terms: Floats, places: Program
) -> None:
    """Run the sums forward into `logs`, or backward into `shares` unless that is empty."""
    is_backward = len(shares) > 0
    for turn in range(len(starts)):
        words = program[starts[len(starts) - 1 - turn if is_backward else turn] :]
        result, count, tables, axes = words[0], words[1], words[2], words[3]
        lengths, layouts, width = words[4:], words[4 + axes :], 2 + axes
        digits, size = places[tables:], 1
        for table in range(tables):
            places[table] = layouts[table * width]
        for axis in range(axes):
            digits[axis], size = 0, size * lengths[axis]

        for entry in range(result, result + size):
            peak = -math.inf
            for term in range(count):
                log = 0.0
                for table in range(tables):
                    log += logs[places[table] + term * layouts[table * width + 1]]
                terms[term], peak = log, log if log > peak else peak
            if not is_backward:
                total = 0.0
                for term in range(count):
                    gap = terms[term] - peak
                    total += 1.0 if gap == 0 else math.exp(gap) if gap > -40 else 0.0
                logs[entry] = peak + math.log(total) if total > 1 else peak
            elif shares[entry] > 0:
                for term in range(count):
                    share = shares[entry] * math.exp(terms[term] - logs[entry])
                    for table in range(tables):
                        shares[places[table] + term * layouts[table * width + 1]] += share

            for axis in range(axes - 1, -1, -1):
                move = 1 if digits[axis] + 1 < lengths[axis] else -digits[axis]
                digits[axis] += move
                for table in range(tables):
                    places[table] += move * layouts[table * width + 2 + axis]
                if move == 1:
                    break


@kernel
def _normalise(logs: Floats) -> float:
    """Make these the logarithms of a distribution, and return that of their old sum."""
    peak, total = -math.inf, 0.0
    for log in logs:
        peak = log if log > peak else peak
    if peak == -math.inf:
        return peak
    for log in logs:
        total += math.exp(log - peak)
    for entry in range(len(logs)):
        logs[entry] = (logs[entry] - peak) - math.log(total)
    return peak + math.log(total)
