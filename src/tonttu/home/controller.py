"""The home's agent, which is the same in a replay and in a closed loop."""

from collections.abc import Callable, Iterable

from tonttu.agent import Agent, Check, Decider, Guard, Hold, Recently, Reflex
from tonttu.core import TonttuError
from tonttu.home.adapting.ahead import Ahead
from tonttu.home.config import Home
from tonttu.home.fallback import Fallback
from tonttu.home.habits.decider import habit_deciders
from tonttu.home.habits.moments import TellingLighting
from tonttu.home.history import OFF
from tonttu.home.lighting.daylight import Daylight
from tonttu.home.lighting.decider import Lighting
from tonttu.home.model import Model
from tonttu.home.occupancy.sensors import sensed_rooms
from tonttu.home.rules.assembly import assemble
from tonttu.home.rules.decider import HOLD_S
from tonttu.home.rules.facts import BELIEFS


def build_agent(
    home: Home,
    model: Model | None,
    *,
    dark_cost: float | None = None,
    shadow: bool = False,
    holds: bool = True,
    deciders: Iterable[Decider] = (),
    checks: Iterable[Check] = (),
    on_fault: Callable[[TonttuError], None] | None = None,
) -> Agent:
    """Return an agent for the home, whose lights start off. `deciders` run beside its own.

    With no model, timers run the lights. Without `holds`, letting people win is left to `checks`.
    In `shadow`, its commands are not carried out. What the lights report is then somebody else's
    doing: it explains the light sensors, but a person's press holds nothing.
    """
    fallback = Fallback(home, model)
    lighting, belief = list[Decider]([fallback]), None
    if model:
        model.check_fits(home)
        dark_cost = home.dark_cost if dark_cost is None else dark_cost
        followed = model.habits_at(dark_cost)
        habits = habit_deciders(home, followed, lambda light: agent.why(light), fallback.timed)
        kind = TellingLighting if habits else Lighting
        learned = kind(home, model, dark_cost)
        lighting, belief = [*lighting, learned, *habits], learned.belief
        if any(room.late_s for room in home.rooms.values()):
            choosy = [light for light, habit in followed.items() if habit.in_use]
            lighting.append(Ahead(home, belief, dark_cost, skip=choosy))
    deciders = list(deciders)
    believed = any(BELIEFS in (decider.inputs or ()) for decider in deciders)
    own, guard = assemble(home, belief, checks=checks, on_fault=on_fault, believed=believed)
    agent: Agent = _agent(home, [*own, *lighting, *deciders], guard, shadow=shadow, holds=holds)
    return agent


def build_timer_agent(home: Home, *, minutes: float) -> Agent:
    """Return the usual motion timers, with the same daylight, holds and guard, to compare with."""
    deciders: list[Decider] = []
    for name, room in home.rooms.items():
        recent = f"Recent motion in {name}"
        deciders.append(Recently(recent, room.motion + room.presence, seconds=60 * minutes))
        deciders += [
            Reflex(light, [recent], lambda state: (state, f"The motion timer is {state}."))
            for light in room.lights
        ]
    own, guard = assemble(home)
    return _agent(home, [*own, *deciders], guard, shadow=False, holds=True)


def _agent(
    home: Home, deciders: list[Decider], guard: Guard, *, shadow: bool, holds: bool
) -> Agent:
    lights = [light for name in sensed_rooms(home) for light in home.rooms[name].lights]
    held = [Hold(lights, seconds=HOLD_S)] if holds and not shadow else []
    return Agent(
        [Daylight(home), *deciders, *held],
        guard,
        initial=dict.fromkeys(lights, OFF),
        shadow=home.outputs if shadow else (),
    )
