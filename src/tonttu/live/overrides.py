"""Telling who changed a device, from a link's evidence and the ledger, and giving way to them."""

from collections.abc import Callable, Mapping

from tonttu.agent import Agent, Cause, Mode
from tonttu.home.history import ON, UNAVAILABLE
from tonttu.home.history.states import normal_state
from tonttu.live.holds import FIGHT, Hold, Holder, Holds
from tonttu.live.interlocks import Interlocks
from tonttu.live.link import Change, Origin
from tonttu.live.outputs import Output
from tonttu.live.sender import Sender

# A device passes through these on its way to what it was told.
PASSING = {"opening", "closing", "locking", "unlocking", "arming", "disarming", "buffering"}
JAMMED = "jammed"  # A lock that could not do as it was told.
_LOOKS = "brightness", "color_temp_kelvin", "hs_color"


class Overrides:
    """Starts a hold for each change that is somebody else's, and tells `on_hold` of it."""

    def __init__(
        self,
        holds: Holds,
        sender: Sender,
        interlocks: Interlocks,
        on_hold: Callable[[Output, Hold], None],
    ) -> None:
        self._holds, self._sender, self._ledger = holds, sender, sender.ledger
        self._interlocks, self._on_hold = interlocks, on_hold
        self._last_read: dict[str, str] = {}  # Of each output that is unavailable.

    def judge(self, now: float, output: Output, before: str, value: str, origin: Origin) -> Cause:
        """Return the cause of a change, and strike it off the ledger if it was awaited.

        A change that is marked as ours, but that we did not ask for, is a person undoing our own.
        """
        passing = value in PASSING and self._ledger.latest(output.name)
        expected = (
            self._ledger.match(output, value) or passing or self._sender.acting(output, value, now)
        )
        if value == UNAVAILABLE:
            self._last_read[output.name] = before
        elif before == UNAVAILABLE and self._comes_back_changed(output, value):
            return Cause.UNKNOWN if expected or origin is Origin.SNAPSHOT else Cause.PERSON
        if origin is Origin.SNAPSHOT or UNAVAILABLE in (before, value) or value == JAMMED:
            return Cause.UNKNOWN
        if origin is Origin.AUTOMATION:
            return Cause.AUTOMATION
        if origin is Origin.USER:
            return Cause.PERSON
        if expected:
            return Cause.AGENT
        return Cause.UNKNOWN if output.self_acting else Cause.PERSON

    def take(self, now: float, output: Output, value: str, holder: Holder = "person") -> None:
        """Leave an output as a person has set it."""
        self._ledger.clear(output.name)
        self._held(output, self._holds.take(output, holder, value, now))

    def give_way(self, now: float, agent: Agent, output: Output, value: str, by: str) -> None:
        """Leave an output as an automation has set it, if we would otherwise set it back."""
        name, reason = output.name, agent.why(output.name)
        if reason is None or agent.mode(name, reason.source) is Mode.SHADOW:
            return
        if output.agrees(agent.wish(name), value):
            return
        sent = self._sender.last.pop(name, None)
        undoes = bool(sent and now - sent.time < FIGHT[1] and sent.value != value)
        if hold := self._holds.defer(output, value, now, by, undoes=undoes):
            self._held(output, hold)

    def other_change(self, now: float, earlier: Change, change: Change) -> None:
        """Look for a person behind a light's dimming, or a change to a member of a listed group."""
        entity, outputs = change.entity, self._interlocks.outputs
        before, value = normal_state(earlier.state), normal_state(change.state)
        if before != value and entity not in outputs:
            by_hand = self.judge(now, Output(entity), before, value, change.origin) is Cause.PERSON
        else:
            differs = any(earlier.attributes.get(x) != change.attributes.get(x) for x in _LOOKS)
            by_hand = change.origin is Origin.USER and before == value == ON and differs
        if by_hand:
            for name in [entity] if entity in outputs else self._interlocks.groups.holding(entity):
                if name in outputs:
                    self.take(now, outputs[name], value)

    def after_gap(self, now: float, before: Mapping[str, str], after: Mapping[str, str]) -> None:
        """Hold the outputs that were changed while we were not connected."""
        for name, output in self._interlocks.outputs.items():
            earlier, value = before.get(name, UNAVAILABLE), after[name]
            sent, own = self._sender.last.get(name), self._sender.own_settings.get(name)
            arrived = (
                sent and output.agrees(sent.value, value) and not output.agrees(sent.value, earlier)
            )
            ours = arrived or output.agrees(own, value)  # The home's fallback restores that.
            if value == UNAVAILABLE != earlier:
                self._last_read[name] = earlier
            # Bulbs come on by themselves after a power cut.
            doubtful = UNAVAILABLE in (earlier, value) or (output.is_light and value == ON)
            if earlier != value and not (ours or doubtful or output.self_acting):
                self.take(now, output, value, "unseen")

    def _comes_back_changed(self, output: Output, value: str) -> bool:
        """Tell whether a set point that we had moved returns as another, as in a new mode."""
        earlier, sent = self._last_read.pop(output.name, value), self._sender.last.get(output.name)
        own = self._sender.own_settings.get(output.name)
        known = earlier, own, sent and sent.value
        return own is not None and not any(output.agrees(each, value) for each in known)

    def _held(self, output: Output, hold: Hold) -> None:
        self._sender.own_settings.pop(output.name, None)  # What was set is the owner's own now.
        self._on_hold(output, hold)
