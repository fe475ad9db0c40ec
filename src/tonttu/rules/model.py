"""What the front end makes of a program, and the rest of the engine works on."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from heapq import heappush
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from tonttu.core import Place
from tonttu.core.sexpr import Form
from tonttu.rules.tables import Table, Token
from tonttu.rules.values import Value

if TYPE_CHECKING:
    from tonttu.rules.facts import Fact
    from tonttu.rules.order import Join

# An expression is a tuple that starts with its kind. `compiler.py` has a method for each kind.
Expr: TypeAlias = tuple[Any, ...]
Constants: TypeAlias = tuple[Value, ...]
Activation: TypeAlias = tuple["Branch", Token]
# What one event activated, perhaps not found yet; its time; and any row without which it is empty.
Entry: TypeAlias = tuple[Iterator[Activation], int, Any]
Heap: TypeAlias = list[tuple[Any, list[Entry]]]  # See `Agenda`.
NEVER = 2**62


@dataclass(eq=False, slots=True)
class Site:
    """The form that a piece of code came from."""

    form: Form


@dataclass(eq=False, slots=True)
class Global:
    """A `defglobal`."""

    name: str
    initial: Callable[[], Value]
    value: Value
    rebound: bool = False  # Whether anything but a reset can change it.


@dataclass(eq=False, slots=True)
class Function:
    """A built-in function, a `deffunction` or a function of the host."""

    name: str
    call: Callable[..., Value]
    least: int = 0
    most: int | None = None
    takes: str = ""  # A letter of `functions.KINDS` for each argument; the last one repeats.
    gives: str = "*"  # Likewise, or "b" for a Python bool.
    pure: bool = True  # Whether its own body depends only on its arguments, and changes nothing.
    needs: "set[Function | Global]" = field(default_factory=set)
    host: bool = False
    takes_engine: bool = False
    permission: str = ""


def is_pure(needs: set[Function | Global]) -> bool:
    """Tell whether code that uses these gives the same result whenever it is run."""
    seen, waiting = set(needs), list(needs)
    while waiting:
        need = waiting.pop()
        if isinstance(need, Global):
            if need.rebound:
                return False
        elif need.pure:
            waiting += need.needs - seen
            seen |= need.needs
        else:
            return False
    return True


class Pattern(NamedTuple):
    """The tests that a pattern makes on a row."""

    table: Table
    position: int  # Of its row in a token.
    constants: tuple[tuple[int, int], ...]  # (column, number of the constant that it equals)
    joins: tuple[tuple[int, int, int], ...]  # (column, position and column that it equals)
    own: tuple[Expr, ...]  # Other tests that read this row alone.
    path: tuple[tuple[Any, tuple[int, ...]], ...]  # Its nodes in CLIPS's pattern network.

    def wants(self, branch: "Branch", joined: Iterable[Value] = ()) -> dict[int, Value]:
        """Return by column the constants, and any values that are given for the joins."""
        wanted = {column: branch.constants[number] for column, number in self.constants}
        if joined:
            wanted.update(zip([join[0] for join in self.joins], joined, strict=True))
        return wanted


class Step(NamedTuple):
    """A pattern, a `not` or `exists` group, or neither; then the tests that follow it."""

    pattern: Pattern | None = None
    group: tuple["Step", ...] = ()
    exists: bool = False
    tests: tuple[Expr, ...] = ()

    @property
    def sole(self) -> Pattern | None:
        """The pattern of a group that has no more than that."""
        return self.group[0].pattern if len(self.group) == 1 else None

    def has(self, tests: tuple[Expr, ...]) -> bool:
        """Tell whether these very tests are the step's, at any depth."""
        own = self.pattern is not None and self.pattern.own is tests
        return own or self.tests is tests or any(step.has(tests) for step in self.group)

    def patterns(self) -> Iterator[Pattern]:
        """Yield the patterns at any depth."""
        if self.pattern:
            yield self.pattern
        for step in self.group:
            yield from step.patterns()


@dataclass(eq=False, slots=True)
class Body:
    """Actions, with the local variables that start as fields of the token."""

    actions: Expr
    fields: dict[int, Expr]
    rebound: set[int]


