"""Score the lighting against timers, on homes whose truth is known.

Without `--data` the homes are simulated. With it, each folder under that path is one home:
`home.toml`, `train.csv` and `test.csv` as `tonttu learn` reads them, and `truth.csv` with the
columns `room,kind,begin,end`. Times there are Unix seconds. `kind` is `awake` (somebody is awake in
the room), `empty` (certainly nobody is) or `recorded` (the truth is known; the room is ignored).
"""

import argparse
import csv
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from tonttu.home.config import Home, read_home
from tonttu.home.hindsight import Hindsight, Usage
from tonttu.home.history import History, read_history
from tonttu.home.model import learn
from tonttu.home.replay import replay
from tonttu.home.score import hours, intersect, score_light, spans_on, subtract, union
from tonttu.home.simulator import MotionSensors, Plan, Scenario, simulate

SLOT_S = 5
TIMERS_MIN = (0.25, 0.5, 1, 2, 3, 5, 10, 15, 20, 30, 45, 90, 240)
ANCHORS_MIN = (5, 15, 30)
DARK_COSTS = (0.01, 0.03, 0.08, 0.2, 0.5, 1.2, 3, 10)
BUSY = Scenario(
    residents=3,
    commuters=2,
    plan=Plan.house(),
    pet=True,
    radars=["living", "bedroom"],
    guests="weekends",
    sensors=MotionSensors.battery(),
)
HOUSEHOLDS = {
    "One resident": Scenario(),
    "One resident, battery sensors": Scenario(sensors=MotionSensors.battery()),
    "Two residents": Scenario(residents=2),
    "Three residents, a cat, two radars, a weekend guest": BUSY,
}


@dataclass(frozen=True)
class Case:
    """A home, its history in two halves, and the truth by room."""

    home: Home
    train: History
    test: History
    awake: dict
    empty: dict
    recorded: np.ndarray

    def score(self, room, lit, *, training=False):
        """Return (hours wasted, dark events) a day. A light counts as it is at a slot's end."""
        split = self.test.times[0] // SLOT_S * SLOT_S
        part = intersect(self.recorded, [-np.inf, split] if training else [split, np.inf])
        needed, empty = (intersect(truth[room], part) for truth in (self.awake, self.empty))
        return np.array(score_light(lit // SLOT_S * SLOT_S, needed, empty=empty)) * 24 / hours(part)

    def timer(self, room, minutes):
        """Return when a motion timer lights the room."""
        spans, sensors = [], self.home.rooms[room].motion + self.home.rooms[room].presence
        for history in (self.train, self.test):
            for times, states in map(history.changes, sensors):
                changes = zip(times, states == history.state_code("on"), strict=True)
                spans.append(spans_on(changes, history.times[-1]))
        begin, end = np.concatenate(spans).T
        return union(np.column_stack([begin, np.maximum(end, begin + SLOT_S) + 60 * minutes]))


def read_case(folder):
    home = read_home(folder / "home.toml")
    halves = [read_history([folder / f"{x}.csv"], timezone=home.zone) for x in ("train", "test")]
    spans = defaultdict(list)
    with (folder / "truth.csv").open() as file:
        for row in csv.DictReader(file):
            room = "" if row["kind"] == "recorded" else row["room"]
            spans[row["kind"], room].append((float(row["begin"]), float(row["end"])))
    awake, empty = ({r: union(spans[kind, r]) for r in home.rooms} for kind in ("awake", "empty"))
    return Case(home, *halves, awake, empty, union(spans["recorded", ""]))


def simulate_case(scenario, days, seed):
    lived, split = simulate(scenario, days=2 * days, seed=seed), scenario.clock(days)
    recorded = union([lived.truth.begin, lived.truth.end])
    awake = {room: union(spans // SLOT_S * SLOT_S) for room, spans in lived.truth.awake.items()}
    empty = {room: subtract(recorded, spans) for room, spans in awake.items()}
    halves = lived.history.between(-np.inf, split), lived.history.since(split)
    return Case(scenario.home, *halves, awake, empty, recorded)


def waste_at(curve, dark):
    """Return the least waste at no more than `dark` events, by one setting or a mix of two."""
    wastes = [waste for waste, events in curve if events <= dark]
    for low_waste, low in curve:
        for high_waste, high in curve:
            if low <= dark < high:
                wastes.append(np.interp(dark, [low, high], [low_waste, high_waste]))
    return min(wastes, default=np.inf)


def timer_anchors(case):
    """Return, at each anchor: its dark events, its waste, and the waste of tuned timers."""
    rooms = list(case.home.rooms)
    train, test = (
        np.array(
            [
                [case.score(room, case.timer(room, minutes), training=half) for room in rooms]
                for minutes in TIMERS_MIN
            ]
        )
        for half in (True, False)
    )
    picks = [(train @ [1, cost]).argmin(axis=0) for cost in np.geomspace(0.003, 30, 60)]
    tuned = [test[pick, np.arange(len(rooms))].sum(axis=0) for pick in picks]
    plain = [test[TIMERS_MIN.index(minutes)].sum(axis=0) for minutes in ANCHORS_MIN]
    return [(dark, waste, min(waste, waste_at(tuned, dark))) for waste, dark in plain]


def measure(name, case):
    """Return a row of the table against timers, and rows of the table of estimates."""
    model = learn(case.train, case.home)
    hindsight = Hindsight(case.test, case.home, model)

    def lit_at(cost):
        return hindsight.lit_by(replay(case.test, case.home, model, dark_cost=cost))

    def truly(lit):
        return sum(case.score(room, spans) for room, spans in lit.items())

    curve, anchors = [truly(lit_at(cost)) for cost in DARK_COSTS], timer_anchors(case)
    ratios = [[waste_at(curve, dark) / waste for waste in wastes] for dark, *wastes in anchors]
    plain, tuned = map(geometric_mean, zip(*ratios, strict=True))
    estimates = []
    for way, lit in (("Tonttu", lit_at(0.25)), ("15 min timer", hindsight.lit_by_timer(15))):
        guess, (waste, dark) = Usage.total(hindsight.score(lit).values()), truly(lit)
        figures = f"{guess.waste_h:.1f} | {waste:.1f} | {guess.dark_events:.0f} | {dark:.0f}"
        estimates.append(f"| {name} | {way} | {figures} |")
    each = ", ".join(f"{ratio:.2f}" for _, ratio in ratios)
    return f"| {name} | {tuned:.2f} ({each}) | {plain:.2f} |", estimates


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--days", type=int, default=28, help="simulated days in each half")
    parser.add_argument("--only", default="", help="a part of a simulated household's name")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if options.data:
        cases = ((folder.name, read_case(folder)) for folder in sorted(options.data.iterdir()))
    else:
        cases = (
            (f"{name} (simulated)", simulate_case(scenario, options.days, options.seed))
            for name, scenario in HOUSEHOLDS.items()
            if options.only in name
        )
    rows = [measure(name, case) for name, case in cases]
    print("| Home | Waste against tuned timers | Against one plain timer |\n|---|---|---|")
    print(*(row for row, _ in rows), sep="\n")
    print("\n| Home | Lit by | Waste h/day: estimate | true | Dark events/day: estimate | true |")
    print("|---|---|---|---|---|---|", *(row for _, both in rows for row in both), sep="\n")


if __name__ == "__main__":
    main()
