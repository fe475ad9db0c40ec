"""Backward chaining: what could be derived, found without firing a rule or changing a fact.

A rule that asserts a fact is read as a Horn clause. A goal is a pattern with some values known.
It is unified with the facts that rules assert, which gives the goals of their conditions. Answers
are tabled by goal, and a goal is tried again when one that it uses gains an answer, so left
recursion and cycles end. A `not` is decided by solving its goals to the end first.
"""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from tonttu.core import InputError, Limit
from tonttu.core.sexpr import read_forms
from tonttu.rules.compiler import Compiler, is_block
from tonttu.rules.errors import explained
from tonttu.rules.facts import Fact
from tonttu.rules.language.conditions import read_conditions
from tonttu.rules.model import Branch, Expr, Pattern, Rule, Step, is_pure
from tonttu.rules.runtime import Runtime
from tonttu.rules.search import Search
from tonttu.rules.tables import FIRST_SLOT, Row, Table, Token
from tonttu.rules.templates import Fields, Template
from tonttu.rules.values import ATOM, Value, to_python

TRIES = Limit("steps in one query", 1_000_000, "its rules may derive facts without end")
_Wanted = dict[int, Value]  # By column.


@dataclass(eq=False)
class _Goal:
    table: Table
    wanted: _Wanted
    rows: list[Row]
    known: set[Fields] = field(default_factory=set)
    users: dict["_Goal", None] = field(default_factory=dict)


@dataclass(eq=False)
class _Clause:
    branch: Branch
    slots: tuple[tuple[Expr, ...], ...]  # Of the fact that it asserts.
    fields: Callable[..., Fields]


@dataclass
class _Work:
    """What the solvers of one query share."""

    clauses: dict[Template, list[_Clause]]
    solved: dict[Any, _Goal] = field(default_factory=dict)
    negations: set[Any] = field(default_factory=set)  # Those being decided.
    tries: int = 0


def _is_plain(expr: Any) -> bool:
    """Tell whether working out an expression changes nothing."""
    if expr.__class__ is not tuple or not expr or expr[0] == "value":
        return True
    if expr[0] in ("assert", "modify") or (expr[0] == "call" and not is_pure({expr[1]})):
        return False
    return all(map(_is_plain, expr))


def _clauses(runtime: Runtime, branch: Branch) -> Iterable[tuple[Template, _Clause]]:
    """Yield a clause for each fact that a rule is sure to assert, from plain values."""
    body = branch.shape.body
    earlier: list[Expr] = []
    actions = deque(action for action, _ in body.actions[1])
    while actions:
        action = actions.popleft()
        if action[0] == "do":
            actions.extendleft(inner for inner, _ in reversed(action[1]))
        elif action[0] == "assert" and _is_plain(action[2]):
            compiler = Compiler(runtime, "token, c", body)
            for bind in earlier:
                compiler.run(bind)
            compiler.line(f"return {compiler.fields_of(action[1], action[2])}")
            yield action[1], _Clause(branch, action[2], compiler.function())
        elif action[0] == "bind" and _is_plain(action):
            earlier.append(action)
        elif action[0] == "bind" or (action[0] != "print" and is_block(action)):
            return


def _unify(clause: _Clause, goal: _Goal) -> dict[int, _Wanted] | None:
    """Return the values that a goal gives to a clause's patterns, or None if they clash."""
    branch, template = clause.branch, goal.table.template
    heads = {FIRST_SLOT + n: clause.slots[n][0] for n, s in enumerate(template.slots) if not s.many}
    column, body = FIRST_SLOT + len(template.slots), branch.shape.body
    fields = {("local", n): field for n, field in body.fields.items() if n not in body.rebound}
    for slot, cuts in goal.table.layout:
        exprs = [fields.get(expr, expr) for expr in clause.slots[slot]]
        singles = all(x[0] == "const" or (x[0] == "field" and not x[3]) for x in exprs)
        if singles and cuts == "1" * len(exprs):
            heads |= dict(enumerate(exprs, column))
        column += len(cuts)
    patterns = [step.pattern for step in branch.shape.steps if step.pattern]
    bound: dict[int, _Wanted] = {}
    for column, value in goal.wanted.items():
        head = heads.get(column, ("unknown",))
        head = fields.get(head, head)
        if head[0] == "const" and branch.constants[head[1]] != value:
            return None
        at = head[1:3] if head[0] == "field" and not head[3] else None
        while at:
            bound.setdefault(at[0], {})[at[1]] = value
            at = next((join[1:] for join in patterns[at[0]].joins if join[0] == at[1]), None)
    return bound


