"""Measure what each learner gains: Active LeZi, lighting ahead, the regulator and the adapter.

Homes are simulated, except those under `--data`, which is laid out as for `lighting.py`.
"""

import argparse
import runpy
import time
from collections import Counter, defaultdict
from functools import partial
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from lighting import read_case, simulate_case

from tonttu.agent import Cause, Event, Hold
from tonttu.home.adapting.moves import Moves
from tonttu.home.adapting.together import Adapting
from tonttu.home.hindsight import Hindsight
from tonttu.home.model import learn
from tonttu.home.replay import replay
from tonttu.home.score import GRACE_S, hours, subtract
from tonttu.home.simulator import MotionSensors, Plan, Scenario
from tonttu.learning import ActiveLeZi, Regulator

EXAMPLES = Path(__file__).parents[1] / "examples/learning"
SunlitRoom = runpy.run_path(str(EXAMPLES / "sunlit_room.py"))["SunlitRoom"]
MORNING = runpy.run_path(str(EXAMPLES / "morning.py"))
Mornings, AT_FIRST = MORNING["Mornings"], MORNING["AT_FIRST"]
FAN, COFFEE, SET_POINT = MORNING["FAN"], MORNING["COFFEE"], MORNING["SET_POINT"]
DARK_COST, LATE_S = 0.25, 3


class Drawn(Mornings):
    """Each device is used on the first stay in some room after some hour, until the stay ends.

    The rooms, hours and set point are drawn by chance, and all are drawn anew at the change.
    """

    def _wishes(self, day, changed):
        if not day:
            rooms, hours = ("bathroom", "kitchen", "living"), (5.5, 11.5, 17, 20)
            draw = self.rng.choice
            self.ways = [
                [
                    (name, str(draw(values)), str(draw(rooms)), draw(hours))
                    for name, values in (
                        (SET_POINT, ["17", "21", "22", "23"]),
                        (FAN, ["on"]),
                        (COFFEE, ["on"]),
                    )
                ]
                for _ in range(2)
            ]
        for name, value, room, hour in self.ways[changed]:
            spans, after = self.truth.awake[room], self.scenario.clock(day, hour)
            soon = (spans[:, 0] >= after) & (spans[:, 0] < after + 4 * 3600)
            for begin, end in spans[soon & (np.diff(spans)[:, 0] > 60)][:1]:
                if self.rng.random() < 0.9:
                    yield begin + self.rng.uniform(10, 40), Event(name, value, Cause.PERSON)
                    yield end + self.rng.uniform(40, 70), Event(name, AT_FIRST[name], Cause.PERSON)


def show(title, columns, rows):
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def markov_hits(events, order):
    """Count right guesses. An unseen context backs off to a shorter one."""
    counts, hits = defaultdict(Counter), 0
    for at, event in enumerate(events):
        contexts = [counts[tuple(events[at - n : at])] for n in range(min(order, at), -1, -1)]
        known = next(filter(None, contexts), None)
        hits += bool(known) and max(known, key=known.get) == event
        for context in contexts:
            context[event] += 1
    return hits


def predictions(cases):
    for name, case in cases.items():
        moves, halves = Moves(case.home), (case.train, case.test)
        events = [room for half in halves for _, x in half.events() if (room := moves.entered(x))]
        lezi, hits, start = ActiveLeZi(), 0, time.process_time()
        for event in events:
            hits += lezi.predict() == event
            lezi.update(event)
        rate = len(events) / (time.process_time() - start)
        found = [*(markov_hits(events, order) for order in (1, 2, 3)), hits]
        yield name, f"{len(events):,}", *(f"{x / len(events):.1%}" for x in found), f"{rate:,.0f}"


def ahead(cases):
    """Take every sensor to be `LATE_S` late: an arrival needs light for that long before it."""
    for name, case in cases.items():
        model, moves = learn(case.train, case.home), Moves(case.home)
        hindsight, days = Hindsight(case.test, case.home, model), np.ptp(case.test.times) / 86_400
        arrivals = defaultdict(list)
        for now, event in case.test.events():
            if room := moves.entered(event):
                arrivals[room].append((now - LATE_S, now))
        told = {x: own.model_copy(update={"late_s": LATE_S}) for x, own in case.home.rooms.items()}
        cells, costs = [], []
        for home in case.home, case.home.model_copy(update={"rooms": told}):
            lit = hindsight.lit_by(replay(case.test, home, model, dark_cost=DARK_COST))
            waste, dark = sum(case.score(room, spans) for room, spans in lit.items())
            unlit_s = sum(3600 * hours(subtract(arrivals[x], lit[x])) for x in lit) / days
            cells.append(f"{waste:.2f} h, {dark:.1f}, {unlit_s / LATE_S:.0f}")
            costs.append(waste + DARK_COST * (dark + unlit_s / GRACE_S))
        yield name, *cells, f"{1 - costs[1] / costs[0]:.1%}"


