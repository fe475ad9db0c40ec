"""Asking the household what comfort and light are worth, in its own units."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse

from tonttu.home.config import Home
from tonttu.home.heating.model import HeatingModel, tariff, usual_day
from tonttu.home.heating.planning import DISCOUNT, FEATURES, PERIODS, SLOT_H, USUAL_WEIGHTS, Day
from tonttu.home.heating.routine import SLOTS, Routine
from tonttu.home.heating.settings import COOL, Heating
from tonttu.home.heating.thermal import Floats
from tonttu.home.heating.units import Unit
from tonttu.home.lighting.check import DARK_COSTS, RECENT_DAYS
from tonttu.home.model import Model
from tonttu.mdp import MDP
from tonttu.regret import Advice, Interview, Problem, Question

WEIGHT_RANGE = (1.0, 60.0)  # Degree-hours of heating that one degree-hour of discomfort is worth.
_MONTH_H = 730
_ROUND = [x * 10.0**power for power in range(-1, 5) for x in (1, 1.5, 2, 2.5, 3, 4, 5, 6, 8)]
_PERIOD_WORDS = {
    "morning": "in the morning",
    "daytime": "in the daytime",
    "evening": "in the evening",
    "late": "when you are up at night",
}


class Said(NamedTuple):
    """An answer. It is about the weights alone, so it outlasts the model that it was asked of."""

    topic: str
    text: str
    given_up: dict[str, float]  # The amount of each feature.
    saving: float  # In the weights' unit.
    answer: str  # "yes", "no", "no preference" or "skip".

    @property
    def question(self) -> Question:
        """The comparison whose first side is to take the offer."""
        amounts = {name: -amount for name, amount in self.given_up.items()}
        return Question(amounts, price=-self.saving, text=self.text)

    def tell(self, interview: Interview) -> None:
        """Give an interview this answer."""
        sides = {"yes": "first", "no": "second"}
        interview.answer(sides.get(self.answer, self.answer), self.question)


class Topic(ABC):
    """Weights that are asked about together."""

    name = ""
    small = 0.0  # The `loss` under which no more is asked.

    def __init__(self, problem: Problem, said: Iterable[Said]) -> None:
        self.interview = _interview(problem, self.name, said)
        self._bound: tuple[Advice, float] | None = None

    def ask(self) -> Said | None:
        """Return the most telling offer, with no answer yet, or None once little is at stake."""
        if self.loss < self.small:
            return None
        offers = {offer.text: offer for offer in self.offers()}
        question = self.interview.ask(offer.question for offer in offers.values())
        return offers[question.text] if question else None

    @property
    def weights(self) -> list[float]:
        """The weights to act on."""
        return [float(weight) for weight in self.interview.advice.weights]

    @property
    def bound(self) -> float:
        """The most that acting on them loses in a step, with the interview's confidence."""
        interview = self.interview
        if self._bound is None or self._bound[0] is not interview.advice:
            self._bound = interview.advice, interview.bound_at(self.weights)
        return self._bound[1] * (1 - interview.problem.model.discount)

    @property
    @abstractmethod
    def loss(self) -> float:
        """The `bound`, as a share of the bill."""

    @abstractmethod
    def stake(self) -> str:
        """Return the `bound` in words."""

    @abstractmethod
    def offers(self) -> Iterator[Said]:
        """Yield all that could be asked."""