@dataclass(eq=False)
class Shape:
    """A rule without its constants. Rules that differ only in those share generated code."""

    steps: tuple[Step, ...]
    ends: tuple[int, ...]  # How many constants the steps use, up to and with each one.
    sites: tuple[tuple[Site, ...], ...]  # The conditions that each step came from.
    needs: set[Function | Global]  # What the conditions use.
    complexity: int
    logical: int  # How many of the steps are `logical`.
    body: Body
    made: dict[Any, Any] = field(default_factory=dict)  # Generated code, by what it is for.

    def open_tables(self) -> None:
        """Have the tables that the conditions read kept up to date."""
        for step in self.steps:
            for pattern in step.patterns():
                pattern.table.open()

    def site_of(self, tests: tuple[Expr, ...]) -> Site | None:
        """Return the condition that has these tests."""
        pairs = zip(self.steps, self.sites, strict=False)
        return next((sites[-1] for step, sites in pairs if sites and step.has(tests)), None)


class Level:
    """The entries of one rank in a module's agenda, the newest last."""

    __slots__ = ("heap", "item", "stack")

    def __init__(self, heap: Heap, rank: Any) -> None:
        self.stack: list[Entry] = []
        self.heap, self.item = heap, (rank, self.stack)

    def push(self, entry: Entry) -> None:
        if not self.stack:
            heappush(self.heap, self.item)
        self.stack.append(entry)


@dataclass(eq=False, slots=True)
class Module:
    """A `defmodule`: its constructs by kind and name, and its agenda."""

    name: str
    imports: list[tuple["Module", str | None, frozenset[str] | None]] = field(default_factory=list)
    exports: list[tuple[str | None, frozenset[str] | None]] = field(default_factory=list)
    constructs: dict[tuple[str, str], Any] = field(default_factory=dict)
    heap: Heap = field(default_factory=list)
    levels: dict[int, Level] = field(default_factory=dict)  # By salience.
    claims: dict[tuple[Any, ...], tuple[int, Token]] = field(default_factory=dict)

    def clear_agenda(self) -> None:
        while self.heap:
            self.heap.pop()[1].clear()
        self.claims.clear()


@dataclass(eq=False, slots=True)
class Rule:
    """A `defrule`. It has one branch for each way through its `or` conditions."""

    name: str
    module: Module
    read: Callable[[], Form]  # Gives its text.
    salience: int = 0
    auto_focus: bool = False
    rate: tuple[int, float] | None = None  # At most so many firings in so many seconds.
    branches: list["Branch"] = field(default_factory=list)
    enabled: bool = True
    model: "Rule | None" = None  # The rule whose shapes it shares, if it was not read in full.

    @property
    def full_name(self) -> str:
        return self.name if self.module.name == "MAIN" else f"{self.module.name}::{self.name}"

    @property
    def level(self) -> Level:
        """Where its activations wait under the depth strategy."""
        levels = self.module.levels
        if self.salience not in levels:
            levels[self.salience] = Level(self.module.heap, -self.salience)
        return levels[self.salience]

    def place(self) -> Place:
        return self.read().place()

    def own(self, form: Form) -> Form:
        """Return the part of this rule's text that a form of its shape stands for."""
        pairs = [(self.model.read(), self.read())] if self.model else []
        for theirs, mine in pairs:
            if theirs is form:
                return mine
            twins = zip(theirs, mine, strict=True)
            pairs += [(a, b) for a, b in twins if isinstance(a, Form) and isinstance(b, Form)]
        return form


class Branch:
    """One conjunction of conditions, with the actions that follow."""

    __slots__ = (
        "basis", "constants", "fire", "is_basis", "joins", "lazy", "matches", "rule", "serial",
        "shape", "since",
    )  # fmt: skip
    serial: int
    joins: list["Join"]

    def __init__(self, rule: Rule, shape: Shape, constants: Constants) -> None:
        self.rule, self.shape, self.constants = rule, shape, constants
        self.fire: Callable[[Token, Constants], object] | None = None  # None takes the slow way.
        self.lazy = False
        self.since = 0  # Activations from before this time do not fire.
        self.matches: dict[tuple[int, ...], Match] = {}  # Kept for an eager matcher only.
        self.basis: Branch | None = None  # Its `logical` conditions, matched on their own.
        self.is_basis = False


class Match:
    """A token that satisfies a branch."""

    __slots__ = ("branch", "facts", "holds", "serial", "token", "waiting")
    facts: dict["Fact", None]  # What rests on it, if the branch is a basis.

    def __init__(self, branch: Branch, token: Token) -> None:
        self.branch, self.token = branch, token
        self.holds = self.waiting = True
        self.serial = 0  # Greater for newer activations, where the strategy needs that.
