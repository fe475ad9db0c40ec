"""Measure what each part of the occupancy model contributes, by leaving it out. All is simulated.

Each cell is a day's hours wasted, its dark events, and their cost at the default dark cost.
"""

import argparse
from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import patch

import numpy as np
from lighting import BUSY

from tonttu.home.controller import build_agent
from tonttu.home.history import History
from tonttu.home.model import learn
from tonttu.home.occupancy.uses import Use
from tonttu.home.replay import replay
from tonttu.home.simulator import MotionSensors, Scenario, simulate


def without(home, *keys):
    """Return the home with these keys, its own or its rooms', left empty."""
    rooms = {
        name: room.model_copy(update={key: () for key in keys if hasattr(room, key)})
        for name, room in home.rooms.items()
    }
    own = {key: {"pets": 0, "people": ()}[key] for key in keys if hasattr(home, key)}
    return home.model_copy(update={"rooms": rooms, **own})


def changed(target, value):
    """Return a way to leave out a part of the code."""
    return {"patched": (f"tonttu.home.{target}", value)}


HOUSEHOLDS = {
    "The family": {"scenario": BUSY},
    "A commuter and a cat": {"scenario": Scenario(commuters=1, pet=True, phones=True)},
    "One, with guests": {"scenario": Scenario(guests="both")},
    "One, after two parties": {"scenario": Scenario(), "parties": True},
    "One, sensors blind for 60 s": {
        "scenario": Scenario(sensors=MotionSensors(hold_s=8, blind_s=60))
    },
    "Two, reacting": {"scenario": Scenario(residents=2), "closed_loop": True},
}
PARTS = [
    ("Several people", "The family", changed("occupancy.fitting.MOST_RESIDENTS", 1)),
    ("Rooms' names", "The family", changed("occupancy.hints.use_of", lambda _: Use.UNKNOWN)),
    ("The pet", "The family", {"keys": ["pets"]}),
    ("Radars", "The family", {"keys": ["presence"]}),
    ("Falling back to a timer", "The family", changed("model.Model.timers_s", lambda *_: {})),
    ("The pet", "A commuter and a cat", {"keys": ["pets"]}),
    ("`person` entities", "A commuter and a cat", {"keys": ["people"]}),
    ("The front door", "A commuter and a cat", {"keys": ["doors"]}),
    ("The guest", "One, with guests", changed("occupancy.household._GUEST_ARRIVES", 1e-200)),
    ("Leaving out parties", "One, after two parties", changed("occupancy.fitting._PARTY", 1)),
    ("Blind times", "One, sensors blind for 60 s", changed("occupancy.sensors.Sensor.unsure_s", 0)),
    ("Presses", "Two, reacting", changed("occupancy.household._PRESSES", 0)),
]


def with_parties(history, scenario, seed):
    """Return the history with six people in the home on two of its days."""
    begin, end = scenario.clock(5), scenario.clock(7)
    crowd = simulate(replace(scenario, residents=6), days=2, seed=seed, first_day=5).history
    usual = (timed for timed in history.events() if not begin <= timed[0] < end)
    return History.from_events([*usual, *crowd.events()])


def a_day(days, seed, scenario, parties=False, closed_loop=False, keys=(), patched=None):
    """Return the mean day's hours wasted, dark events and cost."""
    home, past = without(scenario.home, *keys), simulate(scenario, days=days, seed=seed).history
    with patch(*patched) if patched else nullcontext():
        model = learn(with_parties(past, scenario, seed) if parties else past, home)
        agent = build_agent(home, model) if closed_loop else None
        later = simulate(scenario, days=days, seed=seed, first_day=days, agent=agent)
        scores = later.scores if agent else later.truth.score(replay(later.history, home, model))
    waste, dark = scores.total[:2]
    return np.array([waste, dark, waste + home.dark_cost * dark]) / days


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=14, help="learned, and as many scored")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--only", default="", help="a part of a household's name")
    options, whole = parser.parse_args(), {}

    def cell(**case):
        mean = np.mean([a_day(options.days, seed, **case) for seed in options.seeds], axis=0)
        return "{:.1f} h, {:.1f}: {:.1f}".format(*mean)

    print("| Part | Household | With it | Without |\n|---|---|---|---|")
    for part, name, lacking in PARTS:
        if options.only in name:
            whole[name] = whole.get(name) or cell(**HOUSEHOLDS[name])
            without_it = cell(**HOUSEHOLDS[name], **lacking)
            print(f"| {part} | {name} | {whole[name]} | {without_it} |", flush=True)


if __name__ == "__main__":
    main()