def regulators(seed, rooms=4):
    for examples, (name, hidden) in product((200, 1000), (("Linear", 0), ("Network", 24))):
        errors, misses, watts, excess = [], [], [], []
        for number in range(rooms):
            room = SunlitRoom(seed + number)
            regulator = Regulator.fit(*room.changes(examples), hidden=hidden, rng=0)
            levels, readings, new, after = room.changes(200)
            errors.append(regulator.network.predict(np.hstack([levels, readings, new])) - after)
            start = time.process_time()
            for _, lux, power in room.day(regulator, 300):
                misses.append(lux - 300)
                watts.append(power)
            each_ms = 1000 * (time.process_time() - start) / 16
            excess.append(search_excess(regulator, levels[0], readings[0]))
        rms = (f"{np.sqrt(np.mean(np.square(x))):.0f}" for x in (errors, misses))
        yield examples, name, *rms, f"{np.mean(watts):.0f}", f"{max(excess):.1%}", f"{each_ms:.0f}"


def search_excess(regulator, levels, readings):
    """Return how much dearer the search's choice is than the best of all, at 5 levels a lamp."""
    every = np.array([*product(range(5), repeat=7)]) / 4
    miss = regulator.predict(levels, readings, every * regulator.highest) / 300 - 1
    least = ((miss**2).mean(axis=1) + 0.01 * every.mean(axis=1)).min()
    return max(regulator.choose(levels, readings, 300, steps=5).cost / least - 1, 0)


def adapters(seed, residents):
    commuter = Scenario(commuters=1, sensors=MotionSensors.battery())
    households = {
        "A routine": (Mornings, Scenario(), False),
        "A commuter, battery sensors": (Mornings, commuter, False),
        "A routine, with the service's holds": (Mornings, Scenario(), True),
        "Routines drawn by chance": (Drawn, Scenario(), False),
        "Presses at random times": (partial(Mornings, at_random=True), Scenario(), False),
    }
    for name, (kind, scenario, held) in households.items():
        changing, settled = (
            sum(presses(kind(scenario, 56, seed + x, day), held) for x in range(residents))
            for day in (35, 0)
        )
        spans = (35, 42), (39, 42), (42, 49), (42, 56)
        after = (f"{saved(changing, *x)} ({saved(settled, *x)})" for x in spans)
        yield name, saved(changing, 21, 35), *after


def saved(days, begin, end):
    alone, helped = days[:, begin:end].sum(axis=1)
    return f"{1 - helped / alone:.0%}"


def presses(mornings, held):
    """Return the presses on each day, without the adapter and with it."""
    adapting = Adapting(mornings.home)
    adapting.study(mornings.by_hand(21))
    deciders = Adapting(mornings.home, adapting.text()).deciders
    if held:  # The coffee maker is pressed once a day, so its hold would stop nothing.
        deciders += [Hold([FAN], seconds=3600), Hold([SET_POINT], seconds=3 * 3600)]
    found = mornings.live(SimpleNamespace(deciders=deciders), 21)
    return np.array([[counts[day] for day in range(56)] for counts in found])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--residents", type=int, default=3, help="of each kind, for the adapter")
    parser.add_argument("--only", choices=["lezi", "ahead", "regulator", "adapter"])
    options = parser.parse_args()
    if options.data:
        cases = {folder.name: read_case(folder) for folder in sorted(options.data.iterdir())}
    else:
        homes = {
            "A flat": Scenario(),
            "A house, two residents": Scenario(plan=Plan.house(), residents=2),
        }
        cases = {f"{x} (simulated)": simulate_case(homes[x], 21, options.seed) for x in homes}
    tables = {
        "lezi": (
            "The next room, each guessed before it is learned from.",
            ["Home", "Moves", "Markov 1", "Markov 2", "Markov 3", "Active LeZi", "Moves a second"],
            predictions(cases),
        ),
        "ahead": (
            f"Lighting ahead of sensors {LATE_S} s late: daily waste, dark events, unlit arrivals.",
            ["Home", "Policy alone", "With Active LeZi", "Cost saved"],
            ahead(cases),
        ),
        "regulator": (
            "The regulator at 300 lux, in four simulated rooms with daylight. Errors are RMS lux.",
            [
                "Examples",
                "Model",
                "Prediction",
                "Miss",
                "Watts",
                "Worst over the best",
                "ms a choice",
            ],
            regulators(options.seed),
        ),
        "adapter": (
            "Presses saved, net of undoing, by simulated residents, after 3 weeks of history. The "
            "routine changes after week 5. In brackets: had the new one been there from the start.",
            ["Resident", "Weeks 4 and 5", "Week 6", "Its last 3 days", "Week 7", "Weeks 7 and 8"],
            adapters(options.seed, options.residents),
        ),
    }
    for name, table in tables.items():
        if options.only in (None, name):
            show(*table)


if __name__ == "__main__":
    main()
