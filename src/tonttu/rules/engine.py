"""The engine as its host sees it."""

import dataclasses
import inspect
import re
from collections.abc import Callable, Iterable
from os import PathLike
from typing import IO, Any, NamedTuple, TypeVar

from tonttu.core import InputError, did_you_mean
from tonttu.rules import backward, explain, python, saving
from tonttu.rules.collector import Hold
from tonttu.rules.commands import PERMISSIONS
from tonttu.rules.facts import Fact
from tonttu.rules.language.data import read_fact_file, read_source
from tonttu.rules.language.special import SPECIAL
from tonttu.rules.matchers import MATCHERS
from tonttu.rules.model import Function, Global
from tonttu.rules.runtime import Options, Runtime, strategy_named
from tonttu.rules.streams import Streams
from tonttu.rules.tables import FACT
from tonttu.rules.templates import Template
from tonttu.rules.values import ATOM, from_python, to_python

_PATH = re.compile(r"[^\n;()]+\.(clp|per)")
_Action = TypeVar("_Action", bound=Callable[..., object])
_Kind = TypeVar("_Kind", bound=type)


class Activation(NamedTuple):
    """A rule that is ready to fire, with the facts that its patterns matched."""

    rule: str
    facts: tuple[Fact, ...]


class Engine:
    """Runs rules written in CLIPS's language or in Python.

    >>> engine = Engine()
    >>> engine.load('(defrule greet (guest ?name) => (println "Hello, " ?name))')
    >>> _ = engine.assert_fact("guest", "Aino")
    >>> engine.run()
    Hello, Aino
    1

    `printout` writes to `output` and `read` reads from `input`, which default to the standard
    streams. `clock` gives the time in seconds, for timers and rate limits. `allow` may name
    "files", "shell" and "python". `max_firings` stops a `run` that has no limit of its own.
    """

    def __init__(
        self,
        *,
        output: IO[str] | None = None,
        input: IO[str] | None = None,
        clock: Callable[[], float] | None = None,
        seed: int = 0,
        strategy: str = "depth",
        matcher: str = "auto",
        allow: Iterable[str] = (),
        max_firings: int = 2_000_000,
    ) -> None:
        allowed = frozenset([allow] if isinstance(allow, str) else allow)
        _choose("matcher", matcher, MATCHERS)
        for permission in allowed:
            _choose("permission", permission, PERMISSIONS)
        _check_count("max_firings", max_firings, 1)
        streams, strategy = Streams(output, input), strategy_named(strategy)
        self._runtime = Runtime(
            Options(streams, clock, seed, strategy, matcher, allowed, max_firings)
        )

    def define_function(
        self, name: str, function: Callable[..., Any], *, pure: bool = False
    ) -> None:
        """Let rules call a Python function. Define it before loading the rules that do.

        `pure` promises that its result depends on its arguments alone and that it changes nothing,
        which lets conditions that call it be matched lazily.
        """
        if not (isinstance(name, str) and callable(function)):
            raise InputError("define_function takes a name, and then the function")
        if name in SPECIAL:
            raise InputError(f"{name!r} is part of the language, so it cannot be defined")
        python.refuse_deferred(function)
        least, most = _arity(function)
        program = self._runtime.program
        if name in program.host:
            program.update(program.host[name], call=function, least=least, most=most, pure=pure)
            self._runtime.matching.review()
        else:
            program.host[name] = Function(name, function, least, most, pure=pure, host=True)

    def define_template(self, kind: _Kind) -> _Kind:
        """Make a dataclass a template of the same name, for CLIPS text to use, and return it."""
        python.template_for(self._runtime, kind)
        return kind

    def rule(
        self,
        *conditions: python.Condition,
        name: str | None = None,
        salience: int = 0,
        rate_limit: tuple[int, float] | None = None,
        pure: bool = False,
    ) -> Callable[[_Action], _Action]:
        """Return a decorator that makes a function the action of a rule.

        The function's parameters name the variables that it wants. `rate_limit` is the most firings
        and the seconds that they are counted over. `pure` is as for `define_function`, and is a
        promise about the tests.
        """
        python.refuse_bare(conditions)

        def define(action: _Action) -> _Action:
            title, options = name or getattr(action, "__name__", ""), (salience, rate_limit, pure)
            python.define_rule(self._runtime, title, conditions, action, *options)
            return action

        return define

    def load(self, text: str, file: str | PathLike[str] = "<text>") -> None:
        """Define the constructs in a text: all of them, or after an error none. `file` names it."""
        if not isinstance(text, str) or _PATH.fullmatch(text):
            raise InputError("load takes the text of a program; load_file takes a path")
        with Hold(), self._runtime.loading() as loader:
            loader.read(text, file)

    def load_file(self, *paths: str | PathLike[str]) -> None:
        """Define the constructs in some files: all of them, or after an error none."""
        with Hold(), self._runtime.loading() as loader:
            for path in paths:
                loader.read(read_source(path), path)

    def load_facts(self, text: str, file: str | PathLike[str] = "<text>") -> None:
        """Assert the facts in a text, such as `(guest (name Aino)) (door open)`."""
        self._runtime.assert_all(read_fact_file(self._runtime, text, file))

    def reset(self) -> None:
        """Retract every fact, stop the timers, enable every rule, and assert the `deffacts`."""
        self._runtime.reset()

    def run(self, limit: int | None = None) -> int:
        """Trigger the timers that are due, then fire rules, at most `limit`. Return how many."""
        if limit is not None:
            _check_count("limit", limit, 0)
        return self._runtime.run(limit)

    def eval(self, text: str) -> Any:
        """Return the value of an expression, such as `(+ 1 2)` or `(load-facts "guests.fct")`."""
        return to_python(self._runtime.eval(text, "<eval>", trusted=True))

    def assert_fact(self, template: object, /, *fields: object, **slots: object) -> Fact:
        """Assert a fact and return its handle, or that of the equal fact that is there already.

        An ordered fact takes its fields in order, and a template's fact takes slots by name. A
        dataclass instance is copied.
        """
        runtime = self._runtime
        if not isinstance(template, str):
            if fields or slots or isinstance(template, type):
                raise InputError("assert a template's name with values, or a dataclass instance")
            instance: Any = template
            template = python.template_for(runtime, type(instance)).name
            slots = {f.name: getattr(instance, f.name) for f in dataclasses.fields(instance)}
        kind: Template | None = runtime.program.find_anywhere("deftemplate", template)
        if kind is None:
            if not re.fullmatch(ATOM, template):
                raise InputError(f"{template!r} cannot name a fact; load_facts takes facts as text")
            kind = runtime.program.need("deftemplate", template) if slots else None
            kind = kind or runtime.imply_template(template, runtime.program.main)
        if slots if kind.ordered else fields:
            how = "its fields in order" if kind.ordered else "its slots by name"
            raise InputError(f"a {kind.name!r} fact takes {how}")
        fact = runtime.memory.add(
            kind, (from_python(fields),) if kind.ordered else kind.admit(slots)
        )
        if fact is None:
            raise InputError("the logical conditions of the firing rule no longer hold")
        return fact

    def modify(self, fact: Fact, /, **slots: object) -> Fact:
        """The same as `fact.modify`."""
        return _handle(fact).modify(**slots)

    def retract(self, fact: Fact) -> None:
        """The same as `fact.retract`."""
        _handle(fact).retract()

    def facts(self, template: str | type | None = None) -> list[Fact]:
        """Return all the facts, or those of one template, in the order of their indexes."""
        if template is None:
            return self._runtime.facts()
        if isinstance(template, type):
            template = python.template_for(self._runtime, template).name
        if template == self._runtime.timers.template.name:
            return list(self._runtime.timers.template.by_index.values())
        return list(self._runtime.program.need("deftemplate", template).by_index.values())

    def rules(self) -> list[str]:
        """Return the names of the rules. Outside MAIN, a name is `MODULE::name`."""
        return [rule.full_name for rule in self._runtime.rules]

    @property
    def firing(self) -> Activation | None:
        """The rule that is firing, for a function that it calls to ask about."""
        origin = self._runtime.memory.origin
        return origin and Activation(origin[0].rule.full_name, tuple(r[FACT] for r in origin[1]))

    @property
    def halted(self) -> bool:
        """Whether `(halt)` or `(exit)` ended the last run."""
        return self._runtime.halted

    def agenda(self, module: str = "MAIN") -> list[Activation]:
        """Return a module's activations, the next to fire first."""
        waiting = self._runtime.agenda.waiting(self._runtime.program.module(module))
        return [
            Activation(m.branch.rule.full_name, tuple(r[FACT] for r in m.token)) for m in waiting
        ]

    def query(self, conditions: str) -> list[dict[str, Any]]:
        """Return the variables' values for each way that conditions hold or could be derived.

        This chains backward through the rules that assert facts, and changes nothing.
        """
        return backward.answers(self._runtime, conditions)

    def why(self, fact: Fact) -> explain.Derivation:
        """Return the rule and the facts that a fact came from, and what those came from."""
        return explain.derivation(self._runtime, _handle(fact), set())

    def why_not(self, rule: str) -> explain.Obstacle:
        """Return the first condition of a rule that fails, or what else keeps it from firing."""
        return explain.obstacle(self._runtime, self._runtime.program.need("defrule", rule))

    def enable(self, rule: str) -> None:
        """Let a disabled rule fire again, for all that it matches now."""
        self._runtime.enable(self._runtime.program.need("defrule", rule))

    def disable(self, rule: str) -> None:
        """Keep a rule from firing, until it is enabled or the engine is reset."""
        self._runtime.disable(self._runtime.program.need("defrule", rule))

    def get_global(self, name: str) -> Any:
        """Return the value of `?*name*`."""
        return to_python(self._global(name).value)

    def set_global(self, name: str, value: object) -> None:
        """Set `?*name*`. As in CLIPS, conditions that have been tested are not tested again."""
        variable = self._global(name)
        if not variable.rebound:
            variable.rebound = True
            self._runtime.matching.review()
        variable.value = from_python(value)

    def _global(self, name: str) -> Global:
        bare = name[2:-1] if name.startswith("?*") and name.endswith("*") else name
        variable: Global = self._runtime.program.need("defglobal", bare)
        return variable

    @property
    def strategy(self) -> str:
        """How the next activation is chosen among those of the highest salience."""
        return self._runtime.agenda.strategy

    @strategy.setter
    def strategy(self, name: str) -> None:
        self._runtime.set_strategy(name)

    def watch(self, item: str = "all", *, on: bool = True) -> None:
        """Write each change of "facts", each firing of "rules", or "all", to the output."""
        self._runtime.watch(item, on)

    def enable_timer(self, name: str | int, seconds: float) -> None:
        """Start or restart a timer. When it is due, `run` asserts `(timer-triggered name)`."""
        self._runtime.timers.enable(from_python(name), seconds)

    def disable_timer(self, name: str | int) -> None:
        """Stop a timer, and retract its fact."""
        self._runtime.timers.disable(from_python(name))

    def next_due(self) -> float:
        """Return when by the clock the next timer falls due, or infinity if none is running."""
        return self._runtime.timers.queue.next_due()

    def save(self) -> str:
        """Return the facts, timers, globals and agenda as JSON, for `restore`."""
        return saving.saved(self._runtime)

    def restore(self, state: str) -> None:
        """Go on from a saved state, with the rules that are loaded now.

        What had fired does not fire again, unless its rule has been edited since.
        """
        saving.restore(self._runtime, state)


def _handle(fact: object) -> Fact:
    if not isinstance(fact, Fact):
        raise InputError(f"a Fact is needed, as assert_fact and facts give, not {fact!r}")
    return fact


def _choose(what: str, name: str, choices: tuple[str, ...]) -> None:
    if name not in choices:
        hint = did_you_mean(name, choices) or f" There are {', '.join(choices)}."
        raise InputError(f"there is no {what} {name!r}.{hint}")


def _check_count(name: str, count: int, least: int) -> None:
    if not hasattr(count, "__index__") or count < least:
        raise InputError(f"{name} is a whole number of at least {least}, not {count!r}")


def _arity(function: Callable[..., Any]) -> tuple[int, int | None]:
    """Return the least and the most arguments that a function takes in order."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # Some built-in functions do not say.
        return 0, None
    ordered = [p for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
    endless = any(p.kind is p.VAR_POSITIONAL for p in parameters)
    return sum(p.default is p.empty for p in ordered), None if endless else len(ordered)
