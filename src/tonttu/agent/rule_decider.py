"""A rule engine as a decider."""

import io
import math
import sys
from collections import Counter
from collections.abc import Callable, Hashable
from functools import wraps
from os import PathLike
from typing import TYPE_CHECKING, Any, NamedTuple

from tonttu.agent.actions import Action
from tonttu.agent.arguments import duration
from tonttu.agent.loop import Context, Decider
from tonttu.agent.messages import Cause, Event, Reason
from tonttu.agent.rule_facts import MOST_FIRINGS, Mirror, Vocabulary
from tonttu.core import InputError, LimitError, Place, TonttuError

if TYPE_CHECKING:
    from tonttu.core.sexpr import Form
    from tonttu.rules import Fact

_MOST_FAULTS = 100  # For one event.
_FLOOD = 100  # Commands from one rule, or wakings, at one instant.


class _Wish(NamedTuple):
    fact: "Fact"  # The wish stands while this exists, so `logical` can take it back.
    value: Hashable
    reason: Reason
    rule: str
    until: float


class Rules(Decider):
    """Runs rules over the agent's readings, and acts on what they want.

    Rules see `(state NAME VALUE)` and, for one run, `(changed NAME OLD NEW CAUSE)`. They act with
    `want`, `want-for`, `release`, `set`, `call` and `publish`. Among wishes the newest wins.

    >>> from tonttu.agent import Agent, Guard
    >>> rules = Rules('''
    ...     (defrule airing "The air is damp." (state humidity ?h&:(> ?h 70))
    ...       => (set fan on) (enable-timer fan 600))
    ...     (defrule aired (timer-triggered fan) => (set fan off))''')
    >>> agent = Agent([rules], Guard({"fan": None}))
    >>> for command in agent.run([(0, Event("humidity", 85))], until=3600):
    ...     print(command.time, command.value, command.reason)
    0 on The air is damp.
    600.0 off The rule 'aired' fired.

    When a person changes an output, the wishes for it wait for `yield_s`.
    A rule's failure goes to `on_fault` and the other rules go on; without it, it is raised.
    """

    def __init__(
        self,
        text: str = "",
        *,
        vocabulary: Vocabulary | None = None,
        priority: float = 0,
        yield_s: float = 0,
        on_fault: Callable[[TonttuError], None] | None = None,
    ) -> None:
        from tonttu.rules import Engine

        self.vocabulary = vocabulary or Vocabulary()
        self.inputs, self.priority = self.vocabulary.inputs, priority
        self._yield_s, self._on_fault = duration(yield_s), on_fault
        self._begun = False
        self.engine = Engine(
            output=sys.stderr,
            input=io.StringIO(),
            clock=lambda: self._context.now if self._begun else 0,
            max_firings=MOST_FIRINGS,
        )
        self._mirror = Mirror(self.engine, self.vocabulary)
        self._forms: dict[str, Form] = {}  # By the name of the rule.
        self._wishes: dict[tuple[str, str], _Wish] = {}  # By output and source, the newest last.
        self._told: dict[tuple[str, str], _Wish] = {}  # The wishes that the agent knows of.
        self._last: dict[str, Hashable] = {}
        self._yield_until: dict[str, float] = {}
        self._once: list[tuple[str, Hashable, Reason]] = []
        self._wake_at, self._woken_at, self._wakings = math.inf, -math.inf, 0
        for name in ("want", "want-for", "release", "set", "call", "publish"):
            self.define_action(name, getattr(self, "_" + name.replace("-", "_")))
        self.load(text)

    def define_action(self, name: str, action: Callable[..., None]) -> None:
        """Let rules call a function whose `InputError` is then reported as the calling rule's."""

        @wraps(action)
        def placed(*arguments: object) -> None:
            try:
                action(*arguments)
            except InputError as error:
                if firing := self.engine.firing:
                    fault = f"in rule {firing.rule!r}: {error.fault}"
                    raise InputError(fault, self._place(firing.rule)) from None
                raise

        self.engine.define_function(name, placed)

    def load(self, text: str, file: str | PathLike[str] = "<text>") -> None:
        """Add rules, before the agent starts. A rule's comment is the reason for what it does."""
        from tonttu.core.sexpr import Form, read_forms

        self.engine.load(text, file)
        for form in read_forms(text, file):
            if isinstance(form, Form) and form[0] == "defrule":
                self._forms[str(form[1]).rpartition("::")[2]] = form

    def reason(self) -> Reason:
        """Return the reason of the rule that is firing, with "rule NAME" as its source."""
        if (firing := self.engine.firing) is None:
            raise InputError("only a rule's actions can act, and not its conditions")
        text = self.comment(firing.rule) or f"The rule {firing.rule!r} fired."
        return Reason(text, source=f"rule {firing.rule}")

    def comment(self, rule: str) -> str:
        """Return the text in quotes after a rule's name, or "" if it has none."""
        form = self._forms.get(rule.rpartition("::")[2])
        quoted = str(form[2]) if form and form[2][:1] == '"' else ""
        return " ".join(quoted[1:-1].replace('\\"', '"').split())

    def start(self, context: Context) -> None:
        self._context = context
        self.engine.reset()
        self._look_around()

    def _look_around(self) -> None:
        """Take in all readings. No rule fires until the others have started and state is back."""
        context = self._context
        self._mirror.put("", self.vocabulary.constants())
        self._mirror.show_all(context.readings)
        for name, value in context.readings.items():
            if (spoken := self.vocabulary.to_rules(name, value)) is not None:
                self._last[name] = spoken
        context.wake_at(context.now)

    def on_event(self, context: Context, event: Event) -> None:
        name, value, cause = event
        self._mirror.show(name, value)
        if cause is Cause.PERSON and self._yield_s:
            self._yield_until[name] = context.now + self._yield_s
        old, new = self._last.get(name), self.vocabulary.to_rules(name, value)
        if new is not None:
            self._last[name] = new
        if self._begun:
            changed = old is not None and new is not None and old != new
            changed = changed and self.vocabulary.has_changes
            fields = name, old, new, cause.name.lower()
            self._run(self.engine.assert_fact("changed", *fields) if changed else None)

    def on_timer(self, context: Context, key: Hashable) -> None:
        self._wakings = self._wakings + 1 if context.now == self._woken_at else 0
        self._begun, self._woken_at, self._wake_at = True, context.now, math.inf
        self._run(None)

    def _run(self, passing: "Fact | None") -> None:
        self._fire()
        if passing:
            passing.retract()
            self._fire()
        wake_at = min(self.engine.next_due(), self._settle())
        if self._wakings > _FLOOD:  # A timer that sets itself to no time must let time pass.
            wake_at = max(wake_at, self._context.now + 1)
        for once in self._once:
            self._context.send(*once)
        self._once.clear()
        if wake_at != self._wake_at:
            self._wake_at = wake_at
            if wake_at < math.inf:
                self._context.wake_at(wake_at)
            else:
                self._context.cancel()

    def _fire(self) -> None:
        for _ in range(_MOST_FAULTS):
            try:
                if self.engine.run(MOST_FIRINGS) < MOST_FIRINGS:
                    return
                self._stop_runaway()
            except TonttuError as error:
                self._fault(error)

    def _stop_runaway(self) -> None:
        """Disable the rule that would fire next, and drop the flood of commands."""
        counts = Counter(reason.source for *_, reason in self._once)
        self._once = [once for once in self._once if counts[once[2].source] < _FLOOD]
        for rule, _ in self.engine.agenda()[:1]:
            self.engine.disable(rule)
            fault = f"rules fired {MOST_FIRINGS:,} times for one event, so {rule!r} is now off"
            raise LimitError(fault, self._place(rule))

    def _place(self, rule: str) -> Place | None:
        form = self._forms.get(rule.rpartition("::")[2])
        return form.place() if form else None

    def _fault(self, error: TonttuError) -> None:
        if self._on_fault is None:
            raise error
        self._on_fault(error)

    def _settle(self) -> float:
        """Tell the agent which wishes stand now, and return when that may next change."""
        context, next_change = self._context, math.inf
        for key, wish in list(self._wishes.items()):
            if wish.fact.exists and wish.until <= context.now:
                wish.fact.retract()
                next_change = context.now  # Rules may be waiting for the wish to go.
            waits_until = self._yield_until.get(key[0], -math.inf)
            if not wish.fact.exists:
                del self._wishes[key]
            elif waits_until > context.now:
                next_change = min(next_change, wish.until, waits_until)
            else:
                next_change = min(next_change, wish.until)
                if self._told.get(key) is not wish:
                    self._told[key] = wish
                    context.want(key[0], wish.value, wish.reason)
                continue
            if self._told.pop(key, None):
                context.release(*key)
        return next_change

    # What rules can do

    def _want(self, output: str, value: Hashable) -> None:
        self._want_for(math.inf, output, value)

    def _want_for(self, seconds: float, output: str, value: Hashable) -> None:
        if not isinstance(seconds, int | float):
            raise InputError(f"want-for takes the seconds first, not {seconds!r}")
        reason, firing = self.reason(), self.engine.firing
        assert firing
        wanted = self.vocabulary.from_rules(output, value)
        until = self._context.now + duration(seconds)
        key = _named(output), reason.source
        fact = self.engine.assert_fact("wish", output, value, reason.source)
        if (old := self._wishes.pop(key, None)) and old.fact is not fact:
            old.fact.retract()
        self._wishes[key] = _Wish(fact, wanted, reason, firing.rule, until)

    def _release(self, output: str) -> None:
        in_shadow = self._context.in_shadow
        only_shown = in_shadow(output, self.reason().source)  # Then it may change nothing real.
        for key, wish in self._wishes.items():
            if key[0] == output and (in_shadow(*key) or not only_shown):
                wish.fact.retract()

    def _set(self, output: str, value: Hashable) -> None:
        self._once.append(
            (_named(output), self.vocabulary.from_rules(output, value), self.reason())
        )

    def _call(self, output: str, action: str, *data: Hashable) -> None:
        if len(data) % 2:
            raise InputError(f"after the action {action!r}, each key needs a value")
        for item in data:
            if not isinstance(item, str | int | float | tuple | None):
                raise InputError(f"an action's data are text and numbers, not {item!r}")
        pairs = tuple(zip(map(str, data[::2]), data[1::2], strict=True))
        self._once.append((_named(output), Action(str(action), pairs), self.reason()))

    def _publish(self, name: str, value: Hashable) -> None:
        self._context.publish(_named(name), value)

    # Saving

    def save(self) -> dict[str, Any]:
        wishes = [
            {
                "output": output,
                "source": source,
                "fact": wish.fact.index,
                "value": wish.value,
                "reason": wish.reason.text,
                "rule": wish.rule,
                "text": self._text(wish.rule),
                "until": wish.until if wish.until < math.inf else None,
            }
            for (output, source), wish in self._wishes.items()
        ]
        mirrored = self._mirror.facts.items()
        return {
            "engine": self.engine.save() if self._begun else None,
            "readings": {name: [x.index for x in facts.values()] for name, facts in mirrored},
            "yield_until": dict(self._yield_until),
            "wishes": wishes,
        }

    def restore(self, context: Context, saved: dict[str, Any]) -> None:
        """Go on, firing nothing twice. A rule that was edited or removed loses its wishes."""
        try:
            if saved["engine"]:
                self.engine.restore(saved["engine"])
                self._adopt(saved)
        except InputError as error:
            self._fault(InputError(f"the rules start afresh, because {error.fault}"))
        self._look_around()

    def _adopt(self, saved: dict[str, Any]) -> None:
        facts = {fact.index: fact for fact in self.engine.facts()}
        self._mirror = Mirror(self.engine, self.vocabulary)
        for name, indexes in saved["readings"].items():
            self._mirror.adopt(name, [facts[index] for index in indexes if index in facts])
        self._yield_until = dict(saved["yield_until"])
        for wish in saved["wishes"]:
            if (fact := facts.get(wish["fact"])) is None:
                continue
            if wish["text"] != self._text(wish["rule"]):
                fact.retract()
            reason = Reason(wish["reason"], source=wish["source"])
            until = math.inf if wish["until"] is None else wish["until"]
            key = wish["output"], reason.source
            self._wishes[key] = _Wish(fact, wish["value"], reason, wish["rule"], until)

    def _text(self, rule: str) -> str:
        return str(self._forms.get(rule.rpartition("::")[2], ""))


def _named(name: object) -> str:
    if not isinstance(name, str):
        raise InputError(f"a name is needed first, not {name!r}")
    return name
