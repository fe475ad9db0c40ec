"""An engine's state as JSON: its facts, timers, globals and agenda, but not its rules."""

import hashlib
from collections import deque
from collections.abc import Callable
from typing import Any

from tonttu.core import InputError
from tonttu.core.documents import Format
from tonttu.rules.facts import Fact
from tonttu.rules.model import Branch, Match, Rule
from tonttu.rules.runtime import Runtime
from tonttu.rules.tables import FACT, WAY, Token
from tonttu.rules.templates import Fields, Template
from tonttu.rules.values import LEXEMES, NUMBERS, String, Value, flat, single

_MEMORY = "facts", "last_index", "last_symbol", "globals", "goals", "timers", "firings"
_FORMAT = Format("tonttu rules state", [*_MEMORY, "rules", "agenda", "focus", "random"])


def _encoded(value: Value) -> Any:
    if isinstance(value, String):
        return {"string": str(value)}
    if isinstance(value, Fact):
        return {"fact": value.index}
    if isinstance(value, tuple):
        return list(map(_encoded, value))
    if value is not None and value.__class__ not in LEXEMES | NUMBERS:
        raise InputError(f"a {type(value).__name__} cannot be saved, only numbers, text and facts")
    return value


def _digest(rule: Rule) -> str:
    return hashlib.sha256(str(rule.read()).encode(errors="replace")).hexdigest()[:16]


def _identity(branch: Branch, token: Token) -> str:
    """Return a text that names a match in a way that outlasts the process."""
    rule = branch.rule
    number = next(n for n, own in enumerate(rule.branches) if branch in (own, own.basis))
    rows = ",".join(f"{row[FACT].index}.{row[WAY]}" for row in token)
    return f"{rule.full_name} {number} {rows}"


def saved(runtime: Runtime) -> str:
    """Return the state as JSON."""
    memory, modules = runtime.memory, runtime.program.modules.values()
    waiting = [match for module in modules for match in reversed(runtime.agenda.waiting(module))]
    if runtime.agenda.strategy != "depth":
        waiting.sort(key=lambda match: match.serial)
    facts = [
        {
            "index": fact.index,
            "template": [fact.template.module, fact.name, fact.template.ordered],
            "slots": dict(zip(fact.template.numbers, map(_encoded, fact.fields), strict=True)),
            "supports": [_identity(m.branch, m.token) for m in memory.supports.get(fact, ())],
        }
        for fact in sorted(runtime.facts(), key=lambda fact: fact.time)
    ]
    state = {
        "facts": facts,
        "last_index": memory.last_index,
        "last_symbol": runtime.last_symbol,
        "globals": {
            f"{module.name}::{name}": _encoded(variable.value)
            for module in modules
            for (kind, name), variable in module.constructs.items()
            if kind == "defglobal" and variable.rebound
        },
        "goals": _encoded(tuple(runtime.goals.items())),
        "timers": _encoded(tuple(runtime.timers.queue.pending())),
        "firings": {name: list(times) for name, times in runtime.timers.firings.items()},
        "rules": {rule.full_name: [_digest(rule), rule.enabled] for rule in runtime.rules},
        "agenda": [_identity(match.branch, match.token) for match in waiting],
        "focus": [module.name for module in runtime.agenda.focus],
        "random": runtime.rng.getstate(),
    }
    return _FORMAT.text(state)


def restore(runtime: Runtime, text: str) -> None:
    """Replace the state by a saved one. If that cannot be read, nothing changes."""
    with _FORMAT.parse(text) as state, runtime.program.transaction():
        apply = _Restorer(runtime, state).read()
    apply()


