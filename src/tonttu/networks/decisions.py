"""Decision networks: the best decision, the best strategy, and the value of information."""

import itertools
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tonttu.core import InputError, ModelError, Place, did_you_mean
from tonttu.core.drawing import Drawing
from tonttu.networks import pictures
from tonttu.networks._elimination import Rule, first_best, maximise
from tonttu.networks.evidence import Catalogue, Evidence, ImpossibleEvidence, impossible
from tonttu.networks.network import BeliefNetwork
from tonttu.networks.nodes import (
    NOTHING,
    TABLE_SIZE,
    Decision,
    Floats,
    Node,
    Utility,
    Variable,
    ancestors,
    checked,
    given,
)
from tonttu.networks.sampling import Marginals


@dataclass(frozen=True, slots=True)
class Choice:
    """The best option of one decision, if every later decision is made well too."""

    decision: str
    best: Hashable
    expected_utilities: dict[Hashable, float]  # Of each option.
    unseen: tuple[str, ...]  # Its parents that the evidence left out, so that it is made blind.


@dataclass(frozen=True, slots=True)
class Policy:
    """The best option of one decision, for each combination of what it needs to look at."""

    parents: tuple[str, ...]
    choices: dict[tuple[Hashable, ...], Hashable]

    def __call__(self, situation: Mapping[str, Hashable] = {}) -> Hashable:
        """Return the option for a situation, which gives at least the states of `parents`."""
        if missing := [parent for parent in self.parents if parent not in situation]:
            raise InputError(f"this policy needs the state of {missing[0]!r}")
        if (case := tuple(situation[parent] for parent in self.parents)) not in self.choices:
            raise InputError(f"this policy has no choice{given(self.parents, case)}")
        return self.choices[case]


@dataclass(frozen=True, slots=True)
class Strategy:
    """A policy for each open decision, in time order. No strategy is worth more."""

    expected_utility: float
    policies: dict[str, Policy]


