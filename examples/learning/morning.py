"""Getting up and taking a shower: the home learns a simulated resident's morning by watching.

She turns the bathroom's thermostat up on getting there, runs the fan while she showers, turns
both back afterwards, and starts the coffee maker on reaching the kitchen. One morning in ten she
skips each. After two weeks the learner takes over, and after five she changes her ways.
"""

import heapq
import math
from collections import Counter

import numpy as np

from tonttu.agent import Agent, Cause, Event
from tonttu.home.adapting.together import Adapting
from tonttu.home.config import Home
from tonttu.home.history import History
from tonttu.home.rules.assembly import assemble
from tonttu.home.simulator import Scenario, simulate

FAN, COFFEE, THERMOSTAT = "switch.fan", "switch.coffee", "climate.bathroom"
SET_POINT = f"{THERMOSTAT}:temperature"
AT_FIRST = {FAN: "off", COFFEE: "off", THERMOSTAT: "heat", SET_POINT: "19"}
PATIENCE_S = 300  # She lets a change stand if she would have made it this soon.
NOTICING_S = 90


class Mornings:
    """A resident's days. From day `changes` on, she likes it warmer and has coffee before all."""

    def __init__(self, scenario, days, seed, changes=math.inf, at_random=False):
        self.scenario, self.rng = scenario, np.random.default_rng(seed)
        self.home = Home.model_validate(
            scenario.home.model_dump(exclude_none=True)
            | {
                "devices": {FAN: {"watts": 25}, COFFEE: {"watts": 900}},
                "heating": {"rooms": {"bathroom": {"thermostat": THERMOSTAT}}},
            }
        )
        lived = simulate(scenario, days=days, seed=seed)
        self.truth, self.latest = lived.truth, None
        self.cues = [(scenario.clock(0), Event(*first)) for first in AT_FIRST.items()]
        self.cues += [x for x in lived.history.events() if x[1].name.startswith("binary_sensor.")]
        for day in range(days):
            for time, wish in self._wishes(day, day >= changes):
                late_s = self.rng.uniform(0, 14 * 3600) if at_random else 0
                self.cues.append((time + late_s, wish))
        self.cues.sort(key=lambda cue: cue[0])

    def _wishes(self, day, changed):
        asleep = self.truth.asleep["bedroom"][:, 1]
        up = asleep[asleep < self.scenario.clock(day, 11.5)].max()
        came, left = self._stay("bathroom", up)
        cooks = self._stay("kitchen", left)[0]
        coffee = left if changed else cooks
        for name, value, begin, end in (
            (SET_POINT, "23" if changed else "22", came, left),
            (FAN, "on", came + 30, cooks if changed else left),
            (COFFEE, "on", coffee, coffee + 900),
        ):
            if self.rng.random() < 0.9:
                yield begin + self.rng.uniform(10, 40), Event(name, value, Cause.PERSON)
                ended = Cause.UNKNOWN if name == COFFEE else Cause.PERSON  # It stops by itself.
                yield end + self.rng.uniform(40, 70), Event(name, AT_FIRST[name], ended)

    def _stay(self, room, after):
        spans = self.truth.awake[room]
        return spans[(spans[:, 0] >= after) & (np.diff(spans)[:, 0] > 60)][0]

    def by_hand(self, day):
        """Return the history of the days before `day`, with nothing automatic."""
        return History.from_events(x for x in self.cues if x[0] < self.scenario.clock(day))

    def live(self, adapting, day):
        """Return her presses by day from `day` on: with no help, and with it (undoing counts)."""
        agent = Agent(adapting.deciders, assemble(self.home)[1])
        start, alone, helped = self.scenario.clock(day), Counter(), Counter()
        wishes = [(time, x) for time, x in self.cues if x.name in AT_FIRST]
        wanted = {x.name: x.value for time, x in wishes if time < start}
        queue = [(start, 0, Event(*x)) for x in wanted.items()]
        queue += [(time, 0, event) for time, event in self.cues if time >= start]
        heapq.heapify(queue)
        wake_at = math.inf
        while queue:
            now, is_noticed, event = (
                (wake_at, 0, None) if wake_at < queue[0][0] else heapq.heappop(queue)
            )
            today = day + int((now - start) // 86_400)
            if is_noticed:
                soon = [x[:2] for time, x in wishes if now <= time <= now + PATIENCE_S]
                if event[:2] in soon or agent.readings[event.name] != event.value:
                    continue
                event = Event(event.name, wanted[event.name], Cause.PERSON)
            elif event and event.name in AT_FIRST and event.cause is not Cause.AGENT:
                is_new, wanted[event.name] = wanted[event.name] != event.value, event.value
                alone[today] += is_new and event.cause is Cause.PERSON
            if event and event.name in AT_FIRST:
                if agent.readings.get(event.name) == event.value:
                    continue
                helped[today] += event.cause is Cause.PERSON
            commands, _, wake_at = agent.step(now, event)
            for command in commands:
                echo = Event(command.output, command.value, Cause.AGENT)
                heapq.heappush(queue, (now + 1, 0, echo))
                heapq.heappush(queue, (now + NOTICING_S, 1, echo))
                self.latest = command
        return alone, helped


if __name__ == "__main__":
    mornings = Mornings(Scenario(), days=56, seed=1, changes=35)
    adapting = Adapting(mornings.home)
    adapting.study(mornings.by_hand(14))
    alone, helped = mornings.live(Adapting(mornings.home, adapting.text()), 14)
    for week in range(2, 8):
        days = range(7 * week, 7 * week + 7)
        before, after = (sum(presses[day] for day in days) for presses in (alone, helped))
        print(f"Week {week + 1}: {after} presses in place of {before}")
    print(f"{mornings.latest.output}: {mornings.latest.reason}")
