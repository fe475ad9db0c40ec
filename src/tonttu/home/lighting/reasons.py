"""A lighting decision in plain words."""

from tonttu.agent import Reason
from tonttu.home.history import OFF, ON

_NEVER_S = 30 * 86_400


def explain(
    rooms: tuple[str, ...],
    room: int,
    lit: bool,
    chances: list[list[float]],
    quiet_s: float,
    costs_h: dict[str, float],
    timer_s: float | None,
    opening: str,
) -> Reason:
    """Say why `room` is to be lit or not. `timer_s` is the timer that it runs on, if any."""
    awake, asleep, people = chances
    name, chance = rooms[room], f"{awake[room]:.0%} that somebody is awake there"
    if asleep[room] > 0.5:
        why = f"Somebody is probably asleep in {name} ({asleep[room]:.0%}), and it is {chance}"
    elif quiet_s == 0:
        why = f"A sensor in {name} sees movement; it is {chance}"
    else:
        why = f"No motion in {name}{_for(quiet_s)}{', but' if lit else ';'} it is {chance}"
        why += _likeliest(rooms, room, awake, asleep, sum(people))
    on_s, off_s = 3600 * costs_h[ON], 3600 * costs_h[OFF]
    margin = f"{abs(on_s - off_s):.0f} s" if abs(on_s - off_s) >= 1 else "under 1 s"
    costs = f"{'On' if on_s < off_s else 'Off'} is expected to cost {margin} of wasted light less"
    if timer_s and asleep[room] <= 0.5:
        costs += ", and" if lit == (on_s < off_s) else ", but"
        costs += f" its timer of {timer_s / 60:g} min decides, as the model has done no better"
    elif lit != (on_s < off_s):
        costs += _overruled(lit, quiet_s)
    text = f"{opening}{why}. {costs}."
    belief = {"awake": awake[room], "asleep": asleep[room]}
    return Reason(text, belief, costs_h)


def _overruled(lit: bool, quiet_s: float) -> str:
    if not lit:
        return ", but a sleeper is not lit"
    if quiet_s == 0:
        return ", but a room is lit while its own sensor is on"
    return ", but at this dark cost a light outlasts the last motion"


def _for(seconds: float) -> str:
    if seconds < 120:
        return f" for {seconds:.0f} s"
    if seconds < 7200:
        return f" for {seconds / 60:.0f} min"
    return f" for {seconds / 3600:.0f} h" if seconds < _NEVER_S else ""


def _likeliest(
    rooms: tuple[str, ...], room: int, awake: list[float], asleep: list[float], people: float
) -> str:
    most_awake, most_asleep = max(awake), max(asleep)
    if 1 - people > max(most_awake, most_asleep):
        return f", and {1 - people:.0%} that nobody is home"
    count = f" (about {people:.0f} people are home)" if people > 1.5 else ""
    if most_asleep > most_awake:
        where = rooms[asleep.index(most_asleep)]
        return f", and {most_asleep:.0%} that somebody is asleep in {where}{count}"
    if awake[room] == most_awake:
        return count
    return f", and {most_awake:.0%} that somebody is in {rooms[awake.index(most_awake)]}{count}"
