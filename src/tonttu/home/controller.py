"""The home's agent, which is the same in a replay and in a closed loop."""

from collections.abc import Iterable

from tonttu.agent import Agent, Check, Decider, Hold, Recently, Reflex
from tonttu.home.config import Home
from tonttu.home.history import OFF
from tonttu.home.lighting.daylight import Daylight
from tonttu.home.lighting.decider import Lighting
from tonttu.home.model import Model
from tonttu.home.occupancy.sensors import sensed_rooms
from tonttu.home.rules.assembly import assemble
from tonttu.home.rules.decider import HOLD_S
from tonttu.home.rules.sensors import Belief


def build_agent(
    home: Home,
    model: Model,
    *,
    dark_cost: float | None = None,
    shadow: bool = False,
    deciders: Iterable[Decider] = (),
    checks: Iterable[Check] = (),
) -> Agent:
    """Return an agent for the home, whose lights start off. `deciders` run beside its own.

    In `shadow`, its commands are not carried out. What the lights report is then somebody else's
    doing: it explains the light sensors, but a person's press holds nothing.
    """
    model.check_fits(home)
    lighting = Lighting(home, model, home.dark_cost if dark_cost is None else dark_cost)
    return _agent(home, [lighting, *deciders], lighting.belief, checks, shadow=shadow)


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
    return _agent(home, deciders, None, (), shadow=False)


def _agent(
    home: Home,
    deciders: list[Decider],
    belief: Belief | None,
    checks: Iterable[Check],
    *,
    shadow: bool,
) -> Agent:
    lights = [light for name in sensed_rooms(home) for light in home.rooms[name].lights]
    own, guard = assemble(home, belief, checks=checks)
    return Agent(
        [Daylight(home), *own, *deciders, *([] if shadow else [Hold(lights, seconds=HOLD_S)])],
        guard,
        initial=dict.fromkeys(lights, OFF),
        shadow=home.outputs if shadow else (),
    )
