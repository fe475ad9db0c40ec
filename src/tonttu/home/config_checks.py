"""What `home.toml` or a rule may ask for in valid words, though it could never come about."""

import logging
import re
from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING

from tonttu.core import InputError, Place, did_you_mean
from tonttu.core.numbers import NUMBER
from tonttu.home.config_fields import Conflict, Keys
from tonttu.home.history.states import UNAVAILABLE, normal_state
from tonttu.home.rules.kinds import PLAIN, kind_of

if TYPE_CHECKING:
    from tonttu.home.config import Home

_ARMED = "armed_home armed_away armed_night armed_vacation armed_custom_bypass"
_SWITCHED = "light", "switch", "fan", "input_boolean", "siren", "humidifier"
# By Home Assistant's domain: the states that can be set, and those that are only reported.
STATES = {
    **dict.fromkeys(_SWITCHED, ("on off", "")),
    **dict.fromkeys(["cover", "valve"], ("open closed", "opening closing")),
    "alarm_control_panel": (f"disarmed {_ARMED}", "pending arming disarming triggered"),
    "binary_sensor": ("", "on off"),
    "lawn_mower": ("mowing docked paused", "returning error"),
    "lock": ("locked unlocked", "locking unlocking jammed open opening"),
    "media_player": ("on off playing paused idle", "standby buffering"),
    "vacuum": ("cleaning docked paused idle", "returning error"),
}
_SET_TO_A_NUMBER = "cover", "valve", "fan", "humidifier", "media_player"
_TWO_IDS = re.compile(r"[a-z_]+\.\w+[\s,;]+[a-z_]+\.\w")
_WIDEST_ZONE_H = 4.5  # No town's clock is further than this from its sun.


def why_never_seen(home: "Home", entity: str, state: str) -> str:
    """Say why `entity` never reports `state`, or return "" if it may."""
    domain = _domain(home, entity)
    if domain in ("person", "device_tracker") and normal_state(state) in ("away", "not home"):
        return f"{entity} says 'not_home' for {state!r}"
    if domain not in STATES or normal_state(state) == UNAVAILABLE:
        return ""
    return _not_among(" ".join(STATES[domain]).split(), state, f"{entity} is never {state!r}")


def why_never_set(home: "Home", entity: str, state: str) -> str:
    """Say why `entity` cannot be set to `state`, or return "" if it may."""
    domain = _domain(home, entity)
    if domain not in STATES or (domain in _SET_TO_A_NUMBER and NUMBER.fullmatch(state)):
        return ""
    return _not_among(STATES[domain][0].split(), state, f"{entity} cannot be set to {state!r}")


def why_vetoed(home: "Home", entity: str, state: str | None = None, call: str | None = None) -> str:
    """Say why the guard will always stop a command with this state or call, or return ""."""
    device = home.devices.get(entity)
    if (kind := kind_of(entity, home)) != PLAIN and not (device and device.opt_in):
        table = f'[devices."{entity}"]'
        return f"{entity} is of the kind {kind!r}, so it needs opt_in = true under {table}"
    if call and "." in call:
        return f"{call!r} should be an action of {entity}, with no domain before it"
    if not (device and device.states and (given := call or state)):
        return ""
    fault = f"{given!r} is not among the 'states' that home.toml lists for {entity}"
    return _not_among([*device.states], given, fault)


def warn_of_veto(fault: str, place: Place) -> None:
    """Log what `why_vetoed` found. The rest of the home can run, and the guard does its work."""
    logging.getLogger("tonttu").warning("%s", InputError(f"this will be vetoed: {fault}", place))


def check_possible(home: "Home") -> None:
    """Raise `Conflict` for the first setting that could not do what it says."""
    unset = ((keys, why_never_set(home, x, to)) for keys, x, to, _ in _commands(home) if to)
    unseen = ((keys, why_never_seen(home, x, state)) for keys, x, state in _awaited(home))
    for keys, fault in (*_of_place(home), *_of_rooms(home), *unset, *unseen):
        if fault:
            raise Conflict(fault, keys)


def sure_vetoes(home: "Home") -> Iterator[tuple[Keys, str]]:
    """Yield each setting whose command the guard will always stop, and why."""
    for keys, entity, state, call in _commands(home):
        if fault := why_vetoed(home, entity, state, call):
            yield keys, fault


def _domain(home: "Home", entity: str) -> str:
    """Return "" for an entity on a plain MQTT topic, which may have any states."""
    return "" if home.mqtt and entity in home.mqtt.entities else entity.rpartition(".")[0]


def _not_among(states: list[str], state: str, fault: str) -> str:
    if normal_state(state) in map(normal_state, states):
        return ""
    return f"{fault}." + (did_you_mean(state, states) or f" It has {', '.join(states) or 'none'}.")


def _of_place(home: "Home") -> Iterator[tuple[Keys, str]]:
    offset = home.zone.utcoffset(datetime(2026, 1, 1))
    if home.latitude is None or home.longitude is None or not offset:
        return
    here, *slips = (
        abs((degrees / 15 - offset.total_seconds() / 3600 + 12) % 24 - 12) < _WIDEST_ZONE_H
        for degrees in (home.longitude, -home.longitude, home.latitude)
    )
    if not here and any(slips):
        way_out = "west is negative" if slips[0] else "is it the latitude?"
        yield ("longitude",), f"longitude {home.longitude:g} is far from {home.timezone}; {way_out}"


def _of_rooms(home: "Home") -> Iterator[tuple[Keys, str]]:
    for keys, entity in home.mentions():
        if _TWO_IDS.match(entity):
            yield keys, f'{entity!r} is more than one entity; list them as ["one", "other"]'
        elif keys[2:3] == ("lights",) and _domain(home, entity) in ("sensor", "binary_sensor"):
            yield keys, f"{entity!r} is a sensor, and cannot be switched as a light"


def _commands(home: "Home") -> Iterator[tuple[Keys, str, str | None, str | None]]:
    """Yield each command's place, entity, state and call."""
    for name, span in home.schedules.items():
        for key, settings in (("during", span.during), ("after", span.after)):
            yield from ((("schedules", name, key, x), x, to, None) for x, to in settings.items())
    for name, action in home.actions.items():
        key, state = ("call", None) if action.call else ("state", action.state)
        yield ("actions", name, key), action.device, state, action.call
    affected = {entity for action in home.actions.values() for entity in action.effects}
    for name, goal in home.goals.items():
        for entity in goal.want:
            if entity in home.outputs and entity not in affected:
                yield ("goals", name, "want", entity), entity, None, None


def _awaited(home: "Home") -> Iterator[tuple[Keys, str, str]]:
    """Yield each state that an action or a goal waits for, with its place and entity."""
    for name, action in home.actions.items():
        if action.call and action.state:
            yield ("actions", name, "state"), action.device, action.state
        yield from ((("actions", name, "effects", x), x, to) for x, to in action.effects.items())
        for entity, states in action.needs.items():
            yield from ((("actions", name, "needs", entity), entity, state) for state in states)
    for name, goal in home.goals.items():
        for entity, states in goal.want.items():
            yield from ((("goals", name, "want", entity), entity, state) for state in states)
