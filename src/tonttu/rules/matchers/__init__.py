"""The matchers, and the choice between them for each rule."""

from typing import TYPE_CHECKING, Protocol

from tonttu.rules.compiler import is_block
from tonttu.rules.matchers.bitvector import BitVector
from tonttu.rules.matchers.inplace import InPlace
from tonttu.rules.matchers.lazy import Lazy
from tonttu.rules.matchers.rete import Rete
from tonttu.rules.matchers.treat import Treat
from tonttu.rules.model import Branch, Match, Shape, Step, is_pure
from tonttu.rules.order import Network
from tonttu.rules.tables import TABLE, Row

if TYPE_CHECKING:
    from tonttu.rules.runtime import Runtime

MATCHERS = ("auto", "rete", "treat", "bitvector")


class Eager(Protocol):
    """A matcher that tells the agenda of each match as soon as it comes or goes."""

    def add(self, branch: Branch) -> None: ...
    def remove(self, branch: Branch) -> None: ...
    def changed(self, rows: list[Row], asserted: bool) -> None: ...


def _lacks_facts(steps: tuple[Step, ...]) -> bool:
    for step in steps:  # noqa: SIM110 (a generator would slow the loading of many rules)
        if step.pattern and not step.pattern.table.template.by_index:
            return True
    return False


class Matching:
    """Gives each branch to the preferred matcher if that is exact for it, and else to Rete."""

    def __init__(self, runtime: "Runtime", preferred: str) -> None:
        self._runtime, self._preferred = runtime, preferred
        self._network = Network()
        self._lazy = Lazy(runtime, self._network)
        runtime.memory.changed = self._lazy.changed
        runtime.memory.update = InPlace(runtime, self._lazy).update
        self._eager: dict[type, Eager] = {}
        self._owners: dict[Branch, Eager | Lazy] = {}

    def _is_simple(self, branch: Branch) -> bool:
        """Tell whether a branch's conditions are pure, with one pattern in each group."""
        shape = branch.shape
        if "simple" not in shape.made:
            plain = all(step.sole or not step.group for step in shape.steps)
            witnesses = any(step.exists and step.group[0].tests for step in shape.steps)
            shape.made["simple"] = plain and not witnesses and not is_block(shape.steps)
        return shape.made["simple"] and is_pure(shape.needs)

    def _choose(self, branch: Branch) -> Eager | Lazy:
        kind: type = Rete
        if self._preferred == "auto":
            on_time = branch.is_basis or branch.rule.auto_focus
            if self._runtime.agenda.strategy == "depth" and not on_time and self._is_simple(branch):
                return self._lazy
        elif self._preferred == "treat" and is_pure(branch.shape.needs):
            kind = Treat
        elif self._preferred == "bitvector" and self._is_simple(branch):
            kind = BitVector if BitVector.accepts(branch) else Rete
        if kind not in self._eager:
            self._eager[kind] = kind(self._runtime)
            self._runtime.memory.changed = self._changed
        return self._eager[kind]

    def add(self, branches: list[Branch]) -> None:
        """Start matching branches, and activate them for the facts that there are."""
        if self._runtime.in_passes:
            return
        self._network.waiting += branches
        owners: dict[Shape, Eager | Lazy] = {}  # Rules of one shape declare the same, too.
        with self._runtime.frozen():
            for branch in branches:
                if branch.shape not in owners:
                    owners[branch.shape] = self._choose(branch)
                self._give(branch, owners[branch.shape])
        self._runtime.agenda.settle()
        self.refresh(branches)

    def _give(self, branch: Branch, owner: Eager | Lazy) -> None:
        self._owners[branch], branch.lazy = owner, owner is self._lazy
        self._runtime.memory.version += 1
        if not branch.lazy:
            self._network.link()
            for step in branch.shape.steps:
                for pattern in step.patterns():
                    pattern.table.template.track()
        owner.add(branch)

    def remove(self, branch: Branch) -> None:
        if branch in self._owners:
            self._owners.pop(branch).remove(branch)
            self._network.remove(branch)
            self._runtime.memory.version += 1
            for match in list(branch.matches.values()):
                self._runtime.agenda.remove(branch, match.token)
            self._runtime.agenda.settle()

    def refresh(self, branches: list[Branch]) -> None:
        """Activate the branches afresh for all their matches, fired or not."""
        runtime = self._runtime
        time = runtime.memory.tick()
        matches: list[Match] = []
        for branch in branches:
            if branch.is_basis or not branch.rule.enabled or runtime.in_passes:
                continue
            branch.since, steps = time, branch.shape.steps
            if not branch.lazy:
                for rows, old in branch.matches.items():
                    branch.matches[rows] = Match(branch, old.token)
                    old.waiting = False
                matches += branch.matches.values()
            elif not _lacks_facts(steps):
                matches += [Match(branch, token) for token in runtime.search.matches(branch, steps)]
        if matches:
            self._network.link()
        for match in matches:
            runtime.agenda.claim(match, time)
        runtime.agenda.schedule(matches, time, [], {})

    def review(self, strategy: str | None = None) -> None:
        """Move branches to the matcher that now suits them, and keep the agenda as it is."""
        agenda = self._runtime.agenda
        if not strategy and all(self._choose(b) is owner for b, owner in self._owners.items()):
            return
        self._network.link()
        waiting = [
            m for module in self._runtime.program.modules.values() for m in agenda.take(module)
        ]
        if agenda.strategy != "depth":
            waiting.sort(key=lambda match: match.serial)
        agenda.strategy = strategy or agenda.strategy
        for branch, owner in list(self._owners.items()):
            if (better := self._choose(branch)) is not owner:
                owner.remove(branch)
                branch.matches = {}
                with self._runtime.frozen():
                    self._give(branch, better)
        agenda.settle()
        tokens = [(match.branch, match.token) for match in waiting]
        again = [Match(b, t) if b.lazy else b.matches.get(tuple(map(id, t))) for b, t in tokens]
        agenda.activate([match for match in again if match])

    def _changed(self, rows: list[Row], time: int, asserted: bool) -> None:
        """Match one event, when there are eager matchers as well as the lazy one."""
        if not (rows and rows[0][TABLE].template.is_tracked):
            self._lazy.changed(rows, time, asserted)
            return
        memory, agenda = self._runtime.memory, self._runtime.agenda
        memory.frozen = True
        try:
            for matcher in self._eager.values():
                matcher.changed(rows, asserted)
        finally:
            memory.frozen = False
        if (agenda.fresh or agenda.gone) and (matches := agenda.settle()):
            lazy = self._lazy.collect(rows, time, asserted) if self._lazy.branches else {}
            agenda.schedule(matches, time, rows, lazy)
            if time > agenda.next_tidy:
                agenda.tidy_if_due()
        else:
            self._lazy.changed(rows, time, asserted)