class _Solver(Search):
    """A search in which a pattern matches what can be derived, as well as what is there."""

    def __init__(self, runtime: Runtime, work: _Work) -> None:
        super().__init__(runtime)
        self._work = work
        self._goals: dict[Any, _Goal] = {}
        self._queue: dict[_Goal, None] = {}
        self._user: _Goal | None = None
        self._bound: dict[int, _Wanted] = {}

    def solve(self, branch: Branch, steps: tuple[Step, ...], token: Token = ()) -> list[Token]:
        while True:
            self._user, self._bound = None, {}
            tokens = list(self.matches(branch, steps, token))
            if not self._queue:
                self._work.solved |= self._goals
                return tokens
            while self._queue:
                self._try(self._queue.popitem()[0])

    def _try(self, goal: _Goal) -> None:
        template = goal.table.template
        for clause in self._work.clauses[template]:
            bound, branch = _unify(clause, goal), clause.branch
            if bound is None:
                continue
            self._user, self._bound = goal, bound
            for token in list(self.matches(branch, branch.shape.steps)):
                self._count(1)
                try:
                    fields = clause.fields(token, branch.constants)
                except Exception as error:
                    raise explained(error, branch.rule) from error.__cause__
                template.relist()
                if fields not in goal.known and fields not in template.by_fields:
                    goal.known.add(fields)
                    for row in goal.table.rows_of(Fact.detached(template, fields), fields, 0):
                        if all(row[column] == value for column, value in goal.wanted.items()):
                            goal.rows.append(row)
                            self._queue |= goal.users

    def _count(self, steps: int) -> None:
        self._work.tries += steps
        TRIES.check(self._work.tries)

    def candidates(self, branch: Branch, pattern: Pattern, joined: Iterable[object]) -> list[Row]:
        wanted = self._bound.get(pattern.position, {}) | pattern.wants(branch, joined)
        table = pattern.table
        if table.template not in self._work.clauses:
            return table.having(wanted)
        key = table, frozenset(wanted.items())
        if key in self._work.solved:
            return self._work.solved[key].rows
        if key not in self._goals:
            self._count(5)
            self._goals[key] = _Goal(table, wanted, list(table.having(wanted)))
            self._queue[self._goals[key]] = None
        if self._user:
            self._goals[key].users[self._user] = None
        return self._goals[key].rows

    def group_holds(self, branch: Branch, step: Step, token: Token) -> bool:
        if not step.group:
            return True
        if step.exists:
            bound, self._bound = self._bound, {}
            holds = super().group_holds(branch, step, token)
            self._bound = bound
            return holds
        key = id(step), branch, tuple(tuple(row[FIRST_SLOT:]) for row in token)
        if key in self._work.negations:
            fault = f"rule {branch.rule.full_name!r} depends on the absence of what it derives"
            raise InputError(f"{fault}, so the query has no one answer", branch.rule.place())
        self._work.negations.add(key)
        found = _Solver(self._runtime, self._work).solve(branch, step.group, token)
        self._work.negations.remove(key)
        return not found


def answers(runtime: Runtime, text: str) -> list[dict[str, Any]]:
    """Return each distinct way to bind the variables of some conditions so that they hold."""
    top = read_forms(text, "<query>", atom=ATOM)
    with runtime.program.transaction():
        ways = read_conditions(runtime, top, 0, len(top))
    work, query = _Work({}), Rule("query", runtime.program.current, lambda: top)
    for rule in runtime.rules:
        for branch in rule.branches if rule.enabled else ():
            for template, clause in _clauses(runtime, branch):
                work.clauses.setdefault(template, []).append(clause)
    found: dict[tuple[tuple[str, Value], ...], None] = {}
    for scope, shape in ways:
        shape.open_tables()
        try:
            with runtime.frozen():
                branch = Branch(query, shape, tuple(scope.constants))
                tokens = _Solver(runtime, work).solve(branch, shape.steps)
        except RecursionError as error:
            raise explained(error, None) from None
        runtime.raise_fault()
        for token in tokens:
            found[tuple((name, token[f[1]][f[2]]) for name, f in scope.fields.items())] = None
    return [{name: to_python(value) for name, value in binding} for binding in found]
