"""Learning each light's trees, and keeping only those that would have saved presses."""

import numpy as np

from tonttu.home.config import Home
from tonttu.home.habits.examples import Example, Stay, absences, record_stays
from tonttu.home.habits.habit import KEPT_S, SEEN, UNWANTED, WANTED, Finding, Habit, heeds_daylight
from tonttu.home.habits.levels import NEAR_PCT
from tonttu.home.habits.switchings import Switchings
from tonttu.home.habits.trial import DAY_S, LEAST_EXAMPLES, MEMORIES_DAYS, Trial
from tonttu.home.habits.witnesses import Testimony, Witnesses
from tonttu.home.history import History
from tonttu.home.model import Model
from tonttu.home.rules.decider import HOLD_S
from tonttu.trees import Tree

LEAST_PRESSES = 4
_TRUSTS = (1, 0.5, 0.25, 0.1, 0.03, 0.01)  # What an unlit stay with no witness may count for.
_AMPLE_SHARE = 0.5  # With witnesses to this share of people's stays, nothing is taken on trust.
_EMPTY_STAKE = 0.1  # Of a press, for lighting a room whose sensor has seen nobody.
_RISKED_S = 1800  # A day's light that may be kept on where it might only have been forgotten.


def learn_habits(history: History, home: Home, model: Model) -> dict[str, Habit]:
    """Return each light's habit, in a home that reports its presses.

    That nobody presses a light shows that they do without it, or else that its habit suits them.
    Where there is a pet, it may only show that they never go there.
    """
    if len(history):
        history = history.since(history.times[-1] - MEMORIES_DAYS[0] * DAY_S)
    settled = {light for light, old in model.habits.items() if any(old.findings)}
    lights = {
        light: (room, switchings)
        for room in model.occupancy.rooms
        for light in home.rooms[room].lights
        if light in history.entity_ids
        and ((switchings := Switchings(history, light)).presses or light not in settled)
    }
    if sum(switchings.presses for _, switchings in lights.values()) < LEAST_PRESSES:
        return {}
    if model.occupancy.household.pet:
        lights = {light: x for light, x in lights.items() if x[1].presses >= LEAST_PRESSES}
    stays = record_stays(history, home, model, {room for room, _ in lights.values()})
    habits, witnesses = {}, Witnesses(history, home, model.occupancy)
    for light, (room, switchings) in lights.items():
        arrivals, old = switchings.on_arriving(stays[room]), model.habits.get(light)
        departures = switchings.on_leaving(stays[room], old.kept if old else None)
        wanted = _when(arrivals, witnesses.testimony(room, arrivals)) if arrivals else None
        level = _how_bright([example for example in arrivals if example.level_pct])
        kept = _kept(departures, stays[room], wanted)
        habits[light] = Habit(switchings.presses, wanted, level, kept)
    return habits


def _when(examples: list[Example], testimony: Testimony) -> Finding | None:
    """Without a tree, a light is on unless daylight is enough.

    An unlit stay that has no witness may be nobody's. Such stays are trusted only as far as would
    cost people one press a day if they all were, and the less the more witnesses there are.
    """

    def wrong(tree: Tree, example: Example) -> bool:
        allowed = heeds_daylight(tree) or not example.moment.bright
        return example.wanted != (allowed and tree.predict_one(example.moment.row) == WANTED)

    if len(examples) <= LEAST_EXAMPLES:
        return None
    trial, (people, inside, share) = Trial(examples, _labels(examples), wrong), testimony
    # To wait for the room's own sensor leaves nobody in the dark for long.
    unseen = np.array([not example.moment.row[SEEN] for example in examples])
    known, proven = np.where(unseen, 1, people), np.maximum(inside, _EMPTY_STAKE * unseen)
    stakes = [known + trust * (1 - known) for trust in _TRUSTS]
    lost = np.array([known @ trial.mistakes(trial.grow(each)) for each in stakes])
    most = int(np.argmax(lost <= lost.min() + trial.days * (1 - share)))
    trust = _TRUSTS[most] * max(0, 1 - share / _AMPLE_SHARE)
    without = [example.wanted == example.moment.bright for example in examples]
    found = trial.find(without, stakes[most], proven + trust * (1 - proven))
    return found if found and found.ever_says(UNWANTED) else None


def _how_bright(examples: list[Example]) -> Finding | None:
    """Without a tree, a lamp comes on as bright as it last was."""

    def wrong(tree: Tree, example: Example) -> bool:
        return bool(abs(tree.predict_one(example.moment.row) - example.level_pct) > NEAR_PCT)

    if len(examples) <= LEAST_EXAMPLES:
        return None
    levels, stakes = [example.level_pct or 0 for example in examples], np.ones(len(examples))
    changed = np.abs(np.diff(levels, prepend=levels[:1])) > NEAR_PCT
    return Trial(examples, levels, wrong).find(changed.tolist(), stakes, stakes)


def _kept(examples: list[Example], stays: list[Stay], wanted: Finding | None) -> Finding | None:
    """Without a tree, a light goes out as people leave its room.

    A light that they left on may have been forgotten, so little is kept on unless they have
    corrected the house.
    """

    def wrong(tree: Tree, example: Example) -> bool:
        return example.wanted != bool(tree.predict_one(example.moment.row) == WANTED)

    if len(examples) <= LEAST_EXAMPLES:
        return None
    trial = Trial(examples, _labels(examples), wrong)
    # A press to switch it on again holds only for a while.
    stakes = np.array([1 + x.wanted * min(x.end - x.begin, KEPT_S) / HOLD_S for x in examples])
    found = trial.find([example.wanted for example in examples], stakes, stakes)
    if not (found and found.ever_says(WANTED)):
        return None
    certain, risked_s = {example.begin: example.certain for example in examples}, 0.0
    for stay, leaving, back in absences(stays):
        lit = stay.end in certain or not wanted or any(wanted.wants(x.row) for x in stay.moments)
        if lit and found.wants(leaving) and not certain.get(stay.end):
            risked_s += min(back - stay.end, KEPT_S)
    return found if risked_s <= _RISKED_S * trial.days else None


def _labels(examples: list[Example]) -> list[str]:
    return [WANTED if example.wanted else UNWANTED for example in examples]
