"""Everything that is learned from a home's history, and the learning of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from tonttu.core import InputError
from tonttu.home.config import Home
from tonttu.home.history import History
from tonttu.home.lighting.situations import Experience, Tally
from tonttu.home.occupancy.company import company_share
from tonttu.home.occupancy.model import Occupancy, learn_occupancy
from tonttu.home.occupancy.past import Past
from tonttu.home.occupancy.sensors import learn_hold_s, sensed_rooms, sensors_of

_LEAST_DAYS = 1 / 24
_OCCUPANCY_WORK = 0.7  # Its share of the time that learning takes.


@dataclass(frozen=True, slots=True, eq=False)
class Model:
    """A home's occupancy, and each room's experience under each of its two views."""

    timezone: str
    occupancy: Occupancy
    alone: tuple[Experience, ...]
    several: tuple[Experience, ...]

    def shared_because(self, home: Home) -> str:
        """Return why the home is taken to have several occupants, or "" if it is not."""
        if home.residents and home.residents > 1:
            return f"{home.residents} people live here"
        summary = self.occupancy.summary
        # An owner who says that one person lives here is believed against weaker signs.
        if not summary.one_path or summary.company_share > (0.04 if home.residents else 0.02):
            return "the history looks like more than one occupant"
        return ""

    def check_fits(self, home: Home) -> None:
        """Raise `InputError` unless `home` has the rooms, sensors and clock that were learned."""
        rooms, again = self.occupancy.rooms, "run 'tonttu learn' again"
        if home.timezone != self.timezone:
            raise InputError(f"was learned in {self.timezone}, not {home.timezone}; {again}")
        if odd := set(rooms) ^ set(sensed_rooms(home)):
            raise InputError(f"was learned with other rooms ({min(odd)!r} differs); {again}")
        learned = {replace(sensor, hold_s=0) for sensor in self.occupancy.sensors}
        if odd := {sensor.entity_id for sensor in learned ^ set(sensors_of(home, rooms))}:
            raise InputError(f"was learned with other sensors ({min(odd)!r} differs); {again}")


def learn(
    history: History, home: Home, *, progress: Callable[[float], None] | None = None
) -> Model:
    """Learn a home from its sensors' history, with no labels. `progress` gets the share done."""
    report = progress or (lambda share: None)
    names = sensed_rooms(home)
    if not names:
        raise InputError(
            "no room has a 'motion' or 'presence' sensor, so there is nothing to learn"
        )
    sensors = sensors_of(home, names)
    past = Past(history, sensors, home.zone)
    if past.days < _LEAST_DAYS:
        raise InputError("has under an hour of the rooms' motion to learn from; a week is best")
    sensors = tuple(
        replace(sensor, hold_s=learn_hold_s(spans))
        for sensor, spans in zip(sensors, past.spans, strict=True)
    )
    days = [past.read(sensors, *piece) for piece in past.pieces()]
    occupancy = learn_occupancy(
        days,
        sensors,
        {name: home.rooms[name] for name in names},
        company_share(sensors, history),
        lambda share: report(_OCCUPANCY_WORK * share),
    )

    def experience(*, several: bool) -> tuple[Experience, ...]:
        tally = Tally(len(names), several=several)
        for index, chances in enumerate(occupancy.follow(days, several=several)):
            tally.add(chances, days[index].held)
            done = (several + (index + 1) / len(days)) / 2
            report(_OCCUPANCY_WORK + (1 - _OCCUPANCY_WORK) * done)
        return tally.experiences()

    return Model(home.timezone, occupancy, experience(several=False), experience(several=True))
