"""The questions that are worth considering, of each kind."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tonttu import mdp
from tonttu.mdp._kernel import Floats
from tonttu.regret._outlook import Outlook
from tonttu.regret.problem import Problem
from tonttu.regret.questions import Question

_PAIRS = 60  # Of policies that are best somewhere in the cloud.
_STEPS = 6  # In a trajectory.
_EPISODES = 4
_KEPT = 200  # The most states for which a question holds its policies.
_LISTED = 8  # The most features or states that a question's text names.


class Proposal(NamedTuple):
    """Two sets of totals to compare. The text is only written for the one that is chosen."""

    kind: str
    first: Floats  # (weights + 1,)
    second: Floats
    describe: Callable[[], tuple[str, str, Any]] | None = None  # Two headings, and `about`.

    def question(self, problem: Problem, price: float) -> Question:
        """Put the proposal into words."""
        first, second = self.first[:-1], self.second[:-1]
        if self.describe is None:
            name = problem.names[int(first.argmax())]
            what = "the reward for" if isinstance(name, tuple) else "the weight of"
            what += " feature" * isinstance(name, int)
            text = f"Is {what} {name_text(name)} at least {price:.12g}?"
            return Question(first, second, price, text=text, kind=self.kind)
        *headings, about = self.describe()
        stakes = np.abs(first - second) * np.maximum(-problem.weights.low, problem.weights.high)
        differing = np.flatnonzero(stakes)
        shown = np.sort(differing[np.argsort(-stakes[differing])[:_LISTED]])
        rest = f", and {len(differing) - len(shown)} smaller differences" * (
            len(differing) > _LISTED
        )
        # The answer is recorded against the exact amounts, so their difference must show.
        sizes = np.maximum(np.abs(first), np.abs(second))[shown] / np.abs(first - second)[shown]
        digits = np.minimum(4 + np.floor(np.log10(np.maximum(sizes, 1))), 12).astype(int)
        lines = ["Which is better?"]
        for number, heading, amounts, cost in zip(
            (1, 2), headings, (first, second), (price, -price), strict=True
        ):
            listed = ", ".join(
                f"{name_text(problem.names[at])}: {amounts[at]:.{count}g}"
                for at, count in zip(shown, digits, strict=True)
            )
            paying = f"; it costs {cost:.8g} more" if cost > 0 else ""
            lines.append(f"{number}. {heading} ({listed}{rest}){paying}")
        return Question(first, second, price, text="\n".join(lines), kind=self.kind, about=about)


def name_text(name: object) -> str:
    """Return a name as people read it, with the parts of a tuple between slashes."""
    return "/".join(map(name_text, name)) if isinstance(name, tuple) else str(name)


def bounds(outlook: Outlook) -> Iterator[Proposal]:
    """Is one weight at least so much?"""
    count = len(outlook.weights.low) + 1
    for at in np.flatnonzero(outlook.weights.low < outlook.weights.high).tolist():
        yield Proposal("bound", np.eye(1, count, at)[0], np.zeros(count))


def policies(outlook: Outlook) -> Iterator[Proposal]:
    """Which of two deterministic policies is better?"""
    planner = outlook.planner

    def describe(first: int, second: int) -> tuple[str, str, Any]:
        pair, model = (planner.policy(first), planner.policy(second)), planner.model
        visits = sum(planner.occupancy(policy).sum(axis=1) for policy in pair) * (
            pair[0] != pair[1]
        )
        states = [at for at in np.argsort(-visits)[: _LISTED // 2].tolist() if visits[at]]
        more = ", ..." * bool(np.count_nonzero(visits) > len(states))
        is_small = len(visits) <= _KEPT
        one, other = (
            ", ".join(_step_text(model, at, policy[at]) for at in states) + more for policy in pair
        )
        return one, other, {"policies": [policy.tolist() for policy in pair]} if is_small else None

    for pair in _rivals(outlook):
        first, second = planner.totals[list(pair)]
        yield Proposal("policies", first, second, partial(describe, *pair))


def trajectories(outlook: Outlook) -> Iterator[Proposal]:
    """Which of two short runs of states and actions is better?"""
    problem, model = outlook.planner.problem, outlook.planner.model
    pairs = _rivals(outlook)[: _PAIRS // 4]
    runs: dict[int, list[tuple[Floats, Any]]] = {}
    for member in sorted({member for pair in pairs for member in pair}):
        policy = outlook.planner.policy(member)
        episodes = mdp.simulate(model, policy, steps=_STEPS, episodes=_EPISODES, rng=outlook.rng)
        runs[member] = []
        for states, actions in zip(episodes.states, episodes.actions, strict=True):
            taken = np.flatnonzero(actions >= 0)
            rows = states[taken] * model.rewards.shape[1] + actions[taken]
            steps = np.column_stack([states[taken], actions[taken]]).tolist()
            runs[member].append((model.discount**taken @ problem.features[rows], steps))

    def describe(*both: Any) -> tuple[str, str, Any]:
        one, other = (", then ".join(_step_text(model, *step) for step in run) for run in both)
        return one, other, {"trajectories": list(both)}

    for first, second in pairs:
        for (ours, one), (theirs, other) in zip(runs[first], runs[second], strict=True):
            yield Proposal("trajectories", ours, theirs, partial(describe, one, other))


def occupancies(outlook: Outlook) -> Iterator[Proposal]:
    """Which of two mixtures of policies has the better frequencies?

    Ours is set against each of the adversary's. Then the cloud is halved along each axis on which
    weights and best policies vary most together, and the two halves' policies are compared.
    """
    ours, witnesses, _ = outlook.contest
    for point in witnesses:
        yield Proposal("occupancy", outlook.planner.best_totals(point), ours, partial(_about, ""))
    cloud, totals = outlook.cloud, outlook.planner.totals
    best, spread = totals[(cloud @ totals.T).argmax(axis=1)], cloud - cloud.mean(axis=0)
    sizes, axes = np.linalg.eig((best - best.mean(axis=0)).T @ spread)
    leading = axes[:, np.argsort(-sizes.real)[:4]].real
    blends = outlook.rng.normal(size=(leading.shape[1], 16))
    leading /= np.maximum((spread @ leading).std(axis=0), 1e-300)
    for upper in (spread @ np.hstack([leading, leading @ blends]) > 0).T:
        if upper.any() and not upper.all():
            halves = best[upper].mean(axis=0), best[~upper].mean(axis=0)
            yield Proposal("occupancy", *halves, partial(_about, ""))


def factors(outlook: Outlook) -> Iterator[Proposal]:
    """The same, on the weights of one factor, with all else equal."""
    problem = outlook.planner.problem
    groups = problem.factors or {
        name_text(name): np.array([at]) for at, name in enumerate(problem.names)
    }
    for whole in occupancies(outlook):
        for factor, members in groups.items():
            mask = np.isin(np.arange(len(whole.first)), members)
            yield Proposal(
                "factor", whole.first * mask, whole.second * mask, partial(_about, factor)
            )


PROPOSERS = {
    "bound": bounds,
    "policies": policies,
    "trajectories": trajectories,
    "occupancy": occupancies,
    "factor": factors,
}
KINDS = tuple(PROPOSERS)


def _rivals(outlook: Outlook) -> list[tuple[int, int]]:
    """Return pairs of known policies: the adversary's against ours, and those best in the cloud."""
    planner, (_, witnesses, shares) = outlook.planner, outlook.contest
    ours = planner.plan(shares @ witnesses).member
    rivals = [planner.plan(point).member for point in witnesses[np.argsort(-shares)[:_LISTED]]]
    pairs = [(rival, other) for at, rival in enumerate(rivals) for other in [ours, *rivals[:at]]]
    drawn = outlook.cloud[: 2 * _PAIRS] @ planner.totals.T
    pairs += map(tuple, drawn.argmax(axis=1).reshape(-1, 2).tolist())
    return [pair for pair in dict.fromkeys(pairs) if pair[0] != pair[1]]


def _about(factor: str) -> tuple[str, str, Any]:
    heading = f"These amounts of {factor}" if factor else "These amounts"
    return heading, heading, {"factor": factor} if factor else None


def _step_text(model: mdp.MDP, state: int, action: int) -> str:
    return f"{name_text(model.action_names[action])} in {name_text(model.state_names[state])}"