class _Restorer:
    def __init__(self, runtime: Runtime, state: dict[str, Any]) -> None:
        self._runtime, self._state = runtime, state
        self._facts: dict[int, Fact] = {}

    def read(self) -> Callable[[], None]:
        """Read everything, and return what puts it in place."""
        runtime, state, program = self._runtime, self._state, self._runtime.program
        facts = [(self._fact(saved["index"]), saved) for saved in state["facts"]]
        for fact, saved in facts:
            fact.template = self._template(*saved["template"])
        fields = [self._fields(fact.template, saved["slots"]) for fact, saved in facts]
        supports = [list(map(str, saved["supports"])) for _, saved in facts]
        values = [
            (program.find("defglobal", name), self._value(value))
            for name, value in state["globals"].items()
            if name.partition("::")[0] in program.modules
        ]
        goals = {self._value(name): self._value(value) for name, value in state["goals"]}
        timers = [(self._value(name), float(due)) for name, due in state["timers"]]
        firings = {name: deque(map(float, times)) for name, times in state["firings"].items()}
        before = {name: (digest, enabled) for name, (digest, enabled) in state["rules"].items()}
        order = {identity: number for number, identity in enumerate(state["agenda"])}
        focus = [program.modules[name] for name in state["focus"] if name in program.modules]
        last = int(state["last_index"]), int(state["last_symbol"])
        chance = (state["random"][0], tuple(state["random"][1]), state["random"][2])
        type(runtime.rng)().setstate(chance)

        def apply() -> None:
            runtime.clear_state()
            for variable, value in values:
                if variable and variable.rebound:
                    variable.value = value
            for (fact, _), slots in zip(facts, fields, strict=True):
                runtime.memory.enter(fact, slots)
            for name, due in timers:
                runtime.timers.set(name, due)
            runtime.goals, runtime.timers.firings = goals, firings
            runtime.memory.last_index = max(last[0], runtime.memory.last_index)
            runtime.last_symbol = last[1]
            self._restore_supports([fact for fact, _ in facts], supports)
            self._restore_agenda(before, order)
            runtime.agenda.focus[:] = focus
            runtime.rng.setstate(chance)

        return apply

    def _restore_supports(self, facts: list[Fact], supports: list[list[str]]) -> None:
        bases = [b.basis for rule in self._runtime.rules for b in rule.branches if b.basis]
        matches = {_identity(b, match.token): match for b in bases for match in b.matches.values()}
        for fact, identities in zip(facts, supports, strict=True):
            for identity in identities:
                if identity in matches and fact.exists:
                    self._runtime.memory.rest_on(fact, matches[identity])

    def _restore_agenda(self, before: dict[str, tuple[str, bool]], order: dict[str, int]) -> None:
        """Keep the activations that were waiting, and all those of new or edited rules."""
        runtime = self._runtime
        known = {r for r in runtime.rules if before.get(r.full_name, ("",))[0] == _digest(r)}
        for rule in known:
            if not before[rule.full_name][1]:
                runtime.disable(rule)
        kept: list[tuple[int, Match]] = []
        for module in runtime.program.modules.values():
            for match in runtime.agenda.take(module):
                number = order.get(_identity(match.branch, match.token))
                if number is not None or match.branch.rule not in known:
                    kept.append((len(order) if number is None else number, match))
        runtime.agenda.activate([match for _, match in sorted(kept, key=lambda pair: pair[0])])

    def _fact(self, index: int) -> Fact:
        if index not in self._facts:
            # What a saved value points at may have been retracted.
            template = Template("retracted", "MAIN", self._runtime.memory)
            self._facts[index] = Fact.detached(template, ((),), int(index))
        return self._facts[index]

    def _template(self, module: str, name: str, ordered: bool) -> Template:
        program = self._runtime.program
        template: Template | None = program.module(module).constructs.get(("deftemplate", name))
        if template is None and ordered:
            template = self._runtime.imply_template(name, program.module(module))
        if template is None or template.ordered != ordered:
            raise InputError(f"the state has {name!r} facts, but the rules do not define them so")
        return template

    def _fields(self, template: Template, slots: dict[str, Any]) -> Fields:
        """Return a fact's fields. A slot that the template has gained gets its default."""
        given = {template.number(name): flat(self._value(value)) for name, value in slots.items()}
        return tuple(
            template.default(n)() if n not in given else given[n] if slot.many else single(given[n])
            for n, slot in enumerate(template.slots)
        )

    def _value(self, saved: Any) -> Value:
        if isinstance(saved, dict):
            return String(saved["string"]) if "string" in saved else self._fact(saved["fact"])
        if isinstance(saved, list):
            return flat(*map(self._value, saved))
        return single(saved)
