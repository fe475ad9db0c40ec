"""Heating: forecasts on a real flat, energy in a simulated building, and the home's questions.

    python benchmarks/heating.py [--data PATH] [forecasts] [building] [questions]

PATH holds the Open Smart Home Data Set's measurements (Fraunhofer IBP, CC BY-SA 4.0), such as
Room1_Temperature.csv. Without it, the forecasts are left out.
"""

import argparse
import itertools
import time
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from tonttu import mdp
from tonttu.agent import Agent, Event
from tonttu.home.heating import fitting
from tonttu.home.heating.building import TICK_S, Building, Fabric
from tonttu.home.heating.decider import Warming
from tonttu.home.heating.learning import follow, learn_heating
from tonttu.home.heating.planning import FEATURES, USUAL_WEIGHTS
from tonttu.home.heating.questions import WEIGHT_RANGE, Comfort, log_prior
from tonttu.home.heating.record import clock_hour
from tonttu.home.heating.routine import LOOK_S, day_and_slot
from tonttu.home.heating.simulation import Valves, with_heating
from tonttu.home.heating.thermal import STEP_S, STEPS_AN_HOUR, Series
from tonttu.home.history import History
from tonttu.home.model import learn
from tonttu.home.rules.facts import BELIEFS
from tonttu.home.rules.limits import build_guard
from tonttu.home.simulator import Scenario, simulate
from tonttu.regret import Interview

DAY = 24 * STEPS_AN_HOUR
LEARNED_DAYS, SCORED_DAYS = 21, 7


def table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)


