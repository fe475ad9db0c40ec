"""Run a simulated home for some days, with or without an agent, and score the result."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from tonttu.agent import Agent, Command, Event
from tonttu.core import InputError, Limit
from tonttu.home.history import ON, History
from tonttu.home.score import Spans, spans_on
from tonttu.home.simulator.scenario import Scenario, require_number
from tonttu.home.simulator.simulation import Simulation
from tonttu.home.simulator.truth import Scores, Truth

DAYS = Limit("simulated days", 36_500)


@dataclass(frozen=True, slots=True, eq=False)
class Outcome:
    """What the home recorded, what really happened, and how well the lights served."""

    history: History  # The sensors and the lights.
    truth: Truth
    commands: list[Command]
    lit: Mapping[str, Spans]  # By room, whoever switched the light.
    scores: Scores


def simulate(
    scenario: Scenario, *, days: int, seed: int, agent: Agent | None = None, first_day: int = 0
) -> Outcome:
    """Simulate `days` from midnight of `first_day`. With no agent, people switch by hand.

    Where people go depends only on the scenario, the seed and the day, so agents can be compared
    on the same days, and one run can take up the same household where another stopped.

    >>> outcome = simulate(Scenario(forgetfulness=0), days=2, seed=1)
    >>> outcome.scores.total.dark_events, round(outcome.scores.total.waste_h, 1)
    (0, 0.0)
    """
    require_number("days", days, 1, whole=True)
    DAYS.check(days)
    truths: list[Truth] = []
    by_hand = scenario.plan.names if agent is None else ()
    home = Simulation(
        scenario, seed=seed, first_day=first_day, by_hand=by_hand, on_day=truths.append
    )
    if agent is not None and agent.now > home.now:
        raise InputError("the agent has already run past the first day; give each run a new one")
    end = scenario.clock(first_day + days)
    commands: list[Command] = []
    history = History.from_events(_drive(home, agent, end, commands))

    truth, lit = Truth.joined(truths), {}
    for name, room in scenario.home.rooms.items():
        times, states = history.changes(room.lights[0])
        is_on = states == history.state_code(ON)
        lit[name] = spans_on(zip(times.tolist(), is_on.tolist(), strict=True), end)
    scores = {
        name: score._replace(waves=home.occupants[name].waves, presses=home.occupants[name].presses)
        for name, score in truth.score_lit(lit).rooms.items()
    }
    return Outcome(history, truth, commands, lit, Scores(scores))


def _drive(
    home: Simulation, agent: Agent | None, end: float, commands: list[Command]
) -> Iterator[tuple[float, Event]]:
    """Yield the home's events up to `end`, and add the agent's answers to `commands`."""
    wake_at = math.inf
    while (reported := home.next_event(min(wake_at, end))) or wake_at < end:
        if reported:
            yield reported
        if agent is not None:
            sent, _, wake_at = agent.step(*reported) if reported else agent.step(home.now)
            for command in sent:
                home.switch(command.output, command.value)
            commands += sent
