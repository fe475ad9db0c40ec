"""The live home's logic. Like the agent within it, it has no clock and never waits.

Its caller gives it the time and what the link reports, sends what gathers in `outbox`, and calls
`tick` at `wake_at`. Whatever is in `outbox` is in the store already.
"""

import math
from collections.abc import Hashable, Iterable, Sequence

from tonttu.agent import Agent, Cause, Command, Event, Mode
from tonttu.home.fallback import Fallback
from tonttu.home.history import OFF, ON, UNAVAILABLE
from tonttu.home.history.states import normal_state
from tonttu.home.lighting.decider import Lighting, RoomBelief
from tonttu.home.rules.decider import LETTING_GO
from tonttu.live.groups import Groups
from tonttu.live.holds import YIELD_S, Hold, Holds
from tonttu.live.interlocks import Interlocks
from tonttu.live.link import Call, Change, Entity, Origin
from tonttu.live.notices import Notices
from tonttu.live.outputs import Output
from tonttu.live.overrides import JAMMED, PASSING, Overrides
from tonttu.live.sender import Sender
from tonttu.live.setup import Setup
from tonttu.live.store import Entry, Kind, Store, StoreError

CATCH_UP_S = 12 * 3600  # Long enough to know who went to bed.
_LATE_S = 2  # A timer that is later than this gives only what is still wanted.
_IN_USE = 0.2  # The chance of somebody awake above which a person's hold goes on.
_LONGEST_STATE = 255  # As in Home Assistant.
_PAUSED = "Tonttu is paused."
_OFFLINE = "There is no connection to the home."


