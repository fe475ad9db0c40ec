"""The parts of an engine put together: loading, resetting, and the cycle that fires rules."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from heapq import heappop
from os import PathLike
from typing import Any

from tonttu.core import InputError, Limit, LimitError, did_you_mean
from tonttu.core.sexpr import Form, read_forms
from tonttu.rules import commands, functions
from tonttu.rules.agenda import ALIASES, STRATEGIES, Agenda, describe
from tonttu.rules.collector import Hold
from tonttu.rules.compiler import compiled
from tonttu.rules.errors import explained
from tonttu.rules.facts import Fact, Memory
from tonttu.rules.functions import BUILT_IN, KINDS
from tonttu.rules.language.constructs import Loader
from tonttu.rules.language.data import Datum
from tonttu.rules.language.expressions import Scope
from tonttu.rules.language.program import Program, fault
from tonttu.rules.language.special import SPECIAL
from tonttu.rules.matchers import Matching
from tonttu.rules.model import NEVER, Body, Branch, Expr, Function, Module, Rule
from tonttu.rules.search import Search
from tonttu.rules.streams import Streams
from tonttu.rules.tables import Token
from tonttu.rules.templates import Template
from tonttu.rules.timers import NO_CLOCK, Timers
from tonttu.rules.values import ATOM, NUMBERS, Value, from_python, to_python


@dataclass(frozen=True, slots=True)
class Options:
    """What `Engine` was given."""

    streams: Streams
    clock: Callable[[], float] | None
    seed: int
    strategy: str
    matcher: str
    allow: frozenset[str]
    max_firings: int


def strategy_named(name: str) -> str:
    if name not in (*STRATEGIES, *ALIASES):
        hint = did_you_mean(name, [*STRATEGIES, *ALIASES])
        raise InputError(f"there is no strategy {name!r}.{hint or ' Try depth.'}")
    return ALIASES.get(name, name)


class Runtime:
    def __init__(self, options: Options) -> None:
        self.options, self.streams = options, options.streams
        self.in_passes = options.strategy == "pass"
        self.turns = Limit("turns of one loop", 10 * options.max_firings, "raise max_firings")
        self.rng = random.Random(options.seed)
        self.program, self.memory = Program(), Memory()
        self.timers = Timers(self.memory, options.clock)
        self.agenda, self.search = Agenda(self, options.strategy), Search(self)
        self.matching = Matching(self, options.matcher)
        self._main_heap = self.program.main.heap
        self.rules: dict[Rule, None] = {}
        self.goals: dict[Value, Value] = {}
        self.last_symbol = 0
        self.collector = Hold()
        self.watching_rules = False
        self.running = self.halted = False
        self.interrupted = False  # The cycle must look again at the focus and the agenda.
        self._fault: Exception | None = None

    # Loading

    @contextmanager
    def loading(self) -> Iterator[Loader]:
        """Define constructs all together, or on an error none of them."""
        loader, program = Loader(self), self.program
        current = program.current
        with program.transaction():
            yield loader
            if self.options.clock is None and (limited := [r for r in loader.rules if r.rate]):
                raise InputError(NO_CLOCK, limited[0].place())
            for shape in dict.fromkeys([b.shape for rule in loader.rules for b in rule.branches]):
                shape.open_tables()
        if self.running:
            program.current = current
        self._review()
        replaced = set(loader.replaced)
        for rule in replaced & self.rules.keys():
            self.remove_rule(rule)
        self._install([rule for rule in loader.rules if rule not in replaced])

    def _install(self, rules: list[Rule]) -> None:
        self.rules.update(dict.fromkeys(rules))
        branches = []
        for rule in rules:
            for branch in rule.branches:
                shape = branch.shape
                if shape.logical and not self.in_passes:
                    count = shape.logical
                    basis = replace(
                        shape, steps=shape.steps[:count], ends=shape.ends[:count], made={}
                    )
                    branch.basis = Branch(rule, basis, branch.constants)
                    branch.basis.is_basis = True
                branches += [branch, branch.basis] if branch.basis else [branch]
        if branches:
            self.matching.add(branches)

    def remove_rule(self, rule: Rule) -> None:
        self.disable(rule)
        del self.rules[rule]
        for branch in rule.branches:
            self.matching.remove(branch)
            if branch.basis:
                self.matching.remove(branch.basis)
        self.memory.unsupported.clear()  # As in CLIPS, what rested on the rule stays for good.

    def _review(self) -> None:
        if self.program.unsettled:
            self.program.unsettled = False
            self.matching.review()

    def imply_template(self, name: str, module: Module | None = None) -> Template:
        """Return the template for ordered facts of a name that has none."""
        if name == self.timers.template.name:
            return self.timers.template
        module = module or self.program.current
        template = Template(name, module.name, self.memory)
        self.program.put(module.constructs, ("deftemplate", name), template)
        return template

    def templates(self) -> list[Template]:
        return [*self.program.all("deftemplate"), self.timers.template]

    def facts(self) -> list[Fact]:
        facts = [fact for template in self.templates() for fact in template.by_index.values()]
        return sorted(facts, key=lambda fact: fact.index)

    def find_function(self, name: str) -> Function | None:
        found: Function | None = self.program.find("deffunction", name)
        return found or self.program.host.get(name) or BUILT_IN.get(name)

    def function(self, name: str, trusted: bool) -> Function:
        """Return a function, unless it is unknown or not allowed."""
        function = self.find_function(name)
        if function is None:
            if name in commands.REFUSED:
                raise InputError(f"{name!r} is not supported: {commands.REFUSED[name]}")
            hint = self.program.hint("deffunction", name, *self.program.host, *BUILT_IN, *SPECIAL)
            raise InputError(f"there is no function {name!r}.{hint}")
        needed = function.permission
        if needed and needed not in self.options.allow and not (trusted and name in commands.OWN):
            raise InputError(f"{name!r} is off unless the caller allows {needed!r}")
        return function

    # Evaluating

    def prepare(self, form: Form, index: int, *, trusted: bool = False) -> Callable[[], Value]:
        """Return what evaluates one item of a form, outside any rule."""
        if index >= len(form):
            raise fault("a value is needed here", form, index)
        scope = Scope(self, trusted=trusted)
        actions = scope.actions(form, index, index + 1)
        expr = actions[1][0][0]
        if expr[0] == "value":
            return lambda: expr[1]
        body = scope.body(actions)
        self._review()
        return self._guarded(body)

    def _guarded(self, body: Body) -> Callable[[], Value]:
        function = compiled(self, "", body, gives=True)

        def evaluate() -> Value:
            try:
                return function()
            except Exception as error:
                raise explained(error, None) from error.__cause__

        return evaluate

    def evaluate(self, form: Form, index: int) -> Value:
        return self.prepare(form, index)()

    def eval(self, text: str, file: str | PathLike[str], *, trusted: bool) -> Value:
        """Evaluate each expression of a text, and return the value of the last."""
        top, value = read_forms(text, file, atom=ATOM), None
        for index in range(len(top)):
            with self.program.transaction():
                evaluate = self.prepare(top, index, trusted=trusted)
            value = evaluate()
        return value

    def assert_all(self, facts: Sequence[Datum | Body]) -> None:
        with Hold():
            for fact in facts:
                self.memory.add(*fact) if isinstance(fact, Datum) else self._guarded(fact)()

    def apply(self, function: Function, args: Sequence[Value]) -> Value:
        """Call a function with arguments that could not be checked when they were read."""
        functions.check_count(function, len(args))
        if function.host:
            return from_python(function.call(*map(to_python, args)))
        for kind, arg in zip(functions.kinds_of(function, len(args)), args, strict=False):
            if kind != "*" and arg.__class__ not in KINDS[kind][0]:
                functions.refuse(function, kind, arg)
        result = function.call(self, *args) if function.takes_engine else function.call(*args)
        return from_python(result) if function.gives == "b" else result

    def draw(self, weights: Sequence[Value]) -> int:
        """Return the number of one of the weights, with a chance in proportion to it."""
        if not all(w.__class__ in NUMBERS and w >= 0 for w in weights) or not sum(weights):
            raise InputError("weights are numbers, with none below 0 and one above")
        return self.rng.choices(range(len(weights)), weights)[0]

    def condition_failed(self, error: Exception, branch: Branch, tests: tuple[Expr, ...]) -> bool:
        """Keep an error in a condition for `run` to raise, and return the condition's value."""
        if self._fault is None:
            self._fault = explained(error, branch.rule, branch.shape.site_of(tests))
        self.interrupted = True
        return False

    def raise_fault(self) -> None:
        error, self._fault = self._fault, None
        if error:
            raise error

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Test conditions, which may not change the facts."""
        before, self.memory.frozen = self.memory.frozen, True
        try:
            yield
        finally:
            self.memory.frozen = before

    # Running

    def clear_state(self) -> None:
        """Go back to no facts, no timers, the globals' first values and every rule enabled."""
        memory, program = self.memory, self.program
        for rule in self.rules:
            self.disable(rule)
        for fact in self.facts():
            memory.remove(fact)
        for module in program.modules.values():
            module.clear_agenda()
        memory.last_index, memory.support, self._fault = 0, None, None
        self.timers.clear()
        self.goals.clear()
        self.agenda.focus[:] = [program.main]
        self.interrupted, program.current = True, program.main
        for variable in program.all("defglobal"):
            variable.value = variable.initial()
        for rule in self.rules:
            rule.enabled = True
        self.matching.refresh([branch for rule in self.rules for branch in rule.branches])

    def reset(self) -> None:
        self.clear_state()
        for deffacts in self.program.all("deffacts"):
            self.assert_all(deffacts.facts)

    def disable(self, rule: Rule) -> None:
        rule.enabled = False
        for branch in rule.branches:
            branch.since = NEVER

    def enable(self, rule: Rule) -> None:
        if not rule.enabled:
            rule.enabled = True
            self.matching.refresh(rule.branches)

    def set_strategy(self, name: str) -> None:
        name = strategy_named(name)
        if (name == "pass") != self.in_passes:
            raise InputError("the strategy 'pass' is chosen when the engine is made, and stays")
        if name != self.agenda.strategy:
            self.matching.review(name)

    def watch(self, item: str, on: bool) -> None:
        if item not in ("facts", "rules", "all"):
            raise InputError(f"{item!r} cannot be watched, only facts, rules or all")
        if item != "rules":
            self.memory.watcher = self._show_change if on else None
            self.memory.version += 1
        if item != "facts":
            self.watching_rules = on
            for rule in self.rules:
                for branch in rule.branches:
                    branch.fire = None

    def _show_change(self, arrow: str, fact: Fact) -> None:
        self.streams.write("t", f"{arrow} f-{fact.index:<5} {fact}\n")

    def run(self, limit: int | None) -> int:
        """Fire rules until none is left, or `limit` of them have fired."""
        if self.running or limit == 0:
            return 0
        if self.timers.in_use:
            self.timers.trigger_due()
        elif not (
            self._main_heap or self.agenda.focus or self._fault or self.halted or self.in_passes
        ):
            return 0
        most = self.options.max_firings if limit is None else limit
        memory, focus = self.memory, self.agenda.focus
        if not focus:
            focus.append(self.program.main)
        fired = 0
        self.running, self.halted = True, False
        try:
            if self.in_passes:
                return self._run_pass(most)
            while self._fault is None:
                module = self.program.current = focus[-1]
                heap, self.interrupted = module.heap, False
                while heap:
                    stack = heap[0][1]
                    entry = stack[-1]
                    for activation in entry[0]:
                        branch, token = memory.origin = activation
                        if branch.fire:
                            branch.fire(token, branch.constants)
                        elif not self._fire_slowly(branch, token, fired):
                            continue
                        fired += 1
                        if self.interrupted or fired == most or heap[0][1][-1] is not entry:
                            break
                    else:
                        del stack[-1]
                        if not stack:
                            heappop(heap)
                        continue
                    if self.interrupted or fired == most:
                        break
                else:
                    if module.claims:
                        module.claims.clear()
                    focus.pop()
                if not focus or fired == most or self.halted:
                    break
            if fired == most and limit is None:
                self._refuse_endless(fired)
        except Exception as error:
            raise explained(error, memory.origin and memory.origin[0].rule) from error.__cause__
        finally:
            self.running, memory.origin = False, None
            if self.collector.held:
                self.collector.release()
        if self._fault:
            self.raise_fault()
        return fired

    def _refuse_endless(self, fired: int) -> None:
        assert self.memory.origin
        rule = self.memory.origin[0].rule
        text = f"rules were still firing after {fired:,} firings, the last being {rule.name!r}"
        raise LimitError(f"{text}; if that is meant, give the run a higher limit", rule.place())

    def _run_pass(self, most: int) -> int:
        """Fire each rule that is true when its turn comes, once, from the top."""
        fired = 0
        for rule in list(self.rules):
            for branch in rule.branches if rule.enabled else ():
                with self.frozen():
                    token = next(self.search.matches(branch, branch.shape.steps), None)
                self.raise_fault()
                if token is not None:
                    self.memory.origin = branch, token
                    fired += self._fire_slowly(branch, token, fired)
                    break
            if fired == most or self.halted:
                break
        return fired

    def _fire_slowly(self, branch: Branch, token: Token, fired: int) -> bool:
        """Fire a rule that is new, watched, logical or limited in rate. Tell whether it fired."""
        rule, shape, memory = branch.rule, branch.shape, self.memory
        if not self.timers.admit(rule):
            return False
        fire: Callable[..., Any] | None = shape.made.get("fire")
        if fire is None:
            fire = shape.made["fire"] = compiled(self, "token, c", shape.body, gives=False)
        if self.watching_rules:
            self.streams.write("t", f"FIRE {fired + 1:4} {describe(branch, token)}\n")
        elif not (rule.rate or branch.basis):
            branch.fire = fire
        if branch.basis:
            count = sum(step.pattern is not None for step in branch.basis.shape.steps)
            memory.support = branch.basis.matches[tuple(map(id, token[:count]))]
        try:
            fire(token, branch.constants)
        finally:
            memory.support = None
        return True
