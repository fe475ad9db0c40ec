"""TREAT (Miranker, 1987): keep no partial matches, only the conflict set.

A new fact seeds a search through each rule that it can enter. A retracted one takes its matches
out of the conflict set. A fact that a `not` or `exists` reads has its rule searched again.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tonttu.rules.model import Branch
from tonttu.rules.tables import DEAD, TABLE, TIME, Row, Token

if TYPE_CHECKING:
    from tonttu.rules.runtime import Runtime


class Treat:
    def __init__(self, runtime: "Runtime") -> None:
        self._agenda, self._search = runtime.agenda, runtime.search
        self._branches: list[Branch] = []

    def add(self, branch: Branch) -> None:
        self._branches.append(branch)
        self._search_again(branch)

    def remove(self, branch: Branch) -> None:
        self._branches.remove(branch)

    def changed(self, rows: list[Row], asserted: bool) -> None:
        tables = {row[TABLE] for row in rows}
        for branch in self._branches:
            groups = [step for step in branch.shape.steps if step.group]
            if any(pattern.table in tables for step in groups for pattern in step.patterns()):
                self._search_again(branch)
            elif asserted:
                for token in self._seeded(branch, rows):
                    if tuple(map(id, token)) not in branch.matches:
                        self._agenda.add(branch, token)
            else:
                for match in list(branch.matches.values()):
                    if any(row[TIME] > DEAD for row in match.token):
                        self._agenda.remove(branch, match.token)

    def _seeded(self, branch: Branch, rows: list[Row]) -> Iterator[Token]:
        """Yield the matches that hold one of the rows, once for each place that they hold one."""
        search, steps = self._search, branch.shape.steps
        for depth, step in enumerate(steps):
            for row in rows:
                pattern = step.pattern
                if pattern and pattern.table is row[TABLE] and search.accepts(branch, pattern, row):
                    for left in search.matches(branch, steps[:depth]):
                        if search.fits(branch, step, left, row):
                            yield from search.matches(branch, steps[depth + 1 :], (*left, row))

    def _search_again(self, branch: Branch) -> None:
        self._agenda.replace(branch, self._search.matches(branch, branch.shape.steps))
