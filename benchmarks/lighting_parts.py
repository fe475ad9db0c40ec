"""Measure what each part of the occupancy model contributes, by leaving it out. All is simulated.

The figure is the daily cost at the default dark cost: hours wasted, plus 0.25 for each dark event.
"""

import argparse
from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import patch

from lighting import BUSY

from tonttu.home.controller import build_agent
from tonttu.home.model import learn
from tonttu.home.replay import replay
from tonttu.home.simulator import MotionSensors, Scenario, simulate

FITTING, HOUSEHOLD = "tonttu.home.occupancy.fitting", "tonttu.home.occupancy.household"
CAT = Scenario(commuters=1, pet=True, phones=True)
SLOW = Scenario(sensors=MotionSensors(hold_s=8, blind_s=60))
GUESTS = Scenario(guests="both")


def without(home, *keys):
    """Return the home with these keys, its own or its rooms', left empty."""
    rooms = {
        name: room.model_copy(update={key: () for key in keys if hasattr(room, key)})
        for name, room in home.rooms.items()
    }
    own = {key: {"pets": 0, "people": ()}[key] for key in keys if hasattr(home, key)}
    return home.model_copy(update={"rooms": rooms, **own})


# (part, household's name, scenario, keys to leave out of home.toml, patch, closed loop)
PARTS = [
    ("Several people", "The family", BUSY, (), (f"{FITTING}.MOST_RESIDENTS", 1), False),
    ("The pet", "The family", BUSY, ("pets",), None, False),
    ("Radars", "The family", BUSY, ("presence",), None, False),
    ("The front door", "The family", BUSY, ("doors",), None, False),
    ("`person` entities", "The family", replace(BUSY, phones=True), ("people",), None, False),
    ("The pet", "A commuter and a cat", CAT, ("pets",), None, False),
    ("`person` entities", "A commuter and a cat", CAT, ("people",), None, False),
    ("The guest", "One with guests", GUESTS, (), (f"{HOUSEHOLD}._GUEST_ARRIVES", 1e-300), False),
    ("Leaving out parties", "One with guests", GUESTS, (), (f"{FITTING}._PARTY", 1), False),
    ("Presses", "Two", Scenario(residents=2), (), (f"{HOUSEHOLD}._PRESSES", 0), True),
    (
        "Blind times",
        "One, sensors blind for 60 s",
        SLOW,
        (),
        ("tonttu.home.occupancy.sensors.Sensor.unsure_s", 0),
        False,
    ),
    (
        "Falling back to a timer",
        "The family",
        BUSY,
        (),
        ("tonttu.home.model.Model.timers_s", lambda *_: {}),
        False,
    ),
]


def daily_cost(scenario, keys, patched, closed_loop, days, seed):
    home, past = without(scenario.home, *keys), simulate(scenario, days=days, seed=seed).history
    with patch(*patched) if patched else nullcontext():
        model = learn(past, home)
        agent = build_agent(home, model) if closed_loop else None
        later = simulate(scenario, days=days, seed=seed, first_day=days, agent=agent)
        scores = later.scores if agent else later.truth.score(replay(later.history, home, model))
    return (scores.total.waste_h + home.dark_cost * scores.total.dark_events) / days


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=14, help="learned, and as many scored")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2])
    options, whole = parser.parse_args(), {}

    def mean(*case):
        return sum(daily_cost(*case, options.days, s) for s in options.seeds) / len(options.seeds)

    print("| Part | Household | Cost with it | Without |\n|---|---|---|---|")
    for part, name, scenario, keys, patched, closed_loop in PARTS:
        if (scenario, closed_loop) not in whole:
            whole[scenario, closed_loop] = mean(scenario, (), None, closed_loop)
        lacking = mean(scenario, keys, patched, closed_loop)
        print(
            f"| {part} | {name} | {whole[scenario, closed_loop]:.1f} | {lacking:.1f} |", flush=True
        )


if __name__ == "__main__":
    main()
