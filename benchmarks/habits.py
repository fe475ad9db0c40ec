"""The share of presses that learned habits save, net of wrong actions, beside switching off alone.

    python benchmarks/habits.py [--data FOLDER]

FOLDER holds a real home's home.toml and history.csv, whose lights were switched by hand. The first
half is learned from, and the second is held out, and then the other way round. docs/habits.md
defines the measure.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from tonttu.agent import Mode
from tonttu.home.config import read_home
from tonttu.home.controller import build_agent
from tonttu.home.habits.presses import Saving, as_presses, live_with
from tonttu.home.habits.residents import CHANGED, LAMP_LUX, PLAIN, USUAL, wishes
from tonttu.home.history import History, read_history
from tonttu.home.model import learn, with_habits
from tonttu.home.replay import split
from tonttu.home.simulator import MotionSensors, Scenario

LEARNED_DAYS, HELD_OUT_DAYS, RECOVERY_DAYS = 21, 10, 10
LUX = Scenario(light_sensors=True)
HOMES = {
    "One resident, light sensors": (LUX, USUAL),
    "One resident, only the sun": (Scenario(located=True), USUAL),
    "Two residents, light sensors": (replace(LUX, residents=2), USUAL),
    "One resident, battery sensors": (replace(LUX, sensors=MotionSensors.battery()), USUAL),
    "One resident with no tastes": (LUX, PLAIN),
}


def table(header, rows):
    for cells in header, ["---"] * len(header):
        print("|", " | ".join(cells), "|")
    for cells in rows:
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    print()


def share(saving):
    return "{:.0%} ({:.0%} to {:.0%})".format(saving.share, *saving.interval())


def three_ways(home, model, days, lamp_lux=0):
    """Live the days with switching off alone, with no habits, and with them."""
    plain = replace(model, habits={})
    agents = [build_agent(home, each) for each in (plain, plain, model)]
    agents[0].set_modes(dict.fromkeys(home.outputs, Mode.OFF_ONLY))
    return [live_with(agent, days, home, lamp_lux=lamp_lux) for agent in agents]


def real(folder):
    home = read_home(folder / "home.toml")
    history = read_history(folder / "history.csv", timezone=home.zone, entities=home.entity_ids)
    first, second = split(as_presses(history, home.outputs), home)
    print(f"Real presses in {folder.name}, held out, with 95% intervals over days.")
    print("A CSV has no causes, so every change of a light is taken for a press.\n")
    held_out_presses(home, first, second)
    print("With the halves swapped:\n")
    held_out_presses(home, second, first)


def held_out_presses(home, learned, held_out):
    model = learn(learned, home)
    keeping = build_agent(home, model)
    keeping.set_modes(dict.fromkeys(home.outputs, Mode.OFF_ONLY))
    lives = [*three_ways(home, model, held_out), live_with(keeping, held_out, home)]
    names = ["Off only", "No habits", "Habits", "Habits, but never switching on"]
    savings = [lived.saving for lived in lives]
    table(
        ["Policy", "Presses", "Saved", "Wrong", "Net share saved"],
        [
            [name, *(counts.sum() for counts in saving), share(saving)]
            for name, saving in zip(names, savings, strict=True)
        ],
    )
    off, _, ours, _ = savings
    gain = Saving(ours.presses, ours.saved - off.saved, ours.wrong - off.wrong)
    print(f"Habits less off only, on the same days: {share(gain)}.\n")


def by_hand(scenario, tastes, seed):
    wished = wishes(scenario, tastes, days=LEARNED_DAYS, seed=seed)
    return live_with(None, wished, scenario.home, lamp_lux=LAMP_LUX).history


def simulated(name, seed):
    scenario, tastes = HOMES[name]
    model = learn(by_hand(scenario, tastes, seed), scenario.home)
    later = wishes(scenario, tastes, days=HELD_OUT_DAYS, seed=seed, first_day=LEARNED_DAYS)
    off, plain, ours = three_ways(scenario.home, model, later, LAMP_LUX)
    trees = sum(bool(habit.wanted) for habit in model.habits.values())
    shares = (share(lived.saving) for lived in (off, plain, ours))
    return name, off.saving.presses.sum(), *shares, trees, f"{plain.dimmings} to {ours.dimmings}"


def nightly(tastes, seed, *, relearn):
    """Return each day's share, once people who lived by the usual tastes take up `tastes`."""
    home, history = LUX.home, by_hand(LUX, USUAL, seed)
    model, shares = learn(history, home), []
    wished = wishes(LUX, tastes, days=RECOVERY_DAYS + 1, seed=seed, first_day=LEARNED_DAYS)
    for day in range(LEARNED_DAYS, LEARNED_DAYS + RECOVERY_DAYS):
        start, agent = LUX.clock(day), build_agent(home, model)
        agent.catch_up(history.since(start - 12 * 3600).events())
        agent.resume(start, {})
        today = wished.since(start).between(-np.inf, LUX.clock(day + 1))
        lived = live_with(agent, today, home, lamp_lux=LAMP_LUX)
        history = History.from_events([*history.events(), *lived.history.events()])
        model = with_habits(model, history, home) if relearn else model
        shares.append(f"{lived.saving.share:.0%}")
    return shares


def recovery(seed):
    print("Simulated: each day's net share after the tastes for three rooms of five change.\n")
    home = LUX.home
    later = wishes(LUX, CHANGED, days=RECOVERY_DAYS, seed=seed, first_day=LEARNED_DAYS)
    knowing = build_agent(home, learn(by_hand(LUX, CHANGED, seed), home))
    best = live_with(knowing, later, home, lamp_lux=LAMP_LUX).saving
    table(
        ["Day", *map(str, range(1, RECOVERY_DAYS + 1))],
        [
            ["Never relearned", *nightly(CHANGED, seed, relearn=False)],
            ["Relearned nightly", *nightly(CHANGED, seed, relearn=True)],
            [
                "Taught the new tastes",
                *(f"{(s - w) / p:.0%}" for p, s, w in zip(*best, strict=True)),
            ],
        ],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, help="a folder with home.toml and history.csv")
    parser.add_argument("--seed", type=int, default=11)
    options = parser.parse_args()
    if options.data:
        real(options.data)
    print(f"Simulated residents: {LEARNED_DAYS} days learned, and {HELD_OUT_DAYS} held out.\n")
    table(
        ["Home", "Presses", "Off only", "No habits", "Habits", "Trees in use", "Dimmings by hand"],
        (simulated(name, options.seed) for name in HOMES),
    )
    recovery(options.seed)


if __name__ == "__main__":
    main()
