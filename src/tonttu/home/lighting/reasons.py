"""A lighting decision in plain words."""

from tonttu.agent import Reason
from tonttu.home.history import OFF, ON

_NEVER_S = 30 * 86_400


def explain(
    rooms: tuple[str, ...],
    room: int,
    lit: bool,
    awake: list[float],
    asleep: list[float],
    quiet_s: float,
    costs_h: dict[str, float],
    sharing: str,
    opening: str,
) -> Reason:
    """Say why `room` is to be lit or not. `sharing` is why it runs on its own timer, if it does."""
    name, chance = rooms[room], f"{awake[room]:.0%} that somebody is awake there"
    if asleep[room] > 0.5:
        why = f"Somebody is probably asleep in {name} ({asleep[room]:.0%}), and it is {chance}"
    elif quiet_s == 0:
        why = f"A sensor in {name} sees somebody; it is {chance}"
    else:
        why = f"No motion in {name}{_for(quiet_s)}{', but' if lit else ';'} it is {chance}"
        if not sharing:
            why += _likeliest(rooms, room, awake, asleep)
    timer = f" The room is on its own timer, because {sharing}." if sharing else ""
    costs = f"on {60 * costs_h[ON]:.1f}, off {60 * costs_h[OFF]:.1f}"
    text = f"{opening}{why}.{timer} Expected cost in minutes of wasted light: {costs}."
    return Reason(text, {"awake": awake[room], "asleep": asleep[room]}, costs_h)


def _for(seconds: float) -> str:
    if seconds < 120:
        return f" for {seconds:.0f} s"
    if seconds < 7200:
        return f" for {seconds / 60:.0f} min"
    return f" for {seconds / 3600:.0f} h" if seconds < _NEVER_S else ""


def _likeliest(rooms: tuple[str, ...], room: int, awake: list[float], asleep: list[float]) -> str:
    most_awake, most_asleep = max(awake), max(asleep)
    out = 1 - sum(awake) - sum(asleep)
    if out > max(most_awake, most_asleep):
        return f", and {out:.0%} that they are out or dozing"
    if most_asleep > most_awake:
        return f", and {most_asleep:.0%} that they are asleep in {rooms[asleep.index(most_asleep)]}"
    where = awake.index(most_awake)
    return "" if where == room else f", and {most_awake:.0%} that they are in {rooms[where]}"
