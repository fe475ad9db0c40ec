"""A home, its parts and what they learned, put together as an agent."""

from collections import deque
from collections.abc import Iterable, Mapping
from typing import TypeVar

from tonttu.agent import Check, Decider, Event, Mode
from tonttu.core import TonttuError
from tonttu.home.config import Home
from tonttu.home.controller import build_agent
from tonttu.live.lights import Lights, fitting_model
from tonttu.live.outputs import Output, Source, entity_of, room_source
from tonttu.live.parts import Kept, Part

_D = TypeVar("_D", bound=Decider)


def model_key(part: str) -> str:
    """Return the store's key for what a part has learned."""
    return f"model {part}"


class Setup:
    """What a home's parts read, command and decide. Making one is slow, and any thread may."""

    def __init__(self, home: Home, parts: list[Part], kept: Kept, check: Check) -> None:
        self.home = home
        self.outputs: dict[str, Output] = {x.name: x for part in parts for x in part.outputs(home)}
        names = {*home.entity_ids, *self.outputs, *(x for p in parts for x in p.readings(home))}
        self.names: dict[str, list[str]] = {}  # What is read of each entity.
        for name in sorted(names):
            self.names.setdefault(entity_of(name), []).append(name)

        self.model = fitting_model(home, kept(model_key(Lights.name)))
        own = [x for part in parts for x in part.deciders(home, kept(model_key(part.name)), kept)]
        self.faults: deque[TonttuError] = deque(maxlen=10)  # Of rules, and not yet shown.
        self.agent = build_agent(
            home, self.model, deciders=own, checks=[check], holds=False, on_fault=self.faults.append
        )
        self.heard_until = 0.0

        commanded: dict[str, list[str]] = {room_source(name): [] for name in home.rooms}
        for output in self.outputs.values():
            if output.source:
                commanded.setdefault(output.source, []).append(output.name)
        for decider in self.agent.deciders:
            commanded |= getattr(decider, "sources", {})
        self.sources = {name: Source(name, tuple(outputs)) for name, outputs in commanded.items()}
        self.sources |= {source.name: source for part in parts for source in part.sources(home)}

    def set_modes(self, modes: Mapping[str, Mode]) -> None:
        """Give the agent the sources' modes. Whatever has none is in shadow."""
        own = {name: modes.get(output.source, Mode.SHADOW) for name, output in self.outputs.items()}
        self.agent.set_modes({**own, **modes}, other_sources=Mode.SHADOW)

    def catch_up(self, events: Iterable[tuple[float, Event]]) -> None:
        """Let the agent hear recorded events, commanding nothing."""
        heard = [timed for timed in events if entity_of(timed[1].name) in self.names]
        self.agent.catch_up(heard)
        self.heard_until = heard[-1][0] if heard else self.heard_until

    def compile(self, now: float) -> None:
        """Have Numba load or compile its kernels, so that the first event does not wait for it."""
        if self.model and not self.heard_until:
            trial = build_agent(self.home, self.model, shadow=True, on_fault=lambda fault: None)
            trial.step(now, Event(self.model.occupancy.sensors[0].entity_id, "on"))

    def decider(self, kind: type[_D]) -> _D | None:
        """Return the agent's first decider of this class."""
        return next((one for one in self.agent.deciders if isinstance(one, kind)), None)