class Comfort(Topic):
    """The six weights of discomfort, on one MDP that holds every learned room's usual day."""

    name, small = "comfort", 0.01

    def __init__(
        self, home: Home, heating: Heating, model: HeatingModel, said: Iterable[Said]
    ) -> None:
        rooms = model.ready()
        behaviours = [room.modes[room.mode] for room in rooms.values()]
        price, prices = tariff(home, heating)
        powers = [heating.rooms[name].power_w or room.power_w or 0 for name, room in rooms.items()]
        watts = np.array([x.duty for x in behaviours]) * (powers if all(powers) else 1)
        gaps = np.array([behaviour.gap for behaviour in behaviours])
        shares = watts / gaps / (watts / gaps).sum()  # Of the cost of one degree more everywhere.
        self._bill = SLOT_H * float(shares @ gaps)  # In a step.
        self._money = (
            float(watts.sum()) / 1000 * _MONTH_H * price if price and all(powers) else None
        )
        self._currency = home.currency or "EUR"
        first = next(iter(rooms.values()))
        self._unit, self._mode = heating.unit or first.unit, first.mode
        days = [
            usual_day(room, one, one.wishes(heating.rooms[name], room.mode), prices)
            for (name, room), one in zip(rooms.items(), behaviours, strict=True)
        ]
        routines = [room.routine.usual_day() for room in rooms.values()]
        starts, self._use = [], np.zeros((SLOTS, 2))
        for day, routine, one, share in zip(days, routines, behaviours, shares, strict=True):
            met = _situations(routine)
            self._use += share * np.einsum("ps,psk->pk", met, routine.use[0]) * SLOT_H / SLOTS
            level = np.eye(len(day.levels))[np.abs(day.levels - one.temperature).argmin()]
            starts.append(share / SLOTS * np.multiply.outer(met, level).ravel())
        super().__init__(_joined(days, np.concatenate(starts)), said)
        _observe(self.interview, model)

    @property
    def loss(self) -> float:
        return self.bound / self._bill

    def stake(self) -> str:
        if self._money:
            return f"{_rounded(self.loss * self._money)} {self._currency} a month"
        return f"{_rounded(100 * self.loss)}% of the {self._mode}ing bill"

    def offers(self) -> Iterator[Said]:
        hours, worse = (
            (np.arange(SLOTS) + 0.5) * SLOT_H,
            "warmer" if self._mode == COOL else "cooler",
        )
        awake = {
            x: self._use[(hours - a) % 24 < (b - a) % 24, 0].sum() for x, (a, b) in PERIODS.items()
        }
        times = {words: {name: awake[name]} for name, words in _PERIOD_WORDS.items()}
        times |= {
            "whenever you are up": awake,
            "while you sleep": {"asleep": self._use[:, 1].sum()},
        }
        for degrees in (2, 5) if self._unit is Unit.FAHRENHEIT else (1, 3):
            celsius = degrees / self._unit.per_kelvin
            for when, use in times.items():
                given_up = {name: float(celsius * share) for name, share in use.items()}
                if "asleep" not in use:
                    given_up["chill"] = float((celsius - 1) * sum(use.values()))
                least, most = (sum(given_up.values()) * weight for weight in WEIGHT_RANGE)
                for saving, words in self._savings:
                    if least < saving < most:
                        text = f"{degrees} {self._unit} {worse} {when}, for {words}?"
                        yield Said(self.name, text, given_up, saving, "")

    @cached_property
    def _savings(self) -> list[tuple[float, str]]:
        """Round amounts of up to most of the bill, in the weights' unit and in words."""
        whole = self._money or 100
        words = (
            f" {self._currency} less a month"
            if self._money
            else f"% less on the {self._mode}ing bill"
        )
        return [(x / whole * self._bill, f"{x:g}{words}") for x in _ROUND if x <= 0.8 * whole]