class DecisionNetwork:
    """Chance variables, decisions and utilities that add up. Checked, then frozen.

    A decision knows its parents, the decisions with a path to it, and all that those knew.
    Evidence is as for a belief network, and may give the option taken at a decision.

    >>> network = DecisionNetwork([
    ...     Variable("rain", ["yes", "no"], [0.25, 0.75]),
    ...     Decision("umbrella", ["take", "leave"]),
    ...     Utility("comfort", [[-1, -8], [-1, 0]], ["rain", "umbrella"]),
    ... ])
    >>> network.decide().best, round(network.value_of_information("rain"), 9)
    ('take', 0.75)
    """

    def __init__(self, nodes: Iterable[Node], *, places: Mapping[str, Place] = {}) -> None:
        self._nodes = checked(nodes, places)
        listed = self._nodes.values()
        if not any(isinstance(node, Utility) for node in listed):
            place = next(iter(places.values()), None)
            raise ModelError("a decision network needs at least one utility", place)
        self._catalogue = Catalogue(node for node in listed if not isinstance(node, Utility))
        names = [node.name for node in listed if isinstance(node, Decision)]
        self._earlier = {d: ancestors(self._nodes, [d]).intersection(names) for d in names}
        knows = self._knowledge({})
        self.decisions = tuple(sorted(names, key=lambda name: len(knows[name])))

    def __repr__(self) -> str:
        return f"<DecisionNetwork of {len(self._nodes):,} nodes, deciding {[*self.decisions]}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (list(self._nodes.values()),)

    @property
    def nodes(self) -> Mapping[str, Node]:
        """The nodes by name, as declared. `decisions` has the decisions' names in time order."""
        return MappingProxyType(self._nodes)

    @property
    def states(self) -> Mapping[str, Sequence[Hashable]]:
        """The states of each variable, and the options of each decision."""
        return MappingProxyType(self._catalogue.states)

    def solve(self, evidence: Evidence = NOTHING) -> Strategy:
        """Return the strategy of maximum expected utility for the decisions still open."""
        worth, policies = self._maximise(evidence)
        return Strategy(worth, {name: self._policy(name, rule) for name, rule in policies.items()})

    def decide(self, evidence: Evidence = NOTHING) -> Choice:
        """Return the best option of the first open decision, knowing the evidence and no more."""
        self._likelihoods(evidence)
        options = self._catalogue.states[decision := self._first_open(evidence)]
        try:
            worths = [self._maximise({**evidence, decision: option})[0] for option in options]
        except ImpossibleEvidence:
            raise impossible(evidence) from None
        best = options[first_best(np.array(worths))]
        unseen = tuple(name for name in self._nodes[decision].parents if name not in evidence)
        return Choice(decision, best, dict(zip(options, worths, strict=True)), unseen)

    def value_of_information(
        self, names: str | Iterable[str], evidence: Evidence = NOTHING, *, before: str | None = None
    ) -> float:
        """Return the gain in expected utility from seeing these variables before a decision.

        That decision is the first open one, unless `before` names another.
        """
        seen, worth = self._catalogue.names(names), self._maximise(evidence)[0]
        decision = before or self._first_open(evidence)
        if decision not in (remaining := [d for d in self.decisions if d not in evidence]):
            raise InputError(
                f"{decision!r} is no open decision.{did_you_mean(decision, remaining)}"
            )
        for name in seen:
            if later := ancestors(self._nodes, [name]) & {*remaining[remaining.index(decision) :]}:
                cause = min(later, key=remaining.index)
                raise InputError(f"{name!r} follows from {cause!r}, so {decision!r} cannot see it")
        return max(self._maximise(evidence, {decision: seen})[0] - worth, 0.0)

    def following(self, evidence: Evidence = NOTHING) -> BeliefNetwork:
        """Return the belief network in which each decision is made as the best strategy says."""
        rules, variables = self._maximise(evidence)[1], []
        for name, node in self._nodes.items():
            if isinstance(node, Variable):
                variables.append(node)
            elif isinstance(node, Decision) and name in rules:
                table = np.eye(len(node.states))[rules[name][1]]
                variables.append(Variable(name, node.states, table, rules[name][0]))
            elif isinstance(node, Decision):
                taken = self._likelihoods(evidence)[name] > 0
                variables.append(Variable(name, node.states, taken))
        return BeliefNetwork(variables)

    def marginals(self, evidence: Evidence = NOTHING) -> Marginals:
        """Return the probabilities of every variable and decision under the best strategy."""
        return self.following(evidence).marginals(evidence)

    def drawing(
        self, marginals: Mapping[str, Any] = NOTHING, observed: Iterable[str] = ()
    ) -> Drawing:
        """Return a picture, with any `marginals` written in and the `observed` nodes marked."""
        return pictures.drawing(self._nodes, marginals, observed)

    def _first_open(self, evidence: Evidence) -> str:
        if (decision := next((d for d in self.decisions if d not in evidence), None)) is None:
            raise InputError("no decision is left to make")
        return decision

    def _likelihoods(self, evidence: Evidence) -> dict[str, Floats]:
        likelihoods = self._catalogue.likelihoods(evidence)
        made = [name for name in self.decisions if name in likelihoods]
        for name in made:
            if np.count_nonzero(likelihoods[name]) > 1:
                raise InputError(f"{name!r} is a decision, so its evidence must be one option")
        for name in likelihoods if len(made) < len(self.decisions) else ():
            causes = self._causes(name, made)
            if cause := next((d for d in self.decisions if d in causes), None):
                raise InputError(f"{name!r} follows from {cause!r}, so give that decision too")
        return likelihoods

    def _causes(self, name: str, made: Sequence[str]) -> set[str]:
        """Return what can change a variable, once the decisions `made` depend on nothing."""
        cut = self._nodes | {decision: Decision(decision, ()) for decision in made}
        return ancestors(cut, [name]).difference(made)

    def _knowledge(self, extra: Mapping[str, Sequence[str]]) -> dict[str, set[str]]:
        """Return what each decision knows, if some also see `extra` variables."""
        sees = {d: [*self._nodes[d].parents, *extra.get(d, ())] for d in self._earlier}
        return {d: above.union(*(sees[e] for e in above)) for d, above in self._earlier.items()}

    def _maximise(
        self, evidence: Evidence, extra: Mapping[str, Sequence[str]] = {}
    ) -> tuple[float, dict[str, Rule]]:
        likelihoods = self._likelihoods(evidence)
        knows = self._knowledge(extra)
        sequence, placed = [], set(self.decisions)
        for decision in (name for name in self.decisions if name not in likelihoods):
            sequence.append((decision, sorted(knows[decision] - placed)))
            placed |= knows[decision]
        try:
            worth, found = maximise(self._nodes, sequence, likelihoods)
        except ImpossibleEvidence:
            raise impossible(evidence) from None
        rules: dict[str, Rule] = {}
        for decision, _ in sequence:
            # Decisions with no path between them were solved as if the later saw what the earlier
            # did. That answer is the best one only if it makes no use of this.
            rule = _simplified(*found[decision])
            for other in [d for d in rule[0] if d in rules and d not in knows[decision]]:
                rule = self._substituted(rule, other, rules[other])
            if unseen := [name for name in rule[0] if name not in knows[decision]]:
                other = next(d for d in rules if unseen[0] in knows[d])
                raise ModelError(
                    f"the best {decision!r} depends on {unseen[0]!r}, which {other!r} knows, but "
                    f"no path says which is decided first; make one a parent of the other"
                )
            rules[decision] = rule
        return worth, rules

    def _substituted(self, rule: Rule, decision: str, its_rule: Rule) -> Rule:
        """Return `rule` looking at what `decision` looks at, in place of `decision`."""
        names = [name for name in dict.fromkeys(rule[0] + its_rule[0]) if name != decision]
        shape = [len(self._catalogue.states[name]) for name in names]
        TABLE_SIZE.check(math.prod(shape))
        axes = dict(zip(names, np.indices(shape, sparse=True), strict=True))
        axes[decision] = its_rule[1][tuple(axes[name] for name in its_rule[0])]
        options = rule[1][tuple(axes[name] for name in rule[0])]
        return _simplified(names, np.broadcast_to(options, shape))

    def _policy(self, decision: str, rule: Rule) -> Policy:
        states = self._catalogue.states
        cases = itertools.product(*(states[parent] for parent in rule[0]))
        options = [states[decision][option] for option in rule[1].ravel().tolist()]
        return Policy(tuple(rule[0]), dict(zip(cases, options, strict=True)))


def _simplified(parents: list[str], options: NDArray[np.intp]) -> Rule:
    """Return the rule without the parents that never change the option."""
    matters = [np.diff(options, axis=axis).any() for axis in range(len(parents))]
    kept = np.asarray(options[tuple(slice(None) if keep else 0 for keep in matters)])
    return list(itertools.compress(parents, matters)), kept