def read_room(folder, room):
    files = "Temperature", "SetpointHistory", "Virtual_OutdoorTemperature"
    inside, set_points, outside = (np.loadtxt(folder / f"{room}_{name}.csv") for name in files)
    times = np.arange(inside[0, 0] // STEP_S + 1, inside[-1, 0] // STEP_S) * STEP_S

    def last(rows, when):
        return rows[(np.searchsorted(rows[:, 0], when, "right") - 1).clip(0)]

    read_at, temperatures = last(inside, times).T
    temperatures[times - read_at > 3 * 3600] = np.nan  # The logger was down.
    hours = np.array([clock_hour(t, ZoneInfo("Europe/Berlin")) for t in times])
    targets = last(set_points, times + STEP_S / 2)[:, 1]
    return Series(temperatures, targets, last(outside, times)[:, 1], times * np.nan, hours)


def regression(series, learned, scored, ahead, *, inputs):
    """Return the errors of least squares on two hours of readings, made for this horizon."""

    def terms(steps):
        now = series.temperatures[steps]
        columns = [np.ones(len(steps)), *(series.temperatures[steps - lag] for lag in range(12))]
        if inputs:
            angle = series.hours[steps] * np.pi / 12
            columns += [f(k * angle) for f in (np.sin, np.cos) for k in (1, 2)]
            columns += [series.outdoors[steps - 1]]
            columns += [series.set_points[steps + k] for k in range(-3, ahead, 3)]
        return np.column_stack(columns), series.temperatures[steps + ahead] - now

    known, changes = terms(scored)
    return known @ np.linalg.lstsq(*terms(learned))[0] - changes


def forecasts(folder):
    print("Real flat: RMS error in °C. Each week is forecast by models of the 30 days before it.\n")
    rows = []
    for path in sorted(folder.glob("*_SetpointHistory.csv")):
        room = path.name.partition("_")[0]
        whole, found = read_room(folder, room), {1: [], 3: []}
        for cut in range(14 * DAY, len(whole.hours) - DAY, 7 * DAY):
            first = max(cut - 30 * DAY, 0)
            series, cut = whole.part(slice(first, cut + 7 * DAY)), cut - first
            past, every = series.part(slice(cut)), fitting.origins(series)
            learned, scored = fitting.origins(past), every[every >= cut]
            ours = fitting.errors(fitting.fit(past), series, scored)
            for hours, parts in found.items():
                ahead = hours * STEPS_AN_HOUR
                still = series.temperatures[scored] - series.temperatures[scored + ahead]
                linear = [regression(series, learned, scored, ahead, inputs=x) for x in (0, 1)]
                parts.append([ours[ahead - 1], still, *linear])
        for hours, parts in found.items():
            errors = np.sqrt(np.mean(np.hstack(parts) ** 2, axis=1))
            rows.append([room, f"{hours} h", *(f"{error:.3f}" for error in errors)])
    rivals = "No change", "Autoregression", "With set points, weather and time"
    table(["Room", "Ahead", "Tonttu", *rivals], rows)


class Trial:
    """Three weeks under the owner's schedule, to learn from, and then a week that is scored."""

    def __init__(self, scenario, fabric, seed):
        self.home = with_heating(scenario.home)
        lived = simulate(scenario, days=LEARNED_DAYS + SCORED_DAYS + 1, seed=seed)
        self._cut = scenario.clock(LEARNED_DAYS)
        building, valves = (
            Building(lived.truth, self.home.zone, fabric, seed=seed),
            Valves(self.home),
        )
        self._fresh = building.copied(1)
        building.run(valves, self._cut)
        self._start, sensed = building, lived.history.between(0, self._cut)
        occupancy = learn(sensed, self.home).occupancy
        history = History.from_events([*sensed.events(), *valves.events])
        self.model = learn_heating(history, self.home, occupancy)
        self._rooms = occupancy.rooms
        [(self._first_look, self._chances)] = follow(lived.history, self.home, occupancy)
        self._moved = np.zeros(building.awake.shape, bool)
        for at, room in enumerate(self.home.rooms.values()):
            times, states = lived.history.changes(room.motion[0])
            seen = times[states == lived.history.state_code("on")]
            ticks = np.searchsorted(building.times, seen)
            self._moved[ticks[ticks < len(building.times)], at] = True
        zone = self.home.zone
        self._days, self._slots = np.transpose([day_and_slot(t, zone) for t in building.times])

    def score(self, control, copies=1):
        """Return (kWh, degree-hours) a day, after a day in which the walls settle."""
        building = self._start.copied(copies)
        building.run(control, self._cut + 86_400)
        return np.transpose(building.run(control, np.inf)) / SCORED_DAYS

    def constant(self):
        levels = np.arange(19, 24, 0.1)[:, None]
        return self.score(lambda _: levels, len(levels))

    def schedules(self):
        """Each room is warm in the half hours in which it was truly used most, and before.

        Return the scores of those that had been best at some price of discomfort, and of all.
        """
        past = slice(self._start.tick)
        use = np.zeros((2, 2, 48, len(self._rooms)))
        for day, slot in itertools.product(range(2), range(48)):
            own = (self._days[past] == day) & (self._slots[past] == slot)
            for kind, truth in enumerate((self._start.awake, self._start.asleep)):
                use[kind, day, slot] = truth[past][own].mean(axis=0)
        plans = []
        for width, least, lead, warm, cool in itertools.product(
            (1, 3),
            (0.01, 0.03, 0.06, 0.1, 0.15, 0.25, 0.4),
            range(1, 7),
            (21, 21.5, 22, 22.5),
            (15, 17, 19),
        ):
            used = uniform_filter1d(use, width, axis=2, mode="wrap") > least
            awake, asleep = maximum_filter1d(
                used, lead + 1, 2, mode="wrap", origin=-((lead + 1) // 2)
            )
            plans.append(np.where(awake, warm, np.where(asleep, max(cool, warm - 4), cool)))
        plans = np.array(plans)

        def control(building):
            return plans[:, self._days[building.tick], self._slots[building.tick]]

        kwh, discomfort = self._fresh.copied(len(plans)).run(control, self._cut)
        best = np.unique(
            [(kwh + price * discomfort).argmin() for price in np.geomspace(0.1, 100, 99)]
        )
        scores = self.score(control, len(plans))
        return scores[best], scores

    def reactive(self):
        """A room is warm for a while after motion in it, or anywhere, and has a night setting."""
        grid = itertools.product(
            (0, 1), (0.25, 0.5, 1, 2, 4, 8), (21, 21.5, 22, 22.5, 23), range(15, 21)
        )
        anywhere, hold_h, warm, cool = np.transpose(list(grid))[..., None]
        ticks = np.arange(len(self._moved))[:, None]
        quiet_h = (ticks - np.maximum.accumulate(self._moved * ticks)) * TICK_S / 3600
        bedrooms = self._start.asleep.mean(axis=0) > 0.1

        def control(building):
            quiet, night = quiet_h[building.tick], not 14 <= self._slots[building.tick] < 44
            idle = np.maximum(cool, (warm - 4) * bedrooms * night)
            return np.where(np.where(anywhere, quiet.min(), quiet) < hold_h, warm, idle)

        return self.score(control, len(warm))

    def tonttu(self, weights):
        home = self.home
        deciders = [
            Warming(home, home.heating, x, self.model.rooms[x], weights) for x in home.rooms
        ]

        def beliefs(now):
            look = min(int((now - self._first_look) // LOOK_S) - 1, len(self._chances) - 1)
            chances = zip(self._rooms, *self._chances[look].tolist(), strict=True)
            yield Event(BELIEFS, tuple((x, False, False, a, b, 0) for x, a, b in chances))

        valves = Valves(home, agent=Agent(deciders, build_guard(home, [])), more=beliefs)
        [(kwh, discomfort)] = self.score(valves)
        return kwh, discomfort, len(valves.commands) / len(deciders) / (SCORED_DAYS + 1)


def least_energy(points, discomfort):
    """Return the least kWh at this discomfort, of any of the points or any mixture of two."""
    kwh, felt = points.T
    better, worse = felt <= discomfort, felt > discomfort
    if not (better.any() and worse.any()):
        return kwh[better].min(initial=np.inf)
    share = (discomfort - felt[better, None]) / (felt[worse] - felt[better, None])
    return min(kwh[better].min(), (kwh[better, None] * (1 - share) + kwh[worse] * share).min())


HOMES = {
    "One commuter": (Scenario(commuters=1), Fabric()),
    "Two, one at home by day": (Scenario(residents=2), Fabric()),
    "Two commuters, light walls": (Scenario(residents=2, commuters=2), Fabric(walls=800)),
}


def building(seed, scales):
    print(
        "Simulated: kWh a day at Tonttu's discomfort (degree-hours a day). Tonttu has its default",
        "settings. Constant and reactive have the best for the scored week itself.\n",
    )
    rows = []
    for name, (scenario, fabric) in HOMES.items():
        trial = Trial(scenario, fabric, seed)
        rivals = trial.constant(), trial.reactive(), *trial.schedules()
        for scale in scales:
            kwh, discomfort, writes = trial.tonttu([1, *np.multiply(USUAL_WEIGHTS[1:], scale)])
            theirs = [least_energy(points, discomfort) for points in rivals]
            figures = [f"{x:.1f}" for x in (discomfort, kwh, *theirs)]
            below = [f"{1 - kwh / min(some):.1%}" for some in (theirs[:-1], theirs)]
            label = name if scale == 1 else f"{name}, weights x {scale:g}"
            rows.append([label, *figures, *below, f"{writes:.0f}"])
    ways = "Tonttu", "Constant", "Reactive", "Best schedule so far", "Best schedule in hindsight"
    margins = "Below the first three", "Below all four"
    table(["Home", "Discomfort", *ways, *margins, "Writes a day"], rows)


def questions(seed, users):
    """Interview simulated households on two rooms of a learned home."""
    trial = Trial(*HOMES["Two, one at home by day"], seed)
    home, rng, rows = trial.home, np.random.default_rng(seed), []
    rooms = {name: trial.model.rooms[name] for name in ("living", "bedroom")}
    model = trial.model.model_copy(update={"rooms": rooms})
    for slip, confident in (0, False), (0, True), (0.1, True):
        counts, seconds, held = [], [], []
        for _ in range(users):
            true = np.exp(rng.uniform(*np.log(WEIGHT_RANGE), 6))
            topic = Comfort(home, home.heating, model, [])
            problem = topic.interview.problem
            if not confident:
                topic.interview = Interview(problem, slip=0, prior=log_prior)
                topic.small, first = 0, topic.interview.solution.max_regret
            while topic.interview.asked < 60:
                began = time.process_time()
                if not confident and topic.interview.solution.max_regret <= 0.01 * first:
                    break
                if (offer := topic.ask()) is None:
                    break
                seconds.append(time.process_time() - began)
                worth = sum(true[FEATURES.index(x) - 1] * y for x, y in offer.given_up.items())
                agrees = (offer.saving > worth) != (rng.random() < slip)
                offer._replace(answer="yes" if agrees else "no").tell(topic.interview)
            world, acted_on = problem.model_at(true), problem.model_at(topic.weights)
            lost = mdp.solve(world).values - mdp.evaluate(world, mdp.solve(acted_on)).values
            held.append(world.start @ lost * (1 - world.discount) <= topic.bound + 1e-6)
            counts.append(topic.interview.asked)
        stop = "1% of the bill, 95% sure" if confident else "1% of the first regret"
        times = f"{np.mean(seconds):.2f}", f"{max(seconds):.2f}"
        rows.append([f"{slip:.0%}", stop, f"{np.mean(counts):.1f}", f"{np.mean(held):.0%}", *times])
    print(f"Simulated: {users} households, six weights, {len(problem.model.rewards):,} states.\n")
    table(["Slips", "Stops at", "Questions", "Bound held", "Mean s", "Longest s"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["forecasts", "building", "questions"])
    parser.add_argument("--data", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scales", type=float, nargs="+", default=[1], help="of the weights")
    parser.add_argument("--users", type=int, default=10)
    options = parser.parse_args()
    if options.data and "forecasts" in options.parts:
        forecasts(options.data)
    if "building" in options.parts:
        building(options.seed, options.scales)
    if "questions" in options.parts:
        questions(options.seed, options.users)
