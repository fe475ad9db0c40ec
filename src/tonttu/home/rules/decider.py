"""The decider that runs the household's rules and schedules."""

import logging
import math
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path

from tonttu.agent import Context, Event, Reason, Rules, goal_request
from tonttu.agent.rule_facts import Fields
from tonttu.core import InputError, TonttuError, read_text
from tonttu.home.config import Home
from tonttu.home.history import OFF, ON, UNAVAILABLE
from tonttu.home.history.states import normal_state
from tonttu.home.rules.facts import HomeFacts, schedule_sensor, spoken, symbol
from tonttu.home.rules.files import RuleFile, acting_rules, words_in
from tonttu.home.rules.kinds import FLEETING, PLAIN, kind_of

HOLD_S = 15 * 60  # How long a person's own change stands.
LETTING_GO = "Letting go"  # An event, whose value is the source that loses control, or "" for all.
_RUNNING = ("switch.", "valve.")
_STALE_S = 10 * 60
_SCHEDULES = Path(__file__).with_name("schedules.clp")
_log = logging.getLogger(__name__)


class _RuleFacts(HomeFacts):
    """The home's facts, and what its schedules set."""

    def __init__(self, home: Home, words: Collection[str]) -> None:
        owing = any(span.after for span in home.schedules.values())
        super().__init__(home, {*words, "schedule", *(["state", "changed"] if owing else [])})
        # The outputs are heard in order to yield to a person.
        self.inputs = dict.fromkeys([*self.inputs, *home.outputs, LETTING_GO])

    def facts(self, name: str, value: Hashable, before: Iterable[Fields]) -> Iterable[Fields]:
        # The last state stands through an outage, or each reconnection would fire rules again.
        last = [fact for fact in before if fact[0] == "state"] if value == UNAVAILABLE else []
        return [*last, *super().facts(name, value, before)]

    def constants(self) -> Iterator[Fields]:
        yield from super().constants()
        for name, span in self._home.schedules.items():
            for when, settings in (("tonttu-during", span.during), ("tonttu-after", span.after)):
                for entity, state in settings.items():
                    yield when, symbol(name), entity, spoken(entity, state)


class HouseRules(Rules):
    """The household's rules and schedules. They outrank daylight and all that is learned.

    `sources` gives, by the `Reason.source` of each that can act, the outputs that it names.
    """

    name = "Rules"

    def __init__(
        self,
        home: Home,
        files: list[RuleFile],
        *,
        on_fault: Callable[[TonttuError], None] | None = None,
    ) -> None:
        super().__init__(
            vocabulary=_RuleFacts(home, words_in(files)),
            priority=2,
            yield_s=HOLD_S,
            on_fault=on_fault or _log.warning,
        )
        self._home = home
        self._lights = {light for room in home.rooms.values() for light in room.lights}
        self._schedules = {symbol(name): name for name in home.schedules}
        self.define_action("notify", self._notify)
        self.define_action("tonttu-want-after", self._want_after)
        self._goals = {symbol(name): name for name in home.goals}
        for verb in ("start", "stop"):
            self.define_action(f"{verb}-goal", partial(self._ask_goal, verb))
        for file in files:
            self.load(file.text, file.path)
        self.load(read_text(_SCHEDULES), _SCHEDULES)
        self.sources = {f"rule {name}": named for name, named in acting_rules(files).items()}
        for name, span in home.schedules.items():
            if named := tuple(span.during | span.after):
                self.sources[f"schedule {name}"] = named

    def on_event(self, context: Context, event: Event) -> None:
        if event.name != LETTING_GO:
            super().on_event(context, event)
            return
        for name in self._home.schedules:
            source = f"schedule {name}"
            if event.value in ("", source) and context.readings.get(schedule_sensor(name)) == ON:
                reason = Reason(f"Tonttu will not be there to end {name!r}.", source=source)
                for device in self._left_running(name):
                    if context.value(device) == ON and not context.in_shadow(device, source):
                        context.send(device, OFF, reason)

    def _left_running(self, schedule: str) -> Iterator[str]:
        """Yield the switches and valves that a schedule turns on, and relies on turning off."""
        span = self._home.schedules[schedule]
        for device in span.during:
            both = [normal_state(when.get(device, "")) for when in (span.during, span.after)]
            if both == [ON, OFF] and device.startswith(_RUNNING) and device not in self._lights:
                yield device

    def reason(self) -> Reason:
        firing = self.engine.firing
        if firing and firing.rule in ("tonttu-during", "tonttu-after"):
            name = self._schedules[firing.facts[0][0]]
            how = "is on" if firing.rule == "tonttu-during" else "has ended"
            return Reason(f"The schedule {name!r} {how}.", source=f"schedule {name}")
        return super().reason()

    def _set(self, output: str, value: Hashable) -> None:
        if output in self._lights:  # The lighting would set it back at once.
            self._want_for(HOLD_S, output, value)
        else:
            super()._set(output, value)

    def _want_for(self, seconds: float, output: str, value: Hashable) -> None:
        if not (
            str(output).startswith(FLEETING) and self.vocabulary.from_rules(output, value) == ON
        ):
            super()._want_for(seconds, output, value)
        elif seconds:  # It does not stay on, so a wish would set it off again and again.
            super()._set(output, value)

    def _want_after(self, schedule: Hashable, device: str, state: Hashable) -> None:
        """Want what follows a schedule. It lapses if it is only shown, or could do harm late."""
        home, now = self._home, self._context.now
        value = str(self.vocabulary.from_rules(device, state))
        secures = value in (OFF, "locked") or value.startswith("armed_")
        harmless = secures or kind_of(device, home) == PLAIN
        seconds = math.inf
        if not harmless or self._context.in_shadow(device, self.reason().source):
            end = home.schedules[self._schedules[schedule]].end
            today = datetime.fromtimestamp(now, home.zone).date()
            ends = (datetime.combine(today - timedelta(n), end, home.zone) for n in (0, 1))
            ended = next(time for time in map(datetime.timestamp, ends) if time <= now)
            seconds = max(ended + _STALE_S - now, 0)
        self._want_for(seconds, device, state)

    def _ask_goal(self, verb: str, goal: Hashable) -> None:
        if goal not in self._goals:
            raise InputError(f"there is no goal {goal!r}")
        request = goal_request(self._goals[goal])
        if self._context.in_shadow(request, self.reason().source):
            verb = "show" if verb == "start" else ""
        self._publish(request, verb)
        self._publish(request, "")  # So that the same request is news the next time too.

    def _notify(self, output: str, text: object, *more: object) -> None:
        self._call(output, "send_message", "message", "".join(map(str, (text, *more))))
