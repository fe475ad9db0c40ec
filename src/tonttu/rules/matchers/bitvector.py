"""A bit-vector match net, for rules whose patterns share no variables.

Each distinct pattern has one bit of the state, set while some fact passes it. A rule holds when
the bits that it cares about have the values that it wants, which is two `&` operations.
"""

from itertools import product
from typing import TYPE_CHECKING, NamedTuple

from tonttu.rules.model import Branch, Pattern
from tonttu.rules.tables import TABLE, Row

if TYPE_CHECKING:
    from tonttu.rules.runtime import Runtime


class _Test(NamedTuple):
    bit: int
    branch: Branch  # Any that makes this test.
    pattern: Pattern
    rows: dict[int, Row]  # Those that pass, by id.


class _Masks(NamedTuple):
    set: int  # The bits that must be set.
    clear: int
    bound: list[_Test]  # The tests whose rows make up a token.


class BitVector:
    def __init__(self, runtime: "Runtime") -> None:
        self._agenda, self._search = runtime.agenda, runtime.search
        self._state = 0
        self._tests: dict[object, _Test] = {}
        self._masks: dict[Branch, _Masks] = {}

    @staticmethod
    def accepts(branch: Branch) -> bool:
        """Tell whether each step tests one fact on its own."""
        steps = [inner for step in branch.shape.steps for inner in (step, *step.group)]
        return not any(step.tests or (step.pattern and step.pattern.joins) for step in steps)

    def add(self, branch: Branch) -> None:
        wanted, bound = {True: 0, False: 0}, []
        for join in branch.joins:
            for pattern in join.step.patterns():
                key = join.alpha, pattern.table
                if key not in self._tests:
                    self._tests[key] = _Test(1 << len(self._tests), branch, pattern, {})
                    self._update(self._tests[key], pattern.table.rows(), True)
                wanted[join.step.exists or not join.step.group] |= self._tests[key].bit
                bound += [self._tests[key]] * (not join.step.group)
        self._masks[branch] = _Masks(wanted[True], wanted[False], bound)
        self._report(branch)

    def remove(self, branch: Branch) -> None:
        del self._masks[branch]

    def changed(self, rows: list[Row], asserted: bool) -> None:
        touched = sum(
            test.bit for test in self._tests.values() if self._update(test, rows, asserted)
        )
        for branch, masks in self._masks.items():
            if touched & (masks.set | masks.clear):
                self._report(branch)

    def _update(self, test: _Test, rows: list[Row], asserted: bool) -> bool:
        """Bring a test's rows and its bit up to date, and tell whether its rows changed."""
        before = len(test.rows)
        for row in rows:
            if not asserted:
                test.rows.pop(id(row), None)
            elif row[TABLE] is test.pattern.table and self._search.accepts(
                test.branch, test.pattern, row
            ):
                test.rows[id(row)] = row
        self._state = self._state | test.bit if test.rows else self._state & ~test.bit
        return len(test.rows) != before

    def _report(self, branch: Branch) -> None:
        masks = self._masks[branch]
        holds = self._state & masks.set == masks.set and not self._state & masks.clear
        tokens = product(*(test.rows.values() for test in masks.bound)) if holds else ()
        self._agenda.replace(branch, tokens)