class Darkness(Topic):
    """The lighting's dark cost. Each room is a state, and its actions are its checked policies."""

    name, small = "light", 0.1

    def __init__(self, lights: Model, dark_cost: float, said: Iterable[Said]) -> None:
        self._own = min(max(dark_cost, DARK_COSTS[0]), DARK_COSTS[-1])
        ways = np.array([np.r_[x.policies, x.timers.reshape(-1, 2)] for x in lights.checks])
        days = min(RECENT_DAYS, lights.occupancy.summary.days)
        self._ways = ways = ways * 7 / days  # (rooms, ways, [hours wasted, dark events]) a week.
        stay = np.eye(len(ways))[:, None].repeat(ways.shape[1], axis=1)
        waste, dark = np.moveaxis(-len(ways) * ways, -1, 0)
        problem = Problem(MDP(stay, waste, 0.5), {"dark": dark}, DARK_COSTS[0], DARK_COSTS[-1])
        super().__init__(problem, said)

    @property
    def weights(self) -> list[float]:
        """Until there is an answer, the lights run on home.toml's own dark cost."""
        answered = any(reply.answer != "skip" for reply in self.interview.history)
        return super().weights if answered else [self._own]

    @property
    def loss(self) -> float:
        return self.bound / max(float((self._ways @ [1, *self.weights]).min(axis=1).sum()), 1)

    def stake(self) -> str:
        return f"{_rounded(self.bound)} hours of light a week"

    def offers(self) -> Iterator[Said]:
        for minutes in 2, 3, 5, 7, 10, 15, 20, 30, 45, 60, 90, 120:
            text = f"Left in the dark once more a week, for {minutes} minutes less of wasted light?"
            yield Said(self.name, text, {"dark": 1}, minutes / 60, "")


def comfort_weights(model: HeatingModel, said: Sequence[Said]) -> Sequence[float]:
    """Return the weight of each of `FEATURES` that the answers and overrides point to."""
    if not model.overrides and not any(one.topic == Comfort.name for one in said):
        return USUAL_WEIGHTS
    nothing = {name: [[0.0]] for name in FEATURES[1:]}
    problem = Problem(MDP([[[1]]], [[0]], 0.5), nothing, *WEIGHT_RANGE)  # The rooms play no part.
    interview = _interview(problem, Comfort.name, said)
    _observe(interview, model)
    return [1, *interview.advice.weights.tolist()]


def log_prior(weights: Floats) -> Floats:
    """Return log densities under which a weight is as likely to be twice the usual as half."""
    logs: Floats = np.log(weights).sum(axis=1)
    return -logs


def _interview(problem: Problem, topic: str, said: Iterable[Said]) -> Interview:
    interview = Interview(problem, prior=log_prior)
    for one in said:
        if one.topic == topic:
            one.tell(interview)
    return interview


def _observe(interview: Interview, model: HeatingModel) -> None:
    for override in model.overrides:
        question = Question({override.feature: 1}, price=override.weight)
        interview.observe(question, "first" if override.at_least else "second")


def _situations(routine: Routine) -> Floats:
    """Return each half hour's chances of the situations in the long run, (SLOTS, situations)."""
    met = np.full(routine.use.shape[1:3], 1 / routine.use.shape[2])
    for step in range(4 * SLOTS):
        met[(step + 1) % SLOTS] = met[step % SLOTS] @ routine.moves[0, step % SLOTS]
    return met


def _joined(days: Sequence[Day], start: Floats) -> Problem:
    """Return the rooms side by side in one cycle, with each phase's states together."""
    actions = max(day.features.shape[1] for day in days)
    blocks, features, phases = [], [], []
    for day in days:
        states, own, _ = day.features.shape
        chosen = np.arange(actions).clip(max=own - 1)
        blocks.append(day.transitions[(np.arange(states)[:, None] * own + chosen).ravel()])
        features.append(day.features[:, chosen])
        phases.append(np.arange(states) * SLOTS // states)
    order = np.argsort(np.concatenate(phases), kind="stable")
    rows = (order[:, None] * actions + np.arange(actions)).ravel()
    transitions = scipy.sparse.csr_array(scipy.sparse.block_diag(blocks, "csr"))[rows][:, order]
    rewards = -np.concatenate(features)[order]
    model = MDP(transitions, rewards[..., 0], DISCOUNT, start=start[order])
    return Problem(model, rewards[..., 1:], *WEIGHT_RANGE, names=FEATURES[1:])


def _rounded(number: float) -> str:
    return f"{number:.0f}" if number >= 10 else f"{number:.1f}" if number >= 1 else f"{number:.2f}"
