"""The thermostats, as a part of the running agent."""

from collections.abc import Iterable

from tonttu.agent import Decider
from tonttu.core import InputError
from tonttu.home.config import Home
from tonttu.home.heating.decider import Warming, warm_up
from tonttu.home.heating.learning import learn_heating
from tonttu.home.heating.limits import HOLD_S
from tonttu.home.heating.model import HeatingModel
from tonttu.home.heating.questions import Said, comfort_weights
from tonttu.home.heating.thermostat import Thermostat
from tonttu.home.history import History
from tonttu.live.lights import Lights, fitting_model
from tonttu.live.outputs import Output
from tonttu.live.parts import Kept, Part
from tonttu.live.setup import model_key

ANSWERS = "answers"  # The store's key.
_DEADLINE_S = 600  # A battery valve listens only now and then.
_ROUNDING = 0.45  # Under the half degree by which an owner's settings differ.


def heating_source(room: str) -> str:
    """Return the name under which a room's thermostat has its mode."""
    return f"heating {room}"


def answers(kept: Kept) -> list[Said]:
    """Return the household's answers, from the first on."""
    return [Said(*fields) for fields in (kept(ANSWERS) or {}).get("said", ())]


def stored_model(home: Home, learned: str | None) -> HeatingModel:
    """Return what was learned. With a text that cannot be read, that is nothing until the night."""
    try:
        return HeatingModel.parse(learned, home)
    except InputError:
        return HeatingModel()


class Thermostats(Part):
    """The `[heating]` of home.toml. What it learns is a `HeatingModel`."""

    name = "heating"

    def readings(self, home: Home) -> Iterable[str]:
        if heating := home.heating:
            for zone in heating.rooms.values():
                yield from Thermostat(heating, zone).names

    def outputs(self, home: Home) -> Iterable[Output]:
        return [
            Output(
                zone.set_point,
                heating_source(room),
                room,
                tolerance=_ROUNDING,
                deadline_s=_DEADLINE_S,
                hold_s=HOLD_S,
                hand_back=True,
            )
            for room, zone in (home.heating.rooms.items() if home.heating else ())
        ]

    def learn(self, home: Home, history: History, learned: str | None, kept: Kept) -> str | None:
        if not home.heating:
            return None
        lights, earlier = (
            fitting_model(home, kept(model_key(Lights.name))),
            stored_model(home, learned),
        )
        occupancy = lights.occupancy if lights else None
        weights = comfort_weights(earlier, answers(kept))
        return learn_heating(history, home, occupancy, earlier, weights).model_dump_json()

    def deciders(self, home: Home, learned: str | None, kept: Kept) -> Iterable[Decider]:
        if not (heating := home.heating):
            return []
        model = stored_model(home, learned)
        weights = comfort_weights(model, answers(kept))
        warm_up(model)
        return [Warming(home, heating, x, model.rooms.get(x), weights) for x in heating.rooms]
