"""Hard limits written as rules."""

import io
import sys
from collections.abc import Hashable, Mapping

from tonttu.agent.actions import Action
from tonttu.agent.messages import Command, Veto
from tonttu.agent.rule_facts import MOST_FIRINGS, Mirror, Vocabulary

_COMMAND = "(deftemplate command (slot output) (slot value) (slot action) (slot decider))"


class RuleCheck:
    """A check for a `Guard`. Its rules see a `command` fact, and stop it with `(veto TEXT...)`.

    A command has an `output`, a `decider`, and either a `value` or an `action`; the other is nil.
    An action's data are the facts `(data KEY VALUE)`. The engine is this check's own, so no
    decider can change it.

    >>> from tonttu.agent import Guard, Reason
    >>> check = RuleCheck('''
    ...     (defrule ceiling (command (output heater) (value on)) (state celsius ?t&:(> ?t 26))
    ...       => (veto "It is " ?t " degrees already."))''')
    >>> guard = Guard({"heater": None}, checks=[check])
    >>> guard.review(Command(0, "heater", "on", Reason("Cold."), "Dial"), {"celsius": 28}).why
    'It is 28 degrees already.'
    """

    def __init__(self, text: str = "", *, vocabulary: Vocabulary | None = None) -> None:
        from tonttu.rules import Engine

        self._vocabulary = vocabulary or Vocabulary()
        self._now = 0.0
        self._whys: list[str] = []
        self._mirror: Mirror | None = None
        self.engine = Engine(
            output=sys.stderr,
            input=io.StringIO(),
            clock=lambda: self._now,
            max_firings=MOST_FIRINGS,
        )
        self.engine.define_function("veto", self._veto)
        self.engine.load(_COMMAND)
        self.engine.load(text)

    def __call__(self, command: Command, readings: Mapping[str, Hashable]) -> Veto | None:
        engine, self._now = self.engine, command.time
        output, value, decider = command.output, command.value, command.decider
        # After a failure all is matched anew, or a condition that had failed would count as false.
        mirror, self._mirror = self._mirror or self._reset(), None
        mirror.show_all(readings)
        self._whys.clear()
        if isinstance(value, Action):
            facts = [engine.assert_fact("data", *pair) for pair in value.data]
            slots: dict[str, Hashable] = {"action": value.name}
        else:
            spoken = self._vocabulary.to_rules(output, value)
            facts, slots = [], {"value": value if spoken is None else spoken}
        facts.append(engine.assert_fact("command", output=output, decider=decider, **slots))
        engine.run()
        for fact in facts:
            fact.retract()
        self._mirror = mirror
        return Veto(command, self._whys[0]) if self._whys else None

    def _reset(self) -> Mirror:
        self.engine.reset()
        mirror = Mirror(self.engine, self._vocabulary)
        mirror.put("", self._vocabulary.constants())
        return mirror

    def _veto(self, why: object, *more: object) -> None:
        self._whys.append("".join(map(str, (why, *more))))
