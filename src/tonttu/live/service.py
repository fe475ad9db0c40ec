"""What the owner can see and do while a home runs. The page and the command line call this."""

import math
from collections.abc import Collection, Hashable, Mapping
from typing import Any

from tonttu.agent import Cause, Event, Goals, Mode, goal_request
from tonttu.agent.goal_decider import Progress
from tonttu.core import InputError, did_you_mean, read_text
from tonttu.home.history.states import UNAVAILABLE, normal_state
from tonttu.home.occupancy.sensors import sensed_rooms
from tonttu.live import editing
from tonttu.live.explaining import explain, explain_rooms
from tonttu.live.link import Automation, Entity
from tonttu.live.outputs import Source, room_source
from tonttu.live.records import savings
from tonttu.live.runner import Runner
from tonttu.live.store import Entry, StoreError
from tonttu.live.views import Health, Notice, OutputView, RoomView, SavingsView, SourceView

_NO_HOME = "There are no rooms yet. Set them up on the page, or run 'tonttu init'."
_UNLEARNED = (
    "Nothing is learned yet: that needs a day of history. Until then, timers run the rooms."
)
_UNSENSED = "It needs a light, and a motion or presence sensor."


class Service(Runner):
    """A running home. Call it on its event loop.

    Each control returns once its change is on the disk. A `TonttuError` is for the owner to read.
    """

    def health(self) -> Health:
        """Return the connection, the model, and all that the owner should know of."""
        core, now = self.core, self.link.now()
        notices = core.notices.standing(now)
        if self.home is None:
            notices.append(Notice("info", _NO_HOME, now))
        model = core.setup.model if core.setup else None
        return Health(
            ok=all(notice.level != "error" for notice in notices),
            now=now,
            link=self.link.name,
            connected=core.online,
            paused=core.paused,
            learning=self.study.busy,
            learned_at=self.store.get("learned at") if model else None,
            model=model.describe(self.home.dark_cost) if model and self.home else _UNLEARNED,
            events=core.heard,
            store_bytes=self.store.size,
            notices=notices,
        )

    def rooms(self) -> list[RoomView]:
        """Return the rooms, in the order of home.toml."""
        if (home := self.home) is None:
            return []
        core, views = self.core, []
        beliefs, explained = core.beliefs(self.link.now()), explain_rooms(core)
        for name, room in home.rooms.items():
            belief, record = beliefs.get(name), self.study.record(name)
            able = room.lights and name in sensed_rooms(home)
            ready, readiness = record.readiness(home.dark_cost) if able else (False, _UNSENSED)
            views.append(
                RoomView(
                    name=name,
                    source=room_source(name),
                    mode=core.modes.get(room_source(name), Mode.SHADOW),
                    awake=belief.awake if belief else None,
                    asleep=belief.asleep if belief else None,
                    occupied=core.occupied(name, belief),
                    lights=[view for view in explained.get(name, ()) if view.id in room.lights],
                    record=record.view(),
                    ready=ready,
                    readiness=readiness,
                )
            )
        return views

    def sources(self) -> list[SourceView]:
        """Return everything that has a mode."""
        return [
            SourceView(
                name,
                *name.partition(" ")[::2],
                self.core.modes.get(name, Mode.SHADOW),
                outputs,
                self.handover.of(name),
            )
            for name, outputs in (self.core.setup.sources.values() if self.core.setup else ())
        ]

    def outputs(self) -> list[OutputView]:
        """Return everything that may be commanded, each with why it is as it is."""
        return [explain(self.core, name) for name in self.core.interlocks.outputs]

    def timeline(
        self,
        *,
        room: str | None = None,
        kinds: Collection[str] | None = None,
        before: float = math.inf,
        limit: int = 100,
    ) -> list[Entry]:
        """Return entries, newest first. `before` is the `id` of an earlier call's last."""
        outputs = self.core.interlocks.outputs.items()
        own = None if room is None else [name for name, output in outputs if output.room == room]
        return self.store.timeline(outputs=own, kinds=kinds, before=before, limit=limit)

    def savings(self) -> SavingsView:
        """Return the savings so far."""
        records = [self.study.record(name) for name in (self.home.rooms if self.home else ())]
        return savings(records, self.store.get("tariff", ()))

    def entities(self) -> list[Entity]:
        """Return all that the home has, for assigning to rooms."""
        return sorted(self.core.entities.values())

    async def automations(self, source: str) -> list[Automation]:
        """Return the automations that command a source's devices, to offer before promoting it."""
        return await self.handover.rivals(self._source(source).outputs)

    async def set_mode(
        self, source: str, mode: Mode | str, *, disable: Collection[str] | None = None
    ) -> None:
        """Set a source's mode, and `disable` these of its `automations` (None: as before).

        Shadow mode restores them all.
        """
        core = self.core
        self._source(source)
        if mode not in list(Mode):
            raise InputError(f"unknown mode {mode!r}; the modes are {', '.join(Mode)}")
        mode, before = Mode(mode), (core.modes.get(source, Mode.SHADOW), self.handover.of(source))
        disable = () if mode is Mode.SHADOW else before[1] if disable is None else disable
        if new := {*disable} - {*before[1]}:
            for unknown in sorted(new - {rival.id for rival in await self.automations(source)}):
                raise InputError(f"{unknown!r} is no enabled automation of the devices of {source}")
        self.act(core.step)
        if mode is Mode.SHADOW:
            self.act(lambda now: core.let_go(now, source))
        self.handover.assign(source, disable)
        core.set_mode(source, mode)
        core.note("note", "", mode, f"The mode of {source} was set to {mode}.", source)
        try:
            self._flush()
        except StoreError:
            if mode is not Mode.SHADOW:  # Giving control back must work whatever is wrong.
                self.store.withdraw(1)
                core.set_mode(source, before[0])
                self.handover.assign(source, before[1])
            raise
        self.act(core.step)
        await self.confirmed()
        await self.handover.settle()

    async def pause(self, paused: bool = True) -> None:
        """Send nothing and learn nothing until this is called with False."""
        self.set_paused(paused)
        await self.confirmed()

    async def release(self, output: str) -> None:
        """End the hold on an output, whoever has it."""
        if self.core.holds.held.pop(output, None):
            self.core.notices.clear(f"fight {output}")
            self.core.note("note", output, "", "Its hold was ended by the owner.")
            self.act(self.core.step)
            await self.confirmed()

    async def forget(self, start: float, end: float) -> None:
        """Erase what was recorded in a period, and learn again without it."""
        end = min(end, self.link.now())
        if not 0 <= start < end:
            raise InputError("a period to forget must begin in the past, and before it ends")
        self.study.forget(start, end)
        self.core.note("note", "", "", f"{(end - start) / 3600:.1f} hours were forgotten.")
        await self.confirmed()

    async def learn(self) -> None:
        """Start learning, and measuring the rooms, without waiting for the night."""
        self.study.ask()

    async def keep(self, key: str, value: Any) -> None:
        """Store JSON data, such as an answer, for the parts, and make their deciders anew."""
        self.store.put(key, value)
        await self.confirmed()
        await self.reload()

    async def tell(self, name: str, value: Hashable) -> None:
        """Give the deciders an event from the owner, as to start a goal."""
        self.act(lambda now: self.core.tell(now, Event(name, value, Cause.PERSON)))
        await self.confirmed()

    def goals(self) -> dict[str, Progress]:
        """Return how each goal stands."""
        goals = self.core.setup.decider(Goals) if self.core.setup else None
        return goals.progress if goals else {}

    async def start_goal(self, name: str) -> None:
        """Start a goal. Asking for it is a person's latest word, so it ends their earlier holds."""
        source, held = self._source(f"goal {name}"), self.core.holds.held
        if self.core.modes.get(source.name) is Mode.FULL and not self.core.paused:
            for output in source.outputs:
                if output in held and held[output].holder != "fight":
                    del held[output]
        await self.tell(goal_request(name), "start")

    async def stop_goal(self, name: str) -> None:
        """Stop a goal, and free the lights that it keeps."""
        self._source(f"goal {name}")
        await self.tell(goal_request(name), "stop")

    def home_text(self) -> str:
        """Return the text of home.toml, or "" if there is none."""
        return read_text(self.home_path) if self.home_path.exists() else ""

    def state(self, entity: str) -> str:
        """Return any entity's present state."""
        report = self.core.reports.get(entity)
        return normal_state(report.state) if report else UNAVAILABLE

    async def draft_home(self) -> str | None:
        """Return a first home.toml for `save_home`, or None if the link cannot tell the rooms."""
        return await self.link.draft_home()

    async def save_home(self, text: str) -> None:
        """Replace home.toml and apply it. A faulty text is refused with its line and cause."""
        editing.save_home(self.home_path, text)
        await self.reload()

    async def edit_room(
        self, name: str, settings: Mapping[str, Any] | None, *, timezone: str = "UTC"
    ) -> None:
        """Set keys of a room, such as {"motion": [...]}, adding it if it is new. None removes it.

        `timezone` is used only where there is no home.toml yet.
        """
        await self.save_home(editing.with_room(self.home_path, name, settings, timezone))

    async def edit_home(self, settings: Mapping[str, Any]) -> None:
        """Set keys at the top of home.toml, such as {"residents": 2}. None removes a key."""
        await self.save_home(editing.with_settings(self.home_path, settings))

    def _source(self, name: str) -> Source:
        sources = self.core.setup.sources if self.core.setup else {}
        if name not in sources:
            raise InputError(f"there is no {name!r}.{did_you_mean(name, sources)}")
        return sources[name]
