"""Testing one row, and finding a rule's matches from scratch by nested loops."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from types import MethodType
from typing import TYPE_CHECKING

from tonttu.rules.compiler import Compiler
from tonttu.rules.model import Branch, Expr, Pattern, Step
from tonttu.rules.tables import DEAD, TABLE, TIME, Row, Token

if TYPE_CHECKING:
    from tonttu.rules.runtime import Runtime


class Search:
    """Tests conditions against the facts as they are. A test that fails to run counts as false."""

    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime

    def tester(self, branch: Branch, tests: tuple[Expr, ...]) -> Callable[[Token], bool]:
        """Return what tells whether some of a branch's tests all hold for a token."""
        made = branch.shape.made
        if id(tests) not in made:
            compiler = Compiler(self._runtime, "branch, token")
            compiler.line("c = branch.constants")
            with compiler.block("try:"):
                compiler.line(f"return {compiler.truth(('and', tests))}")
            # The function keeps the tests, so their id stays theirs.
            failed, own = compiler.name(self._runtime.condition_failed), compiler.name(tests)
            compiler.line(f"except Exception as error: return {failed}(error, branch, {own})")
            made[id(tests)] = compiler.function()
        return MethodType(made[id(tests)], branch)

    def passes(self, branch: Branch, tests: tuple[Expr, ...], token: Token) -> bool:
        """Tell whether some of a branch's tests all hold."""
        return not tests or self.tester(branch, tests)(token)

    def accepts(self, branch: Branch, pattern: Pattern, row: Row) -> bool:
        """Tell whether a row passes the tests that a pattern makes on it alone."""
        for column, number in pattern.constants:
            if row[column] != branch.constants[number]:
                return False
        return self.passes(branch, pattern.own, (row,) * (pattern.position + 1))

    def fits(self, branch: Branch, step: Step, token: Token, row: Row) -> bool:
        """Tell whether a row extends a token through a step that has a pattern."""
        pattern = step.pattern
        assert pattern
        return (
            row[TABLE] is pattern.table
            and all(row[column] == token[at][other] for column, at, other in pattern.joins)
            and self.accepts(branch, pattern, row)
            and self.passes(branch, step.tests, (*token[: pattern.position], row))
        )

    def candidates(self, branch: Branch, pattern: Pattern, joined: Iterable[object]) -> list[Row]:
        """Return the rows that have a pattern's constants, and these values in its join columns."""
        return pattern.table.having(pattern.wants(branch, joined))

    def extend(self, branch: Branch, step: Step, token: Token) -> Iterator[Token]:
        """Yield what a token becomes through one step."""
        if pattern := step.pattern:
            joined = [token[position][column] for _, position, column in pattern.joins]
            for row in self.candidates(branch, pattern, joined):
                longer = (*token, row)
                if self.passes(branch, pattern.own, longer) and self.passes(
                    branch, step.tests, longer
                ):
                    yield longer
        elif self.group_holds(branch, step, token) and self.passes(branch, step.tests, token):
            yield token

    def matches(self, branch: Branch, steps: Sequence[Step], token: Token = ()) -> Iterator[Token]:
        """Yield what a token becomes through the steps, the oldest facts first."""
        if not steps:
            yield token
            return
        for longer in self.extend(branch, steps[0], token):
            yield from self.matches(branch, steps[1:], longer)

    def still_holds(self, branch: Branch, token: Token, depth: int | None = None) -> bool:
        """Tell whether a token that passed the first `depth` steps of a pure rule still does."""
        for row in token:
            if row[TIME] > DEAD:
                return False
        position = 0
        for step in branch.shape.steps[:depth]:
            if step.pattern:
                position += 1
            elif not self.group_holds(branch, step, token[:position]):
                return False
        return True

    def group_holds(self, branch: Branch, step: Step, token: Token) -> bool:
        """Tell whether a step's `not` or `exists` holds, if it has one."""
        if not step.group:
            return True
        return (next(self.matches(branch, step.group, token), None) is not None) == step.exists

    def lets_through(self, branch: Branch, step: Step, token: Token, row: Row) -> bool:
        """Tell whether a row's event opened a group of one pattern to a token that is through."""
        assert step.sole
        if not self.fits(branch, step.group[0], token, row):
            return False
        witnesses = self.matches(branch, step.group, token[: step.sole.position])
        return not step.exists or next(witnesses)[-1][TIME] == row[TIME]