class Core:
    """Feeds a home's changes to its agent, with their causes, and turns commands into calls."""

    def __init__(self, store: Store, now: float) -> None:
        self.store, self.now, self.notices = store, now, Notices()
        self.setup: Setup | None = None
        self.outbox: list[Call] = []
        self.entities: dict[str, Entity] = {}
        self.reports: dict[str, Change] = {}  # The latest from every entity.
        self.values: dict[str, str] = {}  # Of each name that the agent reads.
        self.heard = 0
        self.news = False  # An output or a decision has changed since `news` was last cleared.
        self.unsynced = False  # Something confirmed may not be on the disk yet.
        self.fresh_from = 0.0  # What was recorded before this is by another clock.
        self.modes = {name: Mode(mode) for name, mode in store.get("modes", {}).items()}
        self.promoted_at: dict[str, float] = store.get("promoted at", {})
        self.holds = Holds(store.get("holds", {}))
        self.interlocks = Interlocks(self.holds)
        self.sender = Sender(store, self.interlocks, self.values)
        self.ledger = self.sender.ledger
        self._overrides = Overrides(self.holds, self.sender, self.interlocks, self._record_hold)
        self.interlocks.stops["link"] = _OFFLINE
        self.set_paused(store.get("paused", False))
        self._last_name = "\uffff"
        self._agent_wake = math.inf
        self._before_gap: dict[str, str] = store.get("last seen", {})
        if (alive := store.get("alive", now)) > now + 60:
            self.clock_jumped(now, now - alive)

    @property
    def wake_at(self) -> float:
        """When `tick` next has work."""
        return min(self._agent_wake, self.ledger.next_due(), self.holds.next_due())

    @property
    def paused(self) -> bool:
        """Whether the owner has paused everything."""
        return "pause" in self.interlocks.stops

    @property
    def online(self) -> bool:
        """Whether the link is connected."""
        return "link" not in self.interlocks.stops

    def recent_events(self, now: float) -> list[tuple[float, Event]]:
        """Return what a new agent should catch up on."""
        return list(self.store.events(max(now - CATCH_UP_S, self.fresh_from), now))

    def adopt(self, now: float, setup: Setup) -> None:
        """Put a new agent in charge. It takes over the old one's state, and repeats nothing."""
        self.tick(now)
        self.remember()
        now = self.now = max(self.now, now)
        setup.set_modes(self.modes)
        start = max(setup.heard_until, now - CATCH_UP_S, self.fresh_from)
        setup.catch_up(self.store.events(start, now))
        self.setup, self.interlocks.outputs = setup, setup.outputs
        known = dict(self.values)
        self.values.clear()
        for entity, names in setup.names.items():
            for name in names:
                self.values[name] = value = _read(
                    name, self.reports.get(entity), setup.outputs.get(name)
                )
                if known.get(name) != value:
                    self.store.add_event(now, Event(name, value))
        readings = setup.agent.readings  # These lack whatever has long been quiet.
        setup.catch_up((now, Event(*x)) for x in self.values.items() if readings.get(x[0]) != x[1])
        for name, output in setup.outputs.items():
            setup.agent.correct(name, self.sender.heading(output))
        self.news = True
        setup.agent.resume(now, self.store.get("deciders", {}))
        self.step(now)

    def drop_agent(self) -> None:
        """Decide nothing until the next `adopt`."""
        self.setup, self._agent_wake = None, math.inf

    def connected(self, now: float, entities: Sequence[Entity], states: Iterable[Change]) -> None:
        """Take all that the home has. An entity that is not among it is unavailable."""
        self.tick(now)
        self.entities = {entity.id: entity for entity in entities}
        self.interlocks.groups = Groups(entities)
        reports = {entity: Change(entity, UNAVAILABLE) for entity in self.reports}
        reports |= {change.entity: change for change in states}
        for entity in sorted(reports):
            self.changed(now, reports[entity]._replace(origin=Origin.SNAPSHOT))
        self.reports = {x: self.reports[x] for x in self.reports if reports[x].state != UNAVAILABLE}
        if not self.online:
            # A state that is only assumed is no sign that somebody has changed anything.
            guessed = {x for x, report in reports.items() if report.attributes.get("assumed_state")}
            before = {x: value for x, value in self._before_gap.items() if x not in guessed}
            self._overrides.after_gap(self.now, before, self.values)
            self.interlocks.restart(self.now)
            del self.interlocks.stops["link"]
            self.step(now)

    def disconnected(self, now: float) -> None:
        """Take it that nothing is known of the home from now on."""
        if self.online:
            self.interlocks.stops["link"] = _OFFLINE
            self._before_gap = dict(self.values)
            for entity in sorted(self.reports):
                self.changed(now, Change(entity, UNAVAILABLE, Origin.SNAPSHOT))

    def changed(self, now: float, change: Change) -> None:
        """Take a report from any entity."""
        earlier, self.reports[change.entity] = self.reports.get(change.entity), change
        unheard = self.interlocks.unheard
        (unheard.add if change.state == "unknown" else unheard.discard)(change.entity)
        if (setup := self.setup) is None:
            return
        state = self.values.get(change.entity)
        for name in setup.names.get(change.entity, ()):
            output, before = setup.outputs.get(name), self.values[name]
            if (value := _read(name, change, output)) != before:
                now = self._stamp(now, name)
                self.values[name], event = value, Event(name, value)
                if output:
                    event = self._output_changed(setup.agent, output, before, change)
                elif name != change.entity and change.origin is Origin.USER:
                    event = Event(name, value, Cause.PERSON)
                self.heard += 1
                self.store.add_event(now, event._replace(value=value))
                self._run(setup.agent, now, event)
        matters = change.entity in setup.outputs or self.interlocks.groups.holding(change.entity)
        if matters and earlier and state == self.values.get(change.entity):
            self.tick(now)
            self.now = max(self.now, now)
            self._overrides.other_change(self.now, earlier, change)

    def tick(self, now: float) -> None:
        """Do all that is due by `now`, each at its own time unless that is long past."""
        while (due := self.wake_at) <= now:
            self.step(due if now - due <= _LATE_S else now)

    def step(self, now: float) -> None:
        """Look again at everything, at `now`."""
        now = self.now = max(self.now, now)
        self._last_name = "\uffff"
        self.holds.expire(now, self._still_in_use)
        for name, value in self.ledger.fall_due(now):
            self._unanswered(name, value)
        if self.setup:
            self._run(self.setup.agent, now)

    def tell(self, now: float, event: Event) -> None:
        """Give the deciders an event that comes from the owner, and not from a device."""
        if self.setup:
            self._run(self.setup.agent, self._stamp(now, event.name), event)

    def set_mode(self, source: str, mode: Mode) -> None:
        """Change a source's mode. It takes effect at the next `step`."""
        self.modes.pop(source, None)
        since = self.promoted_at.pop(source, self.now)
        if mode is not Mode.SHADOW:
            self.modes[source], self.promoted_at[source] = mode, since
        if self.setup:
            self.setup.set_modes(self.modes)

    def set_paused(self, paused: bool) -> None:
        """Stop sending anything, or go on. It takes effect at the next `step`."""
        self.interlocks.stops.pop("pause", None)
        if paused:
            self.interlocks.stops["pause"] = _PAUSED

    def let_go(self, now: float, source: str = "") -> None:
        """Switch off what would run on for ever once `source`, or by default all, loses control."""
        self.tell(now, Event(LETTING_GO, source))

    def stop(self, now: float) -> None:
        """Let go, hand back the owner's own settings, and then send nothing."""
        self.let_go(now)
        self.interlocks.stops["stop"] = "Tonttu is stopping."
        self.step(now)

    def clock_jumped(self, now: float, by_s: float) -> None:
        """Carry the holds and timers over to the new time. The agent must be adopted anew."""
        self.remember()
        saved = self.store.get("deciders", {})
        for own in saved.values():
            own["timers"] = [[key, due + by_s] for key, due in own["timers"]]
        self.store.put("deciders", saved)
        self.drop_agent()
        self.now = self.fresh_from = now
        self.holds.shift(by_s)
        self.notices.shift(by_s)
        self.ledger.shift(by_s)
        self.interlocks.restart(now)
        self.sender.last.clear()
        way = "forward" if by_s > 0 else "back"
        text = f"The clock jumped {way} by {abs(by_s) / 60:,.0f} min. Holds keep their lengths."
        self.notices.post("clock", "warning", text, now, lasts_s=3600)
        self.note("note", "", "", text)

    def beliefs(self, now: float) -> dict[str, RoomBelief]:
        """Return what is believed of each learned room."""
        lighting = self.setup.decider(Lighting) if self.setup else None
        return lighting.belief(now) if lighting else {}

    def occupied(self, room: str, belief: RoomBelief | None, least: float = 0.5) -> bool:
        """Tell whether somebody is in a room, by its timer if it runs on one."""
        fallback = self.setup.decider(Fallback) if self.setup else None
        if fallback and room in fallback.timed:
            return self.now - fallback.timed[room] < 600
        return belief is not None and belief.awake + belief.asleep >= least

    def note(self, kind: Kind, output: str, value: Hashable, text: str, source: str = "") -> None:
        """Add a line to the timeline."""
        self.news = True
        self.store.add_entry(Entry(self.now, kind, output, str(value), text, source))

    def remember(self) -> None:
        """Put all that must outlast a restart into the store, for its next commit."""
        put = self.store.put
        put("alive", self.now)
        put("modes", self.modes)
        put("promoted at", self.promoted_at)
        put("paused", self.paused)
        put("holds", self.holds.held)
        put("ledger", self.ledger.awaited)
        put("own settings", self.sender.own_settings)
        if self.setup:
            seen = self.values if self.online else self._before_gap
            settled = (x for x in self.setup.outputs if x in seen and x not in self.ledger.awaited)
            put("last seen", {x: seen[x] for x in settled})
            put("deciders", self.setup.agent.save())

    def commit(self, *, events: bool = True) -> None:
        """Write to the store. From a `StoreError` until a commit succeeds, nothing is sent."""
        self.remember()
        try:
            self.store.commit(events=events)
        except StoreError as error:
            self.interlocks.stops["store"] = "The store cannot be written."
            text = f"{error}. Nothing is sent until it can be; free some space on its disk."
            self.notices.post("store", "error", text, self.now)
            raise
        if events and "store" in self.interlocks.stops:
            del self.interlocks.stops["store"]
            self.notices.clear("store")
            self._agent_wake = self.now

    def confirm(self) -> bool:
        """Commit all but sensor events, to be synced soon. Return whether that worked."""
        try:
            self.commit(events=False)
        except StoreError:
            return False
        self.unsynced = True
        return True

    def _stamp(self, now: float, name: str) -> float:
        """Run what is due, and return a time that keeps events in order in the store."""
        now = round(now, 3)
        if self.wake_at < now:
            self.tick(now - 0.0005)
        stamp = max(now, round(self.now, 3))
        if stamp <= self.now and name <= self._last_name and stamp < now + _LATE_S:
            stamp = round(stamp + 0.001, 3)
        self.now, self._last_name = max(self.now, stamp), name
        return self.now

    def _output_changed(self, agent: Agent, output: Output, before: str, change: Change) -> Event:
        name, value = output.name, self.values[output.name]
        self.news = True
        cause = self._overrides.judge(self.now, output, before, value, change.origin)
        if value == JAMMED:
            self.notices.post(f"ignored {name}", "warning", f"{name} is jammed.", self.now)
        elif value != UNAVAILABLE and value not in PASSING:
            self.interlocks.answered(name)
            self.notices.clear(f"ignored {name}")
        if cause is Cause.PERSON:
            self._overrides.take(self.now, output, value)
        elif cause is Cause.AUTOMATION:
            by = self.entities.get(change.by, Entity(change.by))
            self._overrides.give_way(self.now, agent, output, value, by.name or by.id)
        return Event(name, self.sender.told(output), cause)

    def _record_hold(self, output: Output, hold: Hold) -> None:
        self.note("override", output.name, hold.value, str(hold), output.source)
        if hold.holder == "fight":
            text = f"{output.name}: {hold} Disable that, or put this back in shadow."
            self.notices.post(f"fight {output.name}", "warning", text, self.now, lasts_s=YIELD_S)
        self.confirm()

    def _still_in_use(self, name: str) -> bool:
        """Tell whether a person's hold on an output should go on."""
        if not (self.setup and (output := self.setup.outputs.get(name)) and output.room):
            return False
        if output.is_light and (self.values[name], self.setup.agent.wish(name)) == (OFF, ON):
            return True  # The end of a hold is no cause to light a room.
        belief = self.beliefs(self.now).get(output.room)
        return self.occupied(output.room, belief and belief._replace(asleep=0), _IN_USE)

    def _unanswered(self, name: str, value: Hashable) -> None:
        output = self.setup.outputs.get(name) if self.setup else None
        if not (self.setup and output) or output.agrees(value, self.values[name]):
            return
        text = f"{name} did not report {value} within {output.deadline_s:g} s."
        self.note("failed", name, value, text, output.source)
        if self.interlocks.failed(name, self.now) and self.values[name] != JAMMED:
            text = f"{name} ignores commands. Check that it has power and is in range."
            self.notices.post(f"ignored {name}", "warning", text, self.now)
        self.setup.agent.correct(name, self.values[name])

    def _run(self, agent: Agent, now: float, event: Event | None = None) -> None:
        step = agent.step(now, event)
        self._agent_wake = step.wake_at
        for veto in step.vetoes:
            if self.online or not agent.obstacle(veto.command.output):  # A wish will come again.
                self._record("veto", veto.command, veto.why)
        real = []
        for command in step.commands:
            if command.shadow:
                self._record("shadow", command)
            else:
                real.append(command)
        stopped = bool(self.interlocks.stops)  # Then only the owner's own settings are sent.
        if self.sender.own_settings and self.online:
            real += self.sender.hand_back(agent, self.now, everything=stopped)
        if not real or not (calls := self.sender.enter(real)):
            return
        for command in calls:
            self._record("sent", command)
        if self.confirm() or stopped:
            for command in calls:
                self.interlocks.sent(command)
                self.outbox.append(self.interlocks.outputs[command.output].call(command.value))
        else:
            self.store.withdraw(len(calls))
            self.sender.strike_out(real, agent)

    def _record(self, kind: Kind, command: Command, obstacle: str = "") -> None:
        time, name, value, (text, belief, costs, source), *_ = command
        output = self.interlocks.outputs.get(name)
        numbers = {"belief": dict(belief), "costs": dict(costs)} if belief or costs else {}
        source = source or (output.source if output else "")
        self.news = True
        self.store.add_entry(Entry(time, kind, name, str(value), text, source, obstacle, numbers))


def _read(name: str, change: Change | None, output: Output | None) -> str:
    """Return the value of an entity or attribute. What cannot be one counts as unavailable."""
    if change is None or (value := normal_state(change.state)) == UNAVAILABLE:
        return UNAVAILABLE
    if key := name[len(change.entity) + 1 :]:
        value = normal_state(str(change.attributes.get(key)))
    if output and output.is_light and value not in (ON, OFF):
        return UNAVAILABLE
    return value if len(value) <= _LONGEST_STATE and value.isprintable() else UNAVAILABLE
