"""Asking few questions, one at a time, of someone who may slip."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Real
from os import PathLike
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from tonttu.core import InputError, Limit
from tonttu.mdp._kernel import Flags, Floats
from tonttu.mdp.options import check_name
from tonttu.regret import transcripts
from tonttu.regret._belief import Belief, Evidence, Prior
from tonttu.regret._knowledge import Knowledge
from tonttu.regret._outlook import Advice, DoubtfulOutlook, Outlook
from tonttu.regret.nondominated import Nondominated
from tonttu.regret.problem import Problem
from tonttu.regret.proposals import KINDS, PROPOSERS
from tonttu.regret.questions import Answer, Question, Reply
from tonttu.regret.selection import SCORERS, STRATEGIES, Candidates
from tonttu.regret.solving import Method, Solution, choose_method
from tonttu.regret.weights import Weights

CANDIDATES = Limit("candidate questions", 10_000)
_YES_OR_NO = {"yes": "first", "no": "second"}
_MARGIN = 0.02  # "No preference" spans this share of the question's first range, on each side.


class Interview:
    """Narrows the weights by questions, and says how much could still be lost.

    Each answer is wrong with the chance `slip`, and `advice.bound` holds with the chance
    `confidence`. With a slip of 0, answers cut the polytope and the bound is certain. `prior`
    gives the log densities of (points, weights), and is uniform by default.

    >>> from tonttu.mdp import MDP
    >>> heater = MDP([[[1], [1]]], [[0, -1]], 0.9, action_names=["off", "on"])
    >>> interview = Interview(Problem(heater, {"warmth": [[0, 1]]}, low=0, high=4), slip=0)
    >>> round(interview.advice.bound, 3)
    10.0
    >>> interview.answer("first", Question({"warmth": 1}, price=2))
    >>> round(interview.advice.bound, 3), interview.ask()
    (0.0, None)
    """

    def __init__(
        self,
        problem: Problem,
        *,
        slip: float = 0.1,
        confidence: float = 0.95,
        strategy: str = "evoi",
        kinds: Iterable[str] | None = None,
        priced: bool = True,
        lookahead: int = 1,
        method: Method = "auto",
        prior: Prior | None = None,
        seed: int = 0,
    ) -> None:
        if not (isinstance(confidence, Real) and 0.5 <= float(confidence) <= 0.99):
            raise InputError(f"the confidence must be from 0.5 to 0.99, not {confidence!r}")
        if lookahead not in (1, 2, 3):
            raise InputError(f"the lookahead must be 1, 2 or 3 questions, not {lookahead!r}")
        if not (isinstance(seed, int | np.integer) and seed >= 0):
            raise InputError(f"the seed must be a whole number, 0 or more, not {seed!r}")
        if kinds is None:  # A comparison would take flat rewards out of their fast solver's reach.
            kinds = ["bound"] if problem.is_flat else ["bound", "policies", "occupancy"]
        kinds = [kinds] if isinstance(kinds, str) else list(kinds)
        if not kinds:
            raise InputError(f"name at least one kind of question: {', '.join(KINDS)}")
        self.problem: Problem = problem
        self.slip: float = _checked_slip(slip)
        self.confidence: float = float(confidence)
        self.strategy: str = check_name(strategy, STRATEGIES, "strategy")
        self.kinds: list[str] = [check_name(kind, KINDS, "kind of question") for kind in kinds]
        self.priced: bool = bool(priced)
        self.lookahead: int = int(lookahead)
        self.seed: int = int(seed)
        self.method: str = method if method == "auto" else choose_method(problem, method)
        self.history: tuple[Reply, ...] = ()
        self.pending: Question | None = None  # Asked, and not yet answered.
        self._prior: Prior | None = prior
        self._knowledge: Knowledge = Knowledge(problem, method)
        self._weights: list[Weights] = [problem.weights]  # Before each reply, and after the last.
        self._belief: Belief | None = None
        self._view: Outlook | None = None

    @property
    def advice(self) -> Advice:
        """The deterministic policy to follow now, and the most that it could be losing."""
        return self._outlook.advice

    @property
    def solution(self) -> Solution:
        """Minimax regret given only the answers that cannot be wrong."""
        return self._outlook.solution

    @property
    def narrowed(self) -> Problem:
        """The problem, cut down by the answers that cannot be wrong."""
        return self.problem.within(self._weights[-1])

    @property
    def nondominated(self) -> Nondominated | None:
        """The set of policies as it is now, if that is the method."""
        if self.method != "nondominated":
            return None
        adversary = self.solution._game.adversary
        return adversary if isinstance(adversary, Nondominated) else None

    @property
    def is_settled(self) -> bool:
        """Whether no regret is left, so that no question is needed."""
        return self._outlook.is_settled

    @property
    def asked(self) -> int:
        """How many questions have been answered or skipped."""
        return sum(reply.asked for reply in self.history)

    def ask(self, candidates: Iterable[Question] | None = None) -> Question | None:
        """Return the best question, or None if none can help. It stays `pending` until answered.

        With `candidates`, the choice is among those.
        """
        if self.pending is None and not self.is_settled:
            chosen = self._propose() if candidates is None else self._pick(list(candidates))
            self.pending = chosen and chosen.checked(self.problem)
        return self.pending

    def answer(self, answer: Answer | str, question: Question | None = None) -> None:
        """Take the answer to the pending question, or to another.

        If no weights fit any more, it raises `Conflict` and changes nothing.
        """
        if (question := question or self.pending) is None:
            raise InputError("there is no question to answer; call ask() first")
        self._record(Reply(question, _checked_answer(answer), self.slip))
        self.pending = None

    def observe(
        self, question: Question, answer: Answer | str = Answer.FIRST, *, slip: float = 0.3
    ) -> None:
        """Take outside evidence: a choice that somebody was seen to make, with its own slip."""
        self._record(Reply(question, _checked_answer(answer), slip, asked=False))

    def undo(self) -> Question:
        """Take back the last answer and return its question, now pending. Evidence stays."""
        if not self.asked:
            raise InputError("there is no answer to undo")
        at = max(at for at, reply in enumerate(self.history) if reply.asked)
        self.pending, later = self.history[at].question, self.history[at + 1 :]
        self.history, self._weights = self.history[:at], self._weights[: at + 1]
        self._belief = self._view = None
        for reply in later:
            self._record(reply)
        return self.pending

    def bound_at(self, weights: Mapping[Any, float] | ArrayLike) -> float:
        """Return a bound like `advice.bound`, for the policy that is best at these weights."""
        outlook = self._outlook
        return outlook.bound(outlook.planner.plan(self.problem.point(weights)).member)

    def fair_price(
        self,
        first: Mapping[Any, float] | ArrayLike,
        second: Mapping[Any, float] | ArrayLike = 0.0,
        share: ArrayLike = 0.5,
    ) -> Any:
        """Return the price that is too high for `first` at that `share` of the likely weights."""
        direction = Question(first, second).direction(self.problem)
        return np.quantile(self._outlook.cloud @ direction, np.asarray(share, float))

    def to_data(self) -> dict[str, Any]:
        """Return the settings, the history and the pending question as versioned JSON data."""
        return transcripts.to_data(self)

    @classmethod
    def from_data(cls, problem: Problem, data: Any, *, prior: Prior | None = None) -> Self:
        """Resume from `to_data`. The model may have changed, if its weights have the same names."""
        settings, history, pending = transcripts.from_data(problem, data)
        interview = cls(problem, prior=prior, **settings)
        for reply in history:
            interview._record(replace(reply, answer=_checked_answer(reply.answer)))
        interview.pending = pending and pending.checked(problem)
        return interview

    def save(self, path: str | PathLike[str]) -> None:
        """Write `to_data` to a file, whole or not at all."""
        transcripts.write(self.to_data(), path)

    @classmethod
    def load(
        cls, problem: Problem, path: str | PathLike[str], *, prior: Prior | None = None
    ) -> Self:
        """Resume from `save`."""
        with transcripts.opened(path) as data:
            return cls.from_data(problem, data, prior=prior)

    def _record(self, reply: Reply) -> None:
        question, weights = reply.question.checked(self.problem), self._weights[-1]
        reply = replace(reply, question=question, slip=_checked_slip(reply.slip))
        if reply.answer != Answer.SKIP:
            if reply.slip == 0:
                direction, low, high, _ = self._claim(reply)
                one = np.eye(1, len(direction), len(direction) - 1)[0]
                sides = (-1, low), (1, high)
                cuts = [sign * (direction - end * one) for sign, end in sides if math.isfinite(end)]
                said = reply.answer.value
                if question.kind == "bound":
                    said = {"first": "yes", "second": "no"}.get(said, said)
                label = f"answer {len(self.history) + 1}, {said!r}"
                label += f" to {' '.join(question.text.split())!r}" * bool(question.text)
                weights = weights.cut(np.array(cuts), [label] * len(cuts))
            self._view = None
        self.history = (*self.history, reply)
        self._weights.append(weights)

    def _claim(self, reply: Reply) -> Evidence:
        direction = reply.question.direction(self.problem)
        doubt = math.log((1 - reply.slip) / reply.slip) if reply.slip else math.inf
        if reply.answer != Answer.NO_PREFERENCE:
            return Evidence(
                direction if reply.answer == Answer.FIRST else -direction, 0, math.inf, doubt
            )
        least, most = self.problem.weights.extent(direction[None])
        margin = reply.question.margin or _MARGIN * float(most[0] - least[0])
        return Evidence(direction, -margin, margin, doubt)

    @property
    def _outlook(self) -> Outlook:
        if self._view is None:
            weights, knowledge = self._weights[-1], self._knowledge
            rng = np.random.default_rng([self.seed, len(self.history)])
            parts = knowledge.planner, weights, lambda: knowledge.solve(weights), self._draw, rng
            self._view = (
                DoubtfulOutlook(*parts, self.confidence) if self.slip else Outlook(*parts, 1.0)
            )
        return self._view

    def _draw(self) -> Floats:
        if self._belief is None:
            self._belief = Belief(self._weights[-1], self._prior, np.random.default_rng(self.seed))
        doubtful = (reply for reply in self.history if reply.slip and reply.answer != Answer.SKIP)
        self._belief.update(self._weights[-1], [*map(self._claim, doubtful)])
        return self._belief.points

    def _pick(self, questions: list[Question]) -> Question | None:
        CANDIDATES.check(len(questions))
        if not questions:
            return None
        directions = np.array([question.direction(self.problem) for question in questions])
        least, _, most = self._outlook.extent(directions)
        at = self._choose(directions, least, most)
        return None if at is None else questions[at]

    def _propose(self) -> Question | None:
        outlook = self._outlook
        proposals = [each for kind in self.kinds for each in PROPOSERS[kind](outlook)]
        if not proposals:
            return None
        directions = np.array([each.first - each.second for each in proposals])
        known, directions[:, -1] = directions[:, -1].copy(), 0
        least, middle, most = outlook.extent(directions)
        offers = [middle]
        if "evoi" in self.strategy:
            offers += list(np.quantile(outlook.cloud @ directions.T, [0.35, 0.5, 0.65], axis=0))
        # A price has no more digits than are needed to land near the middle of its range.
        digits = 1 - np.floor(np.log10(np.maximum(most - least, 1e-12) / 2))
        prices = np.round(np.array(offers) * 10**digits) / 10**digits
        if not self.priced:
            prices = np.where([each.kind == "bound" for each in proposals], prices, -known)
        directions = np.tile(directions, (len(prices), 1))
        directions[:, -1] = -prices.ravel()
        at = self._choose(directions, (least - prices).ravel(), (most - prices).ravel())
        if at is None:
            return None
        return proposals[at % len(proposals)].question(self.problem, float(prices.flat[at]))

    def _choose(self, directions: Floats, least: Floats, most: Floats) -> int | None:
        """Return the place of the best question that is new, and that could go either way."""
        sizes = np.abs(directions) @ np.abs(self._weights[-1].centre) + most - least
        is_open = np.minimum(-least, most) > 1e-9 * sizes
        if not len(open_ := np.flatnonzero(is_open & ~self._repeats(directions))):
            return None
        parts = directions[open_], least[open_], most[open_], self.slip, self.lookahead
        return int(open_[SCORERS[self.strategy](self._outlook, Candidates(*parts)).argmax()])

    def _repeats(self, directions: Floats) -> Flags:
        """Tell which questions were answered before, or were skipped at any price."""
        repeats, slopes = np.zeros(len(directions), bool), directions[:, :-1]
        squares = np.vecdot(slopes, slopes)
        for reply in self.history:
            if not reply.asked or not (reply.slip or reply.answer in ("skip", "no preference")):
                continue
            old = reply.question.direction(self.problem)
            ratio = slopes @ old[:-1] / (old[:-1] @ old[:-1] or 1)
            parallel = ratio**2 * (old[:-1] @ old[:-1]) >= (1 - 1e-9) * squares
            near = math.inf if reply.answer == Answer.SKIP else 1e-9 * abs(old[-1])
            if reply.answer == Answer.NO_PREFERENCE:
                near = self._claim(reply).high
            apart = np.abs(directions[:, -1] / np.where(ratio, ratio, 1) - old[-1])
            repeats |= parallel & (apart <= near)
        return repeats


def _checked_slip(slip: object) -> float:
    if not (isinstance(slip, Real) and 0 <= float(slip) < 0.5):
        raise InputError(f"the slip rate must be at least 0 and below 0.5, not {slip!r}")
    return float(slip)


def _checked_answer(answer: str) -> Answer:
    check_name(answer, [*(each.value for each in Answer), *_YES_OR_NO], "answer")
    return Answer(_YES_OR_NO.get(answer, answer))
