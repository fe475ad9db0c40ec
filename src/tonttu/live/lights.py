"""The parts that every home has: its lights, and the devices that its rules command."""

from collections.abc import Iterable

from tonttu.agent import Context, Decider, Event, Reason
from tonttu.core import InputError
from tonttu.home.config import Home
from tonttu.home.hindsight import Hindsight, Usage
from tonttu.home.history import OFF, History
from tonttu.home.model import Model, learn
from tonttu.home.model_file import model_text, parse_model
from tonttu.home.occupancy.past import Past
from tonttu.home.occupancy.sensors import sensed_rooms, sensors_of
from tonttu.home.replay import replay
from tonttu.home.rules.decider import HOLD_S
from tonttu.home.rules.kinds import FLEETING, PRESSED
from tonttu.live.outputs import Output, room_source
from tonttu.live.parts import Kept, Part

TRIAL_S = 2 * 86_400  # The recent days, on which a new model must do as well as the old.
_LEAST_DAYS = 1
_SELF_ACTING = ("vacuum.", "lawn_mower.", "notify.", "todo.", *FLEETING)


class Devices(Part):
    """The `[devices]` of home.toml. Each follows the mode of the rule or goal that commands it."""

    name = "devices"

    def outputs(self, home: Home) -> Iterable[Output]:
        return [
            Output(
                name,
                room=device.room,
                deadline_s=60,
                hold_s=HOLD_S,
                self_acting=name.startswith(_SELF_ACTING),
                pressed=name.startswith(PRESSED),
            )
            for name, device in home.devices.items()
        ]


class Lights(Part):
    """The rooms' lights. What it learns is the home's `Model`."""

    name = "lights"

    def outputs(self, home: Home) -> Iterable[Output]:
        return [
            Output(light, room_source(name), name, hold_s=HOLD_S, is_light=True)
            for name, room in home.rooms.items()
            for light in room.lights
        ]

    def learn(self, home: Home, history: History, learned: str | None, kept: Kept) -> str | None:
        if not (rooms := sensed_rooms(home)):
            return None
        past = Past(history, sensors_of(home, rooms), home)
        days = past.days
        if days < _LEAST_DAYS:
            return None
        if (old := fitting_model(home, learned)) is None:
            return model_text(learn(history, home))
        # It counts from the last movement, so that a trial never falls in a holiday.
        cut = past.stretches[-1, 1] - min(TRIAL_S, days * 86_400 / 4)
        new = learn(history.between(0, cut), home)
        old_cost, new_cost = trial(history.since(cut), home, [old, new])
        return model_text(new) if new_cost <= old_cost else None

    def deciders(self, home: Home, learned: str | None, kept: Kept) -> Iterable[Decider]:
        return [_Resting(home)]


def fitting_model(home: Home, learned: str | None) -> Model | None:
    """Return the stored model, if there is one and it is of these rooms and sensors."""
    if learned is None:
        return None
    try:
        model = parse_model(learned, "the store")
        model.check_fits(home)
    except InputError:
        return None
    return model


def trial(history: History, home: Home, models: list[Model]) -> list[float]:
    """Return each model's daily cost in hours of light. Every model's hindsight judges them all."""
    judges = [Hindsight(history, home, model) for model in models]
    runs = [replay(history, home, model) for model in models]
    totals = [
        Usage.total(room for judge in judges for room in judge.score(judge.lit_by(run)).values())
        for run in runs
    ]
    return [(usage.waste_h + home.dark_cost * usage.dark_events) / len(judges) for usage in totals]


class _Resting(Decider):
    """Wants off each light that no other decider has had cause to think about yet."""

    priority = float("-inf")
    inputs = ()

    def __init__(self, home: Home) -> None:
        self._lights = {name: home.rooms[name].lights for name in sensed_rooms(home)}

    def start(self, context: Context) -> None:
        for name, lights in self._lights.items():
            for light in lights:
                context.want(light, OFF, Reason(f"Nobody has needed light in {name} lately."))

    def on_event(self, context: Context, event: Event) -> None:
        """It hears no events."""
